"""Take a job through the stages of its curriculum."""

from collections.abc import Sequence
from statistics import fmean

from scrimmage.schema.events import StageBegan, StageEnd
from scrimmage.spec import JobSpec
from scrimmage.spec.curriculum import Until
from scrimmage_trainer.rollout.groups import Group
from scrimmage_trainer.storage.run_state import RunState, StageProgress


class Curriculum:
    """A job that has none is in its last stage from the start."""

    def __init__(self, spec: JobSpec, state: RunState) -> None:
        self._spec = spec
        self._state = state

    @property
    def until(self) -> Until | None:
        """None in the last stage, which ends with the job."""
        stages, stage = self._spec.curriculum, self._state.curriculum.stage
        return stages[stage].until if stage < len(stages) else None

    @property
    def last_step(self) -> int:
        """The stage ends here at the latest."""
        steps, own = self._spec.training.steps, self.until.steps if self.until else None
        return min(steps, self._state.curriculum.began + own) if own else steps

    def see(self, groups: Sequence[Group]) -> None:
        self._state.curriculum.win_rates = self._win_rates_with(groups)

    def is_won(self, unseen: Sequence[Group] = ()) -> bool:
        if not (self.until and self.until.win_rate):
            return False
        rates = self._win_rates_with(unseen)
        return len(rates) == self.until.window and fmean(rates) >= self.until.win_rate

    def why_over(self) -> StageEnd | None:
        if self.is_won():
            return "win_rate"
        return "steps" if self.until and self._state.step >= self.last_step else None

    def advance(self, reason: StageEnd) -> None:
        state = self._state
        stage = state.curriculum.stage + 1
        state.curriculum = StageProgress(stage=stage, began=state.step, reason=reason)
        # Under other options they say nothing.
        state.rewards, state.puzzle_streaks, state.pool_points = {}, {}, {}

    def event(self) -> StageBegan:
        spec, progress = self._spec, self._state.curriculum
        return StageBegan(
            stage=progress.stage,
            stages=len(spec.curriculum) + 1,
            step=progress.began,
            options=spec.at_stage(progress.stage).game.by_name[spec.game.id].options,
            reason=progress.reason,
        )

    def _win_rates_with(self, groups: Sequence[Group]) -> list[float]:
        if not self.until:
            return []
        played = (group.trajectories for group in groups if group.trajectories)
        rates = [fmean(episode.won for episode in episodes) for episodes in played]
        return (self._state.curriculum.win_rates + rates)[-self.until.window :]
