"""Run a job's evaluations beside its training, and keep the best adapter."""

import asyncio
import logging
from concurrent.futures import Future
from pathlib import Path

from scrimmage.run_folder import RunFolder
from scrimmage.runs.origin import inherited_puzzles
from scrimmage.runs.scorecards import Scorecard, keep_best_seeds
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.events import Evaluated
from scrimmage.schema.results import EvaluationResult, Stage, Transcript
from scrimmage_trainer.rollout.diagnosis import diagnose_overfitting
from scrimmage_trainer.rollout.evaluate import evaluate, evaluation_tasks
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.run_state import RunState
from scrimmage_trainer.storage.snapshot import Publisher, Snapshot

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
        runner: RolloutRunner,
        attempt: Attempt,
        background: Background,
        publisher: Publisher,
        state: RunState,
    ) -> None:
        self._runner = runner
        self._attempt = attempt
        self._background = background
        self._publisher = publisher
        self._state = state
        self._running: list[Future[tuple[Scorecard, list[Transcript]]]] = []
        self.snapshots: dict[int, Snapshot] = {}
        """The best so far, and those that wait for an evaluation."""
        self.sample: Transcript | None = None
        self.seen = _seen_puzzles(runner, attempt.run)

    @property
    def steps_in_use(self) -> set[int]:
        return {
            step
            for stage, step in self._state.pending_evaluations
            if stage not in ("script", "base")
        }

    def resume(self, snapshots: dict[int, Snapshot]) -> None:
        self.snapshots = dict(snapshots)
        for stage, step in self._state.pending_evaluations:
            self._launch(stage, step)

    def start_yardsticks(self) -> None:
        if self._runner.spec.evaluation.script:
            self.start("script")
        if self._runner.spec.evaluation.base:
            self.start("base")

    def start(self, stage: Stage, snapshot: Snapshot | None = None) -> None:
        """Does nothing if evaluation is off, or this one has been asked for before."""
        key = (stage, snapshot.step if snapshot else 0)
        done = [(card.summary.stage, card.summary.step) for card in self._state.scorecards]
        if not self._runner.spec.evaluation.episodes or key in (
            *done,
            *self._state.pending_evaluations,
        ):
            return
        if snapshot:
            self.snapshots[snapshot.step] = snapshot
        self._state.pending_evaluations.append(key)
        self._launch(*key)

    def collect(self, wait: bool = False) -> None:
        """Record finished evaluations, in the order in which they were started."""
        while self._running and (wait or self._running[0].done()):
            scorecard, transcripts = self._background.wait(self._running[0])
            del self._running[0], self._state.pending_evaluations[0]
            self._allow_for_seen_puzzles(scorecard.summary)
            self._state.scorecards.append(scorecard)
            keep_best_seeds(self._state.scorecards, self._state.best_step)
            self.sample = transcripts[0]
            self._attempt.save_transcripts(transcripts)
            self._attempt.emit(Evaluated(evaluation=scorecard.summary))
            logger.info("Evaluated: %s", scorecard.summary)
            if failed := scorecard.summary.unscored:
                self._attempt.warn(
                    "unscored",
                    f"The grader failed on {failed} of an evaluation's episodes. They are counted "
                    "as unscored, and are in none of its figures.",
                )
            # Until the last stage, training and evaluation play different games.
            is_last = self._state.curriculum.stage == len(self._runner.spec.curriculum)
            if scorecard.summary.stage == "train" and is_last:
                for found in diagnose_overfitting(self._state.progress, self._state.rewards):
                    self._attempt.warn(*found)
        wanted = {self._state.best_step, *self.steps_in_use}
        self.snapshots = {
            step: snapshot for step, snapshot in self.snapshots.items() if step in wanted
        }

    def _allow_for_seen_puzzles(self, summary: EvaluationResult) -> None:
        unseen = {name: not self.seen.covers(game) for name, game in self._runner.games.items()}
        summary.held_out &= all(unseen.values())
        for name, part in summary.by_game.items():
            part.held_out &= unseen[name]

    def _launch(self, stage: Stage, step: int) -> None:
        spec = self._runner.spec
        player: str | Script = spec.model
        upload: Future[None] | None = None
        if stage == "script":
            player = Script(str(spec.evaluation.script))
        elif stage != "base" and spec.training.lora:
            player, upload = self._publisher.begin(self.snapshots[step])
        elif stage != "base":  # full weights must ask for their turn before the next version does
            player = self._publisher.publish(self.snapshots[step])

        tasks = evaluation_tasks(spec, self._runner.games, "eval" if stage == "train" else "test")
        total = len(tasks)

        def report(done: int) -> None:
            self._attempt.progress(PHASES[stage], done, total)

        async def work() -> tuple[Scorecard, list[Transcript]]:
            if upload:  # shielded, as training's groups wait for it too
                await asyncio.shield(asyncio.wrap_future(upload))
            return await evaluate(self._runner, player, stage, step, report)

        report(0)
        self._running.append(self._background.start(work()))


def _seen_puzzles(runner: RolloutRunner, run: RunFolder) -> SeenPuzzles:
    """By this job, and by the weights that it starts from."""
    spec = runner.spec
    played = [*runner.games.values(), *runner.stages.values()]
    trained_on = played if spec.training.steps or spec.warm_start.episodes else ()
    return SeenPuzzles.of(trained_on) | SeenPuzzles.read(Path(spec.model)) | inherited_puzzles(run)
