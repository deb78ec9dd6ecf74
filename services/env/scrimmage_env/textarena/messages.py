"""What a TextArena game is given of a player's message, and what a player is shown."""

import re
from collections.abc import Sequence
from typing import Any

from scrimmage_env.moves import bracket_spans, last_bracketed
from scrimmage_env.textarena.rules import Rules

LONGEST_MESSAGE = 2000
PARENTHESES = str.maketrans("[]", "()")


def read_move(
    message: str, rules: Rules, chat: bool, adds_brackets: bool
) -> tuple[str, str | None]:
    """The text for the game, and the move in it.

    TextArena plays the first move that a message mentions, where we play the last.
    """
    text = message.replace("\r\n", "\n").strip()[-LONGEST_MESSAGE:]

    def is_move(inside: str) -> bool:
        return not rules.move or bool(re.fullmatch(rules.move, inside.strip(), re.IGNORECASE))

    if adds_brackets and "[" not in text and "]" not in text and (is_move(text) or not chat):
        text = f"[{text}]"
    if rules.several_moves:
        return text, text
    if chat and not rules.move:
        return text, last_bracketed(text)
    spans = bracket_spans(text)
    moves = [span for span in spans if is_move(text[span][1:-1])]
    if not spans:
        return text, None
    talk = text.translate(PARENTHESES)
    if chat and not moves:
        return talk, None
    last = (moves or spans)[-1]
    move = f"[{text[last][1:-1].strip()}]"
    return f"{talk[: last.start]}{move}{talk[last.stop :]}" if chat else move, move


def shown_to(player: int, messages: Sequence[tuple[int, Any, Any]], chat: bool) -> str:
    """The game's own messages, only its latest board, and in a chat game what the others said."""
    kinds = [kind.name for _, _, kind in messages]
    lines = []
    for index, (sender, text, _) in enumerate(messages):
        if kinds[index] == "PLAYER_ACTION":
            if chat and sender != player:
                # On one line, so that a player can't pass text off as the game's.
                lines.append(f"[Player {sender}] {' '.join(text.split())}")
        elif kinds[index] != "GAME_BOARD" or "GAME_BOARD" not in kinds[index + 1 :]:
            lines.append(str(text))
    return "\n".join(lines)
