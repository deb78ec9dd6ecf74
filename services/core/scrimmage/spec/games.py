"""The parts of a job that say which games are played, and against whom."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, JsonValue, StringConstraints, model_validator

from scrimmage.spec.section import FileName, Section, added_field, fold_case, refusal

SELF, BASE, POOL = MODEL_OPPONENTS = ("self", "base", "pool")
MIXTURE = "mixture"
DATASET = "dataset"
PLAYERS = "players"
"""The option as which an env is given `game.players`."""

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


def _fold_model_opponent(name: object) -> object:
    return fold_case(name) if fold_case(name) in MODEL_OPPONENTS else name


OpponentName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=500),
    BeforeValidator(_fold_model_opponent),
]


class _Game(Section):
    id: Name
    """A game's id, as `scrimmage games` lists it. With `file`, it picks one of that file's
    games."""
    options: dict[str, JsonValue] = Field(default={}, max_length=32)
    """The game's own options. `scrimmage games ID` lists them."""
    file: FileName | None = added_field(None)
    """Your own game, as a Python file, a folder or a wheel. Give its path, or an upload's id."""
    players: int | None = added_field(None, ge=1, le=64)
    """The number of players, if the game allows a choice. Each game has its own default."""

    @model_validator(mode="before")
    @classmethod
    def _expand_id(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "id" not in data and isinstance(data.get("file"), str):
            return {"id": PurePath(data["file"]).stem[:100] or "game", **data}
        return {"id": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_count(self) -> Self:
        if self.players and self.options.get(PLAYERS, self.players) != self.players:
            raise refusal({f"options.{PLAYERS}": "players and options.players differ. Remove this"})
        return self


class WeightedGame(_Game):
    weight: float = Field(default=1.0, ge=0.001, le=1000)
    """The game's share of the groups and of the evaluation episodes, relative to the others'."""


class GameSpec(_Game):
    mixture: list[WeightedGame] = Field(default=[], max_length=16, exclude_if=lambda v: not v)
    """Several games to train on together. You can also give the list directly as `game`."""

    @model_validator(mode="before")
    @classmethod
    def _name_the_mixture(cls, data: Any) -> Any:
        return {"id": MIXTURE, **data} if isinstance(data, Mapping) and data.get(MIXTURE) else data

    @model_validator(mode="after")
    def _one_or_several(self) -> Self:
        if self.mixture and (self.id != MIXTURE or self.options or self.file or self.players):
            raise ValueError(
                "a mixture has no id, options, file or players of its own. Give them to its games"
            )
        return self

    @property
    def by_name(self) -> dict[str, WeightedGame]:
        """Each game, under the name that reports use: its id, or `wordle#2` for a repeat.

        Its `options` are those that the env is given, so they include `players`.
        """
        own = self.model_dump(exclude={MIXTURE})
        games = self.mixture or [WeightedGame.model_construct(**own)]
        named = {}
        for index, game in enumerate(games):
            earlier = sum(other.id == game.id for other in games[:index])
            options = game.options | ({PLAYERS: game.players} if game.players else {})
            name = f"{game.id}#{earlier + 1}" if earlier else game.id
            named[name] = game.model_copy(update={"options": options})
        return named

    def field_of(self, name: str) -> str:
        """Where in the job the game of this name is written."""
        return f"game.mixture.{list(self.by_name).index(name)}" if self.mixture else "game"

    @property
    def label(self) -> str:
        return " + ".join(self.by_name)


class Opponent(Section):
    name: OpponentName = SELF
    """Who the model trains against: itself (`self`), the base model (`base`), its earlier snapshots
    (`pool`), a scripted player, or weights such as `JOB@STEP`."""
    pool_size: int = Field(default=4, ge=1, le=32)
    """How many of the model's newest snapshots the pool holds."""
    pool_every: int = Field(default=10, ge=1, le=1_000_000)
    """A snapshot of the model joins the pool every this many steps."""
    draw: Annotated[Literal["rotation", "hardness"], BeforeValidator(fold_case)] = added_field(
        "rotation"
    )
    """`rotation` plays the pool's snapshots in turn. `hardness` favours those that are hardest to
    beat."""
    train_seats: Annotated[Literal["one", "all"] | None, BeforeValidator(fold_case)] = added_field(
        None
    )
    """Whether self-play trains on one seat of each game or on all. Defaults to `one` with two
    players, and `all` with more."""

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        if self.train_seats == "all" and self.name != SELF:
            message = "Only in self-play is every seat the model's. Remove train_seats"
            raise refusal({"train_seats": message})
        if self.draw != "rotation" and self.name != POOL:
            message = "Only a pool has members to draw. Remove draw, or set name to pool"
            raise refusal({"draw": message})
        return self

    def trains_every_seat(self, players: int) -> bool:
        seats = self.train_seats or ("all" if players > 2 else "one")
        return self.name == SELF and players > 1 and seats == "all"

    def pool_at(self, step: int) -> Sequence[int]:
        """The steps of the versions that are in the pool."""
        return range(0, step + 1, self.pool_every)[-self.pool_size :] if self.name == POOL else ()


class Task(NamedTuple):
    game: str
    number: int
    """How often this game has come up before. Its seed and the model's seat follow from this."""


def task_schedule(games: GameSpec) -> Iterator[Task]:
    """The games in turn, for ever, so evenly spread that any stretch is close to the weights."""

    def turns(name: str, weight: float) -> Iterator[tuple[float, Task]]:
        return (((number + 0.5) / weight, Task(name, number)) for number in count())

    streams = [turns(name, game.weight) for name, game in games.by_name.items()]
    return (task for _, task in heapq.merge(*streams, key=lambda turn: turn[0]))
