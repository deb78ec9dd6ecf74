"""Run a job's evaluations beside its training, and keep the best adapter."""

import logging
from concurrent.futures import Future

from scrimmage.events import Evaluated
from scrimmage.results import Stage, Transcript
from scrimmage.scorecards import Scorecard
from scrimmage_trainer.arena import Arena
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.background import Background
from scrimmage_trainer.diagnosis import diagnose_overfitting
from scrimmage_trainer.evaluation import evaluate
from scrimmage_trainer.pairing import Script
from scrimmage_trainer.run_state import RunState
from scrimmage_trainer.snapshot import Publisher, Snapshot

PHASES: dict[Stage, str] = {
    "script": "Evaluating the scripted player",
    "base": "Evaluating the base model",
    "warm_start": "Evaluating the warm start",
    "train": "Evaluating progress",
    "final": "Evaluating the best adapter",
}

logger = logging.getLogger(__name__)


class Evaluator:
    def __init__(
        self,
        arena: Arena,
        attempt: Attempt,
        background: Background,
        publisher: Publisher,
        state: RunState,
    ) -> None:
        self._arena = arena
        self._attempt = attempt
        self._background = background
        self._publisher = publisher
        self._state = state
        self._running: list[Future[tuple[Scorecard, list[Transcript]]]] = []
        self.snapshots: dict[int, Snapshot] = {}
        """The best so far, and those that are owed an evaluation."""
        self.sample: Transcript | None = None

    @property
    def steps_in_use(self) -> set[int]:
        return {step for stage, step in self._state.owed if stage not in ("script", "base")}

    def resume(self, snapshots: dict[int, Snapshot]) -> None:
        self.snapshots = dict(snapshots)
        for stage, step in self._state.owed:
            self._launch(stage, step)

    def start(self, stage: Stage, snapshot: Snapshot | None = None) -> None:
        """Does nothing if evaluation is off, or this one has been asked for before."""
        key = (stage, snapshot.step if snapshot else 0)
        done = [(card.summary.stage, card.summary.step) for card in self._state.scorecards]
        if not self._arena.spec.evaluation.episodes or key in (*done, *self._state.owed):
            return
        if snapshot:
            self.snapshots[snapshot.step] = snapshot
        self._state.owed.append(key)
        self._launch(*key)

    def collect(self, wait: bool = False) -> None:
        """Record finished evaluations, in the order in which they were started."""
        while self._running and (wait or self._running[0].done()):
            scorecard, transcripts = self._background.wait(self._running[0])
            del self._running[0], self._state.owed[0]
            if self._attempt.run.warm_start_file.exists():  # its chats may show any puzzle
                for each in (scorecard.summary, *scorecard.summary.by_game.values()):
                    each.held_out = False
            self._state.scorecards.append(scorecard)
            self.sample = transcripts[0]
            self._attempt.save_transcripts(transcripts)
            self._attempt.emit(Evaluated(evaluation=scorecard.summary))
            logger.info("Evaluated: %s", scorecard.summary)
            if scorecard.summary.stage == "train":
                for found in diagnose_overfitting(self._state.progress, self._state.rewards):
                    self._attempt.warn(*found)
        wanted = {self._state.best_step, *self.steps_in_use}
        self.snapshots = {step: each for step, each in self.snapshots.items() if step in wanted}

    def _launch(self, stage: Stage, step: int) -> None:
        spec = self._arena.spec
        player: str | Script = spec.model
        if stage == "script":
            player = Script(str(spec.evaluation.script))
        elif stage != "base":
            player = self._publisher.publish(self.snapshots[step])

        def report(done: int) -> None:
            self._attempt.progress(PHASES[stage], done, spec.evaluation.episodes)

        report(0)
        work = evaluate(self._arena, player, stage, step, report)
        self._running.append(self._background.start(work))
