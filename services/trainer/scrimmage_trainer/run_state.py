"""How far a job has come. A checkpoint holds this beside the weights."""

from typing import Literal

from pydantic import BaseModel

from scrimmage.events import Totals
from scrimmage.results import Stage, StopReason
from scrimmage_trainer.evaluation import Scorecard


class RunState(BaseModel):
    format: Literal[1] = 1
    step: int = 0
    next_group: int = 0
    """The position in the job's training seeds."""
    totals: Totals = Totals()
    scorecards: list[Scorecard] = []
    owed: list[tuple[Stage, int]] = []
    """Evaluations, by stage and step, that were asked for and haven't finished."""
    stop_reason: StopReason | None = None

    @property
    def best_step(self) -> int | None:
        """By mean reward on the eval split. Of equals, the later."""
        scores = [card.summary for card in self.scorecards if card.summary.stage == "train"]
        return max(scores, key=lambda each: (each.mean_reward, each.step)).step if scores else None
