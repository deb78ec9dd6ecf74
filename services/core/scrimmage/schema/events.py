"""What a trainer reports as it runs: one JSON object a line in its attempt's `events.jsonl`."""

import time
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, JsonValue, TypeAdapter

from scrimmage.schema.results import EpisodeStopReason, EvaluationResult, Stored


class BaseEvent(Stored):
    time: float = Field(default_factory=time.time)
    attempt: int = 0


class Started(BaseEvent):
    type: Literal["started"] = "started"
    step: int
    """The step that this attempt resumes from. Earlier attempts' later steps no longer count."""


class Progress(BaseEvent):
    """Long work other than steps, reported at most every few seconds."""

    type: Literal["progress"] = "progress"
    phase: str
    done: int
    total: int


class Totals(Stored):
    """Counts since the job began, carried across attempts by checkpoints."""

    episodes: int = 0
    turns: int = 0
    sampled_tokens: int = 0
    trained_tokens: int = 0
    masked_tokens: int = 0
    """Sampled tokens left out of the loss because their importance ratio was out of bounds."""
    tied_groups: int = 0
    stale_episodes: int = 0
    """Episodes played by an older adapter than the one that trained on them."""
    failed_episodes: int = 0
    """Episodes dropped because the game raised or hung. They are never scored."""
    unscored_episodes: int = 0
    """Those of `failed_episodes` that were played, but whose grader failed."""
    skipped_steps: int = 0
    """Batches that weren't trained on because their gradient wasn't finite."""

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: count + getattr(other, name) for name, count in self})


class GameStep(Stored):
    """One game's part of a step, or one role's."""

    episodes: int
    reward: float
    win_rate: float
    invalid_rate: float
    mean_score: float


class Step(BaseEvent):
    """Rates and means are over all episodes played for the step, tied groups included.

    Where every seat is trained, they are over each seat that moved.
    """

    type: Literal["step"] = "step"
    step: int
    steps: int
    reward: float
    reward_parts: dict[str, float]
    win_rate: float
    invalid_rate: float
    mean_score: float
    cut_off_rate: float
    loss: float
    entropy: float
    grad_norm: float
    learning_rate: float
    staleness: float
    """The mean number of steps between an episode's adapter and the one that trains on it."""
    logprob_gap: float | None
    """Mean |sampler - trainer| log-probability at equal weights. None if it wasn't measured."""
    seconds: float
    seconds_by_phase: dict[str, float]
    """`wait` (for episodes), `update` and `publish`."""
    totals: Totals
    opponent_forfeit_rate: float = 0.0
    """The share of episodes that the opponent forfeited. They aren't in `win_rate`."""
    by_game: dict[str, GameStep] = Field(default_factory=dict)
    """In a mixture, the games that this step played."""
    clipped_rate: float | None = None
    """The share of trained tokens whose importance ratio the loss clipped or masked."""
    unscored: int = Field(default=0, exclude_if=lambda count: not count)
    """This step's episodes whose grader failed. They are in none of its figures."""
    kl: float | None = Field(default=None, exclude_if=lambda kl: kl is None)
    """With `training.loss.kl`: the divergence from the weights that RL started from, per token."""
    stage: int | None = Field(default=None, exclude_if=lambda stage: stage is None)
    """With a curriculum: the stage of all this step's groups, from 0. `game` is the last."""
    stop_reasons: dict[EpisodeStopReason, float] = Field(default={}, exclude_if=lambda v: not v)
    """The share of episodes that ended for each reason that occurred."""
    by_role: dict[str, GameStep] = Field(default={}, exclude_if=lambda v: not v)
    """Where every seat is trained: each role's part, or `seat 0` and so on if there are none."""


StageEnd = Literal["win_rate", "steps", "tied_groups"]


class StageBegan(BaseEvent):
    """Only a job with a curriculum has these."""

    type: Literal["stage"] = "stage"
    stage: int
    """From 0."""
    stages: int
    """How many there are, with `game` as the last."""
    step: int
    """The steps taken before it."""
    options: dict[str, JsonValue]
    """All of the game's options in this stage."""
    reason: StageEnd | None = None
    """What ended the stage before. None for the stage that the job begins with."""


class Evaluated(BaseEvent):
    type: Literal["evaluation"] = "evaluation"
    evaluation: EvaluationResult


class Checkpointed(BaseEvent):
    type: Literal["checkpoint"] = "checkpoint"
    step: int


class Warned(BaseEvent):
    type: Literal["warning"] = "warning"
    code: str
    message: str


class Finished(BaseEvent):
    """A job's last event. An attempt that is killed or stopped by a signal writes none."""

    type: Literal["finished"] = "finished"
    status: Literal["succeeded", "failed", "cancelled"]
    error: str | None = None


Event = Annotated[
    Started | Progress | Step | StageBegan | Evaluated | Checkpointed | Warned | Finished,
    Field(discriminator="type"),
]
EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_TYPES = {kind.model_fields["type"].default for kind in get_args(get_args(Event)[0])}


def is_from_later_release(fields: Any) -> bool:
    """Whether this is an event of a type that we don't know, which a reader passes over."""
    return isinstance(fields, Mapping) and fields.get("type") not in _TYPES
