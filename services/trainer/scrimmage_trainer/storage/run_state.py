"""How far a job has come. A checkpoint holds this beside the weights."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from scrimmage.runs.scorecards import Scorecard
from scrimmage.schema.events import StageEnd, Totals
from scrimmage.schema.results import EvaluationResult, Stage, StopReason


class StageProgress(BaseModel):
    stage: int = 0
    began: int = 0
    """The steps taken before it."""
    reason: StageEnd | None = None
    """What ended the stage before."""
    win_rates: list[float] = []
    """Those of its latest groups."""


class RunState(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    format: Literal[1] = 1
    step: int = 0
    next_group: int = 0
    """The position in the job's training seeds."""
    first_seed: int = 0
    """Where those seeds begin: after the ones that the weights had trained on before this job."""
    reference_step: int = 0
    """The weights that KL is measured against."""
    resumed_at: int = 0
    """With `resume_from`, the step that this job went on from."""
    totals: Totals = Totals()
    scorecards: list[Scorecard] = []
    pending_evaluations: list[tuple[Stage, int]] = Field(default=[], alias="owed")
    """Evaluations, by stage and step, that were asked for and haven't finished."""
    stop_reason: StopReason | None = None
    rewards: dict[int, float] = {}
    """Each step's mean training reward, since the stage began."""
    curriculum: StageProgress = StageProgress()
    puzzle_streaks: dict[str, int] = {}
    """For adaptive sampling: the puzzles that were lately always won, or always lost."""
    pool_points: dict[int, float] = {}
    """How the model has lately fared against each member of its pool, from 0 to 1."""
    revisions: dict[str, int] = {}
    """Those of the games on which the scorecards were earned."""

    @property
    def progress(self) -> list[EvaluationResult]:
        """The evaluations on the eval split, oldest first."""
        return [card.summary for card in self.scorecards if card.summary.stage == "train"]

    @property
    def best_step(self) -> int | None:
        """By mean reward on the eval split. Of equals, the later."""
        scores = self.progress
        return (
            max(scores, key=lambda evaluation: (evaluation.mean_reward, evaluation.step)).step
            if scores
            else None
        )

    @property
    def evaluations_without_gain(self) -> int:
        """How many have come since the first that reached the best mean reward.

        Only those of this job, and of this stage of its curriculum, count.
        """
        rewards = [evaluation.mean_reward for evaluation in self.progress]
        since = max(self.resumed_at, self.curriculum.began)
        own = sum(evaluation.step > since for evaluation in self.progress)
        return min(own, len(rewards) - 1 - rewards.index(max(rewards))) if rewards else 0
