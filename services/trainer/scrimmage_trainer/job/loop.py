"""A job from its base model to its delivered adapter."""

import logging
import time
import traceback
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version

from scrimmage.errors import ScrimmageError
from scrimmage.run_folder import write_atomically
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.origin import Origin, has_head_start
from scrimmage.runs.scorecards import SCORECARDS, SCORECARDS_FILE, gains
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.runs.sources import require_brought
from scrimmage.schema.events import Evaluated, Started
from scrimmage.schema.results import Result
from scrimmage_trainer.errors import OutageError, StopRequestedError
from scrimmage_trainer.job.batches import Batches
from scrimmage_trainer.job.carry_over import carry_over
from scrimmage_trainer.job.evaluator import Evaluator
from scrimmage_trainer.job.exit_status import is_out_of_memory
from scrimmage_trainer.job.feedback import samples
from scrimmage_trainer.job.opponents import publish_opponents
from scrimmage_trainer.job.revisions import note_revisions
from scrimmage_trainer.job.sampler_check import SamplerCheck
from scrimmage_trainer.job.schedules import rl_rate
from scrimmage_trainer.job.skipped_steps import DivergedError, SkippedSteps
from scrimmage_trainer.job.step_metrics import step_event, step_transcripts
from scrimmage_trainer.job.warm_start import demonstrations, warm_start
from scrimmage_trainer.learner import Learner, PolicyLoss
from scrimmage_trainer.rollout.diagnosis import (
    diagnose_clipping,
    diagnose_curriculum,
    diagnose_gap,
    diagnose_warmup,
)
from scrimmage_trainer.rollout.early_stop import NothingLeftToLearnError
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.groups import Group
from scrimmage_trainer.rollout.play_group import PlayGroup
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.samples import Update
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.checkpoint import Checkpoint, damaged
from scrimmage_trainer.storage.run_state import RunState
from scrimmage_trainer.storage.snapshot import Files, Publisher, Snapshot

STEPS_BETWEEN_GAPS = 10

logger = logging.getLogger(__name__)


class JobRun:
    def __init__(
        self,
        runner: RolloutRunner,
        learner: Learner,
        attempt: Attempt,
        background: Background,
        publisher: Publisher,
        play: PlayGroup | None = None,
    ) -> None:
        self._spec = runner.spec
        self._runner = runner
        self._learner = learner
        self._attempt = attempt
        self._background = background
        self._publisher = publisher
        self._inputs = Inputs(attempt.run.inputs).read()
        self._has_head_start = has_head_start(attempt.run, self._spec)
        self._resumed = attempt.load_checkpoint()
        self._state = self._resumed.state if self._resumed else RunState()
        self._taken_over: Checkpoint | None = None
        """The checkpoint of the job that this one goes on from, until it has its own."""
        self._played_before = self._spec.game.by_name if self._resumed else {}
        if not self._resumed:
            require_brought(self._spec, attempt.run)
            if origin := Origin.read(attempt.run):
                self._taken_over = attempt.load_initial_checkpoint()
                self._state = carry_over(self._taken_over.state, origin, self._spec, self._inputs)
                self._played_before = origin.spec.game.by_name
        self._evaluator = Evaluator(runner, attempt, background, publisher, self._state)
        self._current: Snapshot
        self._pool: dict[int, Snapshot] = {}
        """Earlier versions that are opponents, by step."""
        self._reference: dict[int, Snapshot] = {}
        """The weights that KL is measured against, if it is."""
        self._loss = PolicyLoss.of(self._spec)
        self._skipped = SkippedSteps(self._state, attempt.warn, "training")
        self._check = SamplerCheck(runner, learner, background, publisher)
        self._batches = Batches(
            runner, attempt, background, self._state, self._loss.top_logprobs, self._publish, play
        )
        self._step_began = self._update_began = 0.0
        self._adapters_unproven = bool(self._spec.training.lora)

    def run(self) -> None:
        self._attempt.emit(Started(step=self._state.step))
        note_revisions(self._state, self._runner.games, self._played_before, self._attempt.warn)
        if not self._spec.training.lora:
            self._check.prove_weights_load()
        if self._resumed or self._taken_over:
            self._prove_adapters()
        publish_opponents(self._runner, self._attempt, self._publisher)
        if self._resumed:
            self._resume(self._resumed)
        elif self._taken_over:
            self._go_on(self._taken_over)
        else:
            self._begin()
        # Their snapshots are large, and go when nothing refers to them.
        self._resumed = self._taken_over = None
        if self._spec.resume_from:
            self._attempt.run.initial_checkpoint.remove()
        try:
            self._train()
            self._finish()
        except (StopRequestedError, OutageError, DivergedError):
            self._save_checkpoint()
            raise
        finally:
            self._attempt.writer.wait()

    def _prove_adapters(self) -> None:
        """Once, before the adapter leaves zero. Episodes that are under way go on meanwhile."""
        if self._adapters_unproven and (self._spec.training.steps or self._has_head_start):
            self._adapters_unproven = False
            self._attempt.measured |= self._check.prove_adapters_apply()

    def _begin(self) -> None:
        spec, run = self._spec, self._attempt.run
        self._evaluator.start_yardsticks()
        used = self._evaluator.seen.next_seeds.get(spec.seed, 0)
        self._runner.first_seed = self._state.first_seed = used
        if self._has_head_start:
            self._prove_adapters()
        if run.initial_adapter.exists():
            fetched = run.initial_adapter.fetch(self._attempt.folder.scratch / "initial")
            self._learner.load_weights(Snapshot.read(fetched, 0))
        if games := self._background.run(demonstrations(self._runner, self._attempt)):
            warm_start(spec, self._learner, self._attempt, self._state, games)
        self._state.next_group = spec.warm_start.episodes
        self._current = self._learner.snapshot(0)
        if self._loss.needs_reference:
            self._reference = {0: self._current}
            self._learner.freeze_reference()
        self._evaluate_starting_point()
        if self._has_head_start:
            self._save_checkpoint()

    def _go_on(self, checkpoint: Checkpoint) -> None:
        state = self._state
        for card in state.scorecards:
            self._attempt.emit(Evaluated(evaluation=card.summary))
        is_scored = state.progress or any(key[0] == "train" for key in state.pending_evaluations)
        if checkpoint.state.scorecards and not (state.scorecards or is_scored):
            self._attempt.warn(
                "scores_reset",
                "This job is scored differently from the one that it goes on from, so it carries "
                f"none of that one's evaluations, and chooses its best from step {state.step} on.",
            )
        self._resume(checkpoint)
        self._evaluator.start_yardsticks()
        if not is_scored:
            self._evaluate_starting_point()
        self._save_checkpoint()

    def _evaluate_starting_point(self) -> None:
        if self._spec.training.steps:
            if self._has_head_start and not self._state.step:
                self._evaluator.start("warm_start", self._current)
            # RL has to beat its starting point to be delivered.
            self._evaluator.start("train", self._current)

    def _resume(self, checkpoint: Checkpoint) -> None:
        logger.info("Resuming from step %d", self._state.step)
        self._current = checkpoint.snapshots[self._state.step]
        self._pool = dict(checkpoint.snapshots)
        self._runner.first_seed = self._state.first_seed
        if self._loss.needs_reference:
            step = self._state.reference_step
            self._reference = {step: checkpoint.snapshots[step]}
            self._load(checkpoint, step)
            self._learner.freeze_reference()
        self._load(checkpoint, self._state.step)
        self._learner.load_optimizer(checkpoint.folder)
        self._evaluator.resume(checkpoint.snapshots)
        # The last attempt may have been stopped between a step and its evaluation.
        if self._state.step and self._state.step % self._spec.evaluation.every == 0:
            self._evaluator.start("train", self._current)

    def _load(self, checkpoint: Checkpoint, step: int) -> None:
        try:
            self._learner.load_weights(checkpoint.snapshots[step])
        except ScrimmageError as error:
            raise damaged(f"{checkpoint.folder / f'adapter-{step}'}: {error}.") from error

    def _train(self) -> None:
        state = self._state
        if state.stop_reason or state.step == self._spec.training.steps:
            return
        for found in diagnose_warmup(self._spec.training):
            self._attempt.warn(*found)
        self._step_began = time.monotonic()
        self._batches.open_stage()
        self._attempt.progress("Training", state.step, self._spec.training.steps)
        self._prove_adapters()
        try:
            while state.step < self._spec.training.steps:
                self._step()
        except NothingLeftToLearnError as early:
            logger.info("Stopping early: %s", early.reason)
            state.stop_reason = early.reason
            self._background.run(self._batches.queue.close())
            self._save_checkpoint()
        for found in diagnose_curriculum(self._spec, state.curriculum.stage):
            self._attempt.warn(*found)

    def _step(self) -> None:
        groups = self._batches.next()
        gap = self._gap_if_due(groups)
        self._update_began = time.monotonic()
        update = self._update(groups)
        self._batches.record(groups, update)
        self._skipped.see(update is None)
        if update:
            self._after_update(groups, update if gap is None else replace(update, logprob_gap=gap))
        else:
            self._background.run(self._batches.queue.replace_step())

    def _update(self, groups: list[Group]) -> Update | None:
        rate = rl_rate(self._spec.training, self._state.step)
        batch = samples(self._spec, self._state.step, groups)
        try:
            return self._learner.step(batch, self._loss, rate)
        except Exception as error:
            if is_out_of_memory(error) and self._learner.can_save_after_error:
                traceback.clear_frames(error.__traceback__)  # they hold the activations
                try:
                    self._save_checkpoint()
                except Exception:
                    logger.exception("The steps since the last checkpoint couldn't be saved")
            raise

    def _gap_if_due(self, groups: list[Group]) -> float | None:
        """The update measures the gap on fresh episodes, and a job may never have any."""
        step = self._state.step
        fresh = any(group.has_signal and group.version == step for group in groups)
        if fresh or (step + 1) % STEPS_BETWEEN_GAPS:
            return None
        return self._check.gap(self._publisher.publish(self._current))

    def _after_update(self, groups: list[Group], update: Update) -> None:
        spec, state = self._spec, self._state
        updated = time.monotonic()
        state.step += 1
        self._current = self._learner.snapshot(state.step)
        try:
            self._publish()
        finally:  # a step that a checkpoint holds must have its event
            self._report_step(groups, update, updated)
        due = state.step % spec.evaluation.every == 0
        # One adapter is evaluated at a time, which bounds the job's share of the sampler.
        self._evaluator.collect(wait=due)
        if due:
            self._evaluator.start("train", self._current)
        training, step = spec.training, state.step
        if step % training.checkpoint_every == 0 or step == training.steps or training.keeps(step):
            self._save_checkpoint(overlap=True)

    def _publish(self) -> None:
        step = self._current.step
        known = self._pool | {step: self._current}
        wanted = self._spec.opponent.pool_at(step)
        # After `resume_from` with other pool settings, earlier members may never have been saved.
        members = [version for version in wanted if version in known] or [min(known)]
        self._pool = {version: known[version] for version in members if wanted}
        name, upload = self._publisher.begin(self._current)
        pool = {
            version: name if version == step else self._publisher.publish(member)
            for version, member in self._pool.items()
        }
        sampling = self._background.run(self._batches.queue.use(name, step, pool, upload))
        self._publisher.keep_only(sampling | self._evaluator.steps_in_use)

    def _report_step(self, groups: list[Group], update: Update, updated: float) -> None:
        spec, step, now = self._spec, self._state.step, time.monotonic()
        seconds = {
            "wait": self._update_began - self._step_began,
            "update": updated - self._update_began,
            "publish": now - updated,
        }
        self._step_began = now
        event = step_event(spec, step, groups, update, seconds, self._state.totals)
        self._attempt.emit(event)
        self._state.rewards[step] = event.reward
        logger.info(
            "Step %d/%d: reward %.3f, wins %.0f%%, invalid %.0f%%, entropy %.2f, %.1f s",
            *(step, event.steps, event.reward, 100 * event.win_rate, 100 * event.invalid_rate),
            *(event.entropy, event.seconds),
        )
        transcripts = step_transcripts(spec, step, groups)
        self._attempt.writer.submit(partial(self._attempt.save_transcripts, transcripts))
        for found in (*diagnose_gap(update.logprob_gap), *diagnose_clipping(update.clipped_rate)):
            self._attempt.warn(*found)

    def _finish(self) -> None:
        state, evaluator = self._state, self._evaluator
        evaluator.collect(wait=True)
        if self._spec.training.steps:
            evaluator.start("train", self._current)
            evaluator.collect(wait=True)
        best = self._current if state.best_step is None else evaluator.snapshots[state.best_step]
        self._publisher.keep_only({best.step})
        # Untrained, it is the base model, which needs no second score.
        if self._spec.training.steps or self._has_head_start or not state.scorecards:
            evaluator.start("final", best)
            evaluator.collect(wait=True)
        scorecards = SCORECARDS.dump_json(state.scorecards).decode()
        write_atomically(self._attempt.workdir / SCORECARDS_FILE, scorecards)
        libraries = ("scrimmage", "torch", "transformers", "trl", "peft")
        took_over = state.resumed_at or self._attempt.run.initial_adapter.exists()
        result = Result(
            model=self._spec.model,
            game=self._spec.game.label,
            steps=state.step,
            best_step=best.step,
            start_step=state.resumed_at if took_over else None,
            stop_reason=state.stop_reason or "completed",
            evaluations=[card.summary for card in state.scorecards],
            gain=gains(state.scorecards),
            sample=evaluator.sample,
            inputs=self._inputs,
            revisions=state.revisions,
            versions={name: version(name) for name in libraries},
        )
        self._attempt.deliver(best, result, self._seen, self._tokenizer)

    @property
    def _seen(self) -> SeenPuzzles:
        used = self._state.first_seed + self._state.next_group
        return self._evaluator.seen | SeenPuzzles(next_seeds={self._spec.seed: used})

    @cached_property
    def _tokenizer(self) -> Files:
        return self._learner.tokenizer_files()

    def _save_checkpoint(self, overlap: bool = False) -> None:
        """With `overlap`, a copy is written beside the next updates, if the learner gives one."""
        attempt, training = self._attempt, self._spec.training
        attempt.writer.wait()  # so checkpoints count in order, and only one copy is ever held
        state = self._state.model_copy(deep=True)
        snapshots = self._reference | self._pool | self._evaluator.snapshots
        snapshots[state.step] = self._current
        is_due = training.keeps(state.step) or bool(training.keep_every and state.stop_reason)
        keep = is_due and bool(state.step or self._has_head_start)
        save = partial(attempt.save_checkpoint, state, snapshots)
        rest = (self._seen, self._tokenizer, keep)
        if overlap and (save_optimizer := self._learner.copy_optimizer()):
            attempt.writer.submit(partial(save, save_optimizer, *rest))
        else:
            save(self._learner.save_optimizer, *rest)
