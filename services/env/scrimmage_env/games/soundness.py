"""How far the built-in games are checked. A test measures these figures again."""

from typing import Any

from scrimmage_env.game import Game
from scrimmage_env.games.countdown.game import Countdown
from scrimmage_env.games.guess_the_number import GuessTheNumber
from scrimmage_env.games.tic_tac_toe import TicTacToe
from scrimmage_env.games.wordle import Wordle

REVISIONS: dict[type[Game], int] = {Wordle: 1, Countdown: 1, GuessTheNumber: 1, TicTacToe: 1}
"""Raise one when its game's rules, texts or rewards change."""

RANDOM_PLAY: dict[type[Game], dict[str, float]] = {
    Wordle: {"random_score": 0.32, "random_win_rate": 0.0, "longest": 6},
    GuessTheNumber: {"random_score": 0.94, "random_win_rate": 0.5, "longest": 10},
    TicTacToe: {"random_score": 0.5, "random_win_rate": 0.44, "longest": 5},
}
"""At the default options. Countdown has too many legal answers to draw one fairly."""


def soundness(game: type[Game], options: object) -> dict[str, Any]:
    """Fields of `GameInfo`. There are none for any other game."""
    if game not in REVISIONS:
        return {}
    figures = RANDOM_PLAY.get(game, {}) if options == game.Options() else {}
    return {"revision": REVISIONS[game], "checked": "played", **figures}
