"""Change what a game has written, before the players read it."""

from typing import Any

from textarena import GAME_ID, ObservationType


def add_rule(state: Any, rule: str) -> None:
    """Every player reads it straight after their prompt."""
    for messages in state.observations.values():
        messages.insert(1, (GAME_ID, rule, ObservationType.PROMPT))


def reword(state: Any, old: str, new: str) -> None:
    """In the game's messages since the last move, or since the start if there is none yet."""
    for messages in state.observations.values():
        for index in reversed(range(len(messages))):
            sender, text, kind = messages[index]
            if kind is ObservationType.PLAYER_ACTION:
                break
            messages[index] = sender, text.replace(old, new), kind
