"""All that we know of particular TextArena games. The adapter itself knows none."""

from typing import Any

from scrimmage_env.games import wordle
from scrimmage_env.textarena.rules import Rules


def _wordle_signals(state: dict[str, Any], move: str, refused: bool) -> dict[str, float]:
    if refused:
        return {"repeated": move[1:-1].lower() in dict(state["guess_history"])}
    return wordle.guess_signals(state["guess_history"])


SEVERAL_MOVES = Rules(several_moves=True)
SLOW_START = Rules(slow_start=True)

QUIRKS = {
    "Crosswords": SEVERAL_MOVES,
    "LogicPuzzle": SEVERAL_MOVES,
    "MarketEntryGame": SEVERAL_MOVES,
    "PublicGoodsGame": SEVERAL_MOVES,
    "RushHour": SLOW_START,
    "SimpleNegotiation": SEVERAL_MOVES,
    "Sokoban": SLOW_START,
    "SpiteAndMalice": SEVERAL_MOVES,
    "Sudoku": SLOW_START,
    "TowerOfHanoi": SEVERAL_MOVES,
    "WordSearch": Rules(several_moves=True, slow_start=True),
    "Wordle": Rules(signals=wordle.SIGNALS, measure=_wordle_signals),
}

_TAGS_DICTIONARY = "It tags all of NLTK's dictionary, which takes over 15 s, before it starts."

WITHHELD = {
    "Codenames-v0-hardcore": "It needs more than two players.",
    "DontSayIt-v0-hardcore": _TAGS_DICTIONARY,
    "Sokoban-v0-medium": "Making a level can take over 15 s.",
    "Wordle-v0-hardcore": f"{_TAGS_DICTIONARY} Its capitalised secrets can't be guessed.",
    "Wordle-v0-long-hardcore": f"{_TAGS_DICTIONARY} Its capitalised secrets can't be guessed.",
}
"""Ids that the survey doesn't try, with the reason."""
