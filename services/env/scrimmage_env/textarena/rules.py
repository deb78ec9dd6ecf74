"""What we know of one TextArena game. Each module in `games` holds one, named `RULES`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

Script = Callable[[Any, Random], str]
"""From TextArena's env to a message for the player to move. It leaves the env unchanged."""


@dataclass(frozen=True)
class Rules:
    random_move: Script | None = None
    """Any legal move. Without it the game can't be played to its end, and so is unchecked."""
    scripts: Mapping[str, Script] = field(default_factory=dict)
    """Better players than the random one, by name."""
    env: type | None = None
    """A subclass of TextArena's env that corrects it. It takes the same arguments."""
    corrections: Sequence[str] = ()
    """A sentence for each fault that is corrected, written for users."""
    revision: int = 1
    """Goes up whenever a release changes the game's rules, texts or rewards."""
    unsound: str | None = None
    """Why the game's rewards still can't be trusted. A job on it is warned."""
    unsound_ids: Mapping[str, str] = field(default_factory=dict)
    """The same by id, where only some of the game's ids are unsound."""
    sound_from: int | None = None
    """The fewest players with whom `unsound` no longer holds."""
    verified: str | None = None
    """The independent library or solver that tests hold its outcomes to."""
    players: Sequence[int] = ()
    """The counts that it can be played with, the default first. Left out, it is one or two."""
    players_by_id: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For the ids whose counts are other than `players`."""
    chat: bool | None = None
    """Whether players read each other's messages, where TextArena's wrappers say otherwise."""
    move: str | None = None
    """A pattern for what a move has between its brackets, in any case, whether legal or not.

    The last bracket that fits it is played. In a chat game the others become parentheses.
    """
    several_moves: bool = False
    """Whether one message may hold several moves, or a move outside square brackets."""
    slow_start: bool = False
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Ids of the game that aren't served, each with the reason."""
    signals: Sequence[str] = ()
    measure: Callable[[dict[str, Any], str, bool], dict[str, float]] = lambda *_: {}
    """The signals, from the game's state, the move, and whether it was refused."""
