"""The evidence that a run leaves: evaluations, gains and transcripts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from scrimmage.env_wire import Outcome, Split

Stage = Literal["base", "warm_start", "train", "final"]
StopReason = Literal["completed", "solved", "converged"]
Interval = tuple[float, float]


class Stored(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class EvaluationResult(Stored):
    stage: Stage
    step: int
    episodes: int
    win_rate: float
    win_rate_ci: Interval
    """The 95% Wilson interval."""
    invalid_rate: float
    """The share of an episode's moves that were invalid, averaged over episodes."""
    mean_score: float
    mean_reward: float
    temperature: float
    distinct_puzzles: int | None
    """None if the env doesn't say which puzzle an episode is."""
    held_out: bool


class Difference(Stored):
    difference: float
    ci: Interval
    """The 95% interval of the mean of the seed-by-seed differences."""


class Gain(Stored):
    """One stage minus an earlier one, on the same test seeds."""

    win_rate: Difference
    invalid_rate: Difference
    mean_score: Difference


class TurnText(Stored):
    observation: str
    """What the model saw before it moved."""
    move: str
    invalid: bool
    cut_off: bool = False
    """Whether the reply hit `sampling.max_tokens_per_turn`."""
    signals: dict[str, float] = {}


class Transcript(Stored):
    stage: Stage | Literal["rollout"]
    """The evaluation that played it, or `rollout` for an episode that was trained on."""
    step: int
    game: str
    split: Split
    seed: int
    turns: list[TurnText]
    final_observation: str
    outcome: Outcome
    score: float
    reward: float
    reward_parts: dict[str, float]
    """Each weighted component. They add up to `reward`."""


class Result(Stored):
    format: Literal[1] = 1
    model: str
    game: str
    steps: int
    """The steps that were run."""
    best_step: int
    """The step of the delivered adapter."""
    stop_reason: StopReason
    """`solved` and `converged` stopped early, as groups kept tying: all won, or most did."""
    evaluations: list[EvaluationResult]
    gain: dict[str, Gain]
    """`final_over_base`, `warm_start_over_base` and `final_over_warm_start`, where both ran."""
    sample: Transcript | None = None
    """One test game played by the delivered adapter."""
    versions: dict[str, str] = {}
