"""Give the trainer each step's groups, from the stage that the job has reached."""

import logging
from collections.abc import Callable

from scrimmage.errors import ScrimmageError
from scrimmage.schema.events import StageEnd
from scrimmage_trainer.job.curriculum import Curriculum
from scrimmage_trainer.job.feedback import record_hardness
from scrimmage_trainer.job.step_metrics import counts, tied_transcripts
from scrimmage_trainer.rollout.early_stop import NothingLeftToLearnError
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.groups import Group, GroupQueue, Plan
from scrimmage_trainer.rollout.play_group import PlayGroup
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.samples import Update
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.run_state import RunState

logger = logging.getLogger(__name__)


class Batches:
    def __init__(
        self,
        runner: RolloutRunner,
        attempt: Attempt,
        background: Background,
        state: RunState,
        top_logprobs: int,
        publish: Callable[[], None],
        play: PlayGroup | None = None,
    ) -> None:
        """`publish` gives `queue` the weights to play with."""
        self._spec = runner.spec
        self._runner = runner
        self._attempt = attempt
        self._background = background
        self._state = state
        self._top_logprobs = top_logprobs
        self._publish = publish
        self._play = play
        self._curriculum = Curriculum(runner.spec, state)
        self.queue: GroupQueue

    def open_stage(self) -> None:
        state, curriculum = self._state, self._curriculum
        if self._spec.curriculum and state.step in (state.curriculum.began, state.resumed_at):
            self._attempt.emit(curriculum.event())
        stage, warn = state.curriculum.stage, self._attempt.warn
        plan = Plan(stage, curriculum.last_step, state.puzzle_streaks, state.pool_points)
        self.queue = GroupQueue(
            self._runner, state.step, state.next_group, self._top_logprobs, warn, plan, self._play
        )
        self._publish()

    def next(self) -> list[Group]:
        try:
            return self._next()
        except (NothingLeftToLearnError, ScrimmageError):
            step, groups = self._state.step + 1, self.queue.unfinished_step
            if tied := tied_transcripts(self._spec, step, groups):
                self._attempt.save_transcripts(tied)
            raise

    def _next(self) -> list[Group]:
        """Only the last stage can end the job early. An earlier one gives way to the next."""
        while self._curriculum.until:
            found = self._curriculum.why_over() or self._groups_or_end()
            if isinstance(found, list):
                return found
            # The groups in play are dropped, so that a step and its figures are of one stage.
            self._background.run(self.queue.close())
            self._curriculum.advance(found)
            logger.info("Stage %d begins", self._state.curriculum.stage + 1)
            self.open_stage()
        patience = self._spec.evaluation.patience
        if patience and self._state.evaluations_without_gain >= patience:
            raise NothingLeftToLearnError("no_improvement")
        return self._background.run(self.queue.next_step())

    def record(self, groups: list[Group], update: Update | None) -> None:
        state = self._state
        state.next_group = groups[-1].index + 1
        state.totals += counts(state.step + 1, groups, update)
        self._curriculum.see(groups)
        record_hardness(self._spec, state, groups)

    def _groups_or_end(self) -> list[Group] | StageEnd:
        try:
            groups = self._background.run(self.queue.next_step(self._curriculum.is_won))
        except NothingLeftToLearnError:
            return "tied_groups"
        if sum(group.has_signal for group in groups) == self._spec.training.groups_per_step:
            return groups
        self.record(groups, None)
        return "win_rate"
