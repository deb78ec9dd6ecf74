"""What a game is. Built-in games, TextArena's and users' own all implement `Game`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from inspect import iscoroutinefunction
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from scrimmage.schema.env import GameInfo, Outcome, Seat, Split
from scrimmage.schema.env import move_tool as move_tool
from scrimmage_env.tools import tools_of


class GameOptions(BaseModel):
    """Subclass it with a default and a range for each option."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, use_attribute_docstrings=True
    )


class _LeftOut(int):
    """It reads as 0, but can be told from a 0 that a game gave."""


NO_PLAYER_GIVEN = _LeftOut()


@dataclass(slots=True)
class Reply:
    """A game's answer to a move. Giving an `outcome` ends the episode."""

    observation: str
    """All that `player` hasn't yet seen."""
    outcome: Outcome | None = None
    score: float | None = None
    """Partial credit in [0, 1]. Left out, it stays as it was, or becomes 1 on a win."""
    invalid: bool = False
    signals: dict[str, float] = field(default_factory=dict)
    """Measures of this move. A declared signal that is left out is 0."""
    player: int = NO_PLAYER_GIVEN
    """Who moves next. Left out, it is seat 0, or after an invalid move the same player."""
    seats: list[Seat] | None = None
    """A game for several ends by giving a seat for each, in place of `outcome` and `score`."""
    played: str | None = None
    """The move, legal or not, less the words around it, and spelled one way."""


def seats_after_forfeit(players: int, forfeiter: int, cooperative: bool) -> list[Seat]:
    """For a game that a forfeit ends. Among three or more, none of the rest has earned a win."""
    if cooperative:
        other = Seat(outcome="loss")
    else:
        other = Seat(outcome="win", score=1.0) if players == 2 else Seat(outcome="draw", score=0.5)
    return [Seat(outcome="forfeit") if seat == forfeiter else other for seat in range(players)]


class Unavailable(Exception):
    """The game can't be played on this server. The message says why, and what to do."""


class Game(ABC):
    """One episode of a game. The same options, split, seed and moves must give the same replies,
    unless it is `stateful`. `start`, `step`, `close` and any `@tool` method may be `async`.
    """

    description: ClassVar[str] = ""
    players: ClassVar[int] = 1
    player_counts: ClassVar[Sequence[int]] = ()
    """In place of `players`: the counts allowed, the default first. It adds `options.players`."""
    cooperative: ClassVar[bool] = False
    """Whether the players win or lose together, so that one's forfeit is a loss for the rest."""
    chat: ClassVar[bool] = False
    """Whether talking is part of the game, so that a player may read another's message."""
    Options: ClassVar[type[GameOptions]] = GameOptions
    signals: ClassVar[Sequence[str]] = ()
    scripts: ClassVar[Sequence[str]] = ()
    """Names that `scripted_move` knows. The first is the warm start's default."""
    tool: ClassVar[dict[str, Any]] = move_tool()
    stateful: ClassVar[bool] = False
    """Whether a move has effects or can't be repeated. Such a game is never replayed."""
    retries: ClassVar[int | None] = 1
    """Invalid moves allowed in a row. One more forfeits. None leaves that to the game."""

    puzzle: object = None
    """What the seed decided, such as the secret. Only a digest of its `repr` is shown."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.player_counts:
            cls.players = cls.player_counts[0]
            counts: Any = Literal[tuple(sorted(cls.player_counts))]
            option = (counts, Field(cls.players, description="How many play."))
            cls.Options = create_model("Options", __base__=cls.Options, players=option)

    @abstractmethod
    def start(self, options: Any, split: Split, seed: int) -> Reply | Awaitable[Reply]:
        """Set the episode up, and return the opening prompt."""

    def step(self, move: str) -> Reply | Awaitable[Reply]:
        """Answer a move, from which any `<think>` text has been removed.

        A game with tools may leave it out. If it doesn't, it gets the replies that call no tool.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step, or a @tool method")

    def close(self) -> Awaitable[None] | None:
        """Let go of what a stateful episode holds, however it ended, and even if `start` raised."""
        return None

    def scripted_move(self, script: str, rng: Random) -> str:
        """What this scripted player would play now. It must leave the episode unchanged."""
        raise NotImplementedError(f"{type(self).__name__} lists scripts but has no scripted_move")

    @classmethod  # noqa: B027
    def check_installed(cls) -> None:
        """Raise `Unavailable` if this server lacks something that the game needs."""

    @classmethod
    def held_out(cls, options: Any) -> bool:
        """Whether train, eval and test share no puzzle under these options."""
        return False

    @classmethod
    def count_players(cls, options: Any) -> int:
        return int(options.players) if cls.player_counts else cls.players

    @classmethod
    def awaits(cls) -> bool:
        methods = ("start", "step", *tools_of(cls))
        return any(iscoroutinefunction(getattr(cls, name)) for name in methods)

    @classmethod
    def describe(cls, game_id: str, options: GameOptions | None = None) -> GameInfo:
        options = options or cls.Options()
        return GameInfo(
            id=game_id,
            description=cls.description,
            players=cls.count_players(options),
            player_counts=sorted(cls.player_counts),
            chat=cls.chat,
            options_schema=cls.Options.model_json_schema(),
            signals=list(cls.signals),
            scripts=list(cls.scripts),
            move_tool=cls.tool,
            tools=[tool.schema for tool in tools_of(cls).values()],
            stateful=cls.stateful,
            held_out=cls.held_out(options),
        )


def seating_problem(game: type[Game]) -> str | None:
    counts = game.player_counts or [game.players]
    if all(isinstance(count, int) and count >= 1 for count in counts):
        return None
    return "must be for a whole number of players, and at least one."
