"""A person's game against trained weights. The service keeps none of it between requests."""

from typing import Literal

from pydantic import ConfigDict, Field

from scrimmage.schema.api import Message
from scrimmage.schema.env import Outcome

MAX_ACTIONS = 400
MAX_CHARACTERS = 100_000
"""Of all the actions together."""


class GameSoFar(Message):
    model_config = ConfigDict(extra="forbid")

    weights: str = Field(max_length=100)
    """`JOB`, `JOB@STEP` or `JOB@last`."""
    game: str | None = Field(default=None, max_length=200)
    """Which of a mixture's games. By default, its first."""
    seed: int = Field(default=0, ge=0, le=2**53)
    """A puzzle of the eval split."""
    seat: int = Field(default=0, ge=0)
    """The person's. The model has every other seat, so in a game for one the person watches."""
    actions: list[str] = Field(default=[], max_length=MAX_ACTIONS, fail_fast=True)
    """The last reply's `actions`, and then the person's move."""


class GameTurn(Message):
    by: Literal["you", "model"]
    seat: int
    observation: str
    """What that player saw before the move."""
    move: str
    played: str | None
    """The move as the game read it. None if it found none, or doesn't say."""
    invalid: bool


class GameState(Message):
    players: int
    actions: list[str]
    turns: list[GameTurn]
    observation: str
    """What the person sees now."""
    done: bool
    outcome: Outcome | None
    """The person's, or in a game for one the model's."""
    roles: list[str | None] = Field(default=[])
    """Each seat's, once a game that deals roles is over."""
