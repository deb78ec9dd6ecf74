"""What is written beside the update. Each write is held back for as long as the job allows."""

import errno
import os
import threading
from types import SimpleNamespace

import pytest
import torch

from scrimmage.remote.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from scrimmage.runs.ledger import Ledger
from scrimmage_trainer.job.exit_status import FAILED, STOPPED, SUCCEEDED, WORTH_RETRYING
from scrimmage_trainer.learner import Imitation, Learner
from scrimmage_trainer.learner.optimizer import Optimizer
from scrimmage_trainer.learner.weights import AdapterWeights
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.snapshot import Publisher
from scrimmage_trainer.storage.writer import Writer
from tests.support import tiny_job
from tests.trainer.checkpoints import checkpoint_folders, latest_checkpoint
from tests.trainer.helpers import BABBLE, events_of, trajectory, turn
from tests.trainer.in_process import new_run, run_job, transcripts_of
from tests.trainer.learning import job_for, saved_moments, weights_of

DEADLOCK_SECONDS = 120
SAMPLES = [Sample(trajectory(turn()))]


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


def weights_now(learner):
    weights = learner.gather_weights().items()
    return {name.replace(".default", ""): weight.clone() for name, weight in weights}


@pytest.fixture
def job(tmp_path, tiny_model, env_url, sampler, monkeypatch):
    """Four steps. The checkpoint of the second is stuck until the job waits for it."""
    fields = tiny_job(tiny_model, **BABBLE, evaluation={"episodes": 0})
    fields["training"] |= {"steps": 4, "checkpoint_every": 2}
    job = SimpleNamespace(run=new_run(tmp_path, fields), save=Optimizer.save, order=[])
    step, wait, is_awaited = Learner.step, Writer.wait, threading.Event()
    learned, saved = [], []

    def recorded_step(learner, *arguments):
        update = step(learner, *arguments)
        moments = {name: value.clone() for name, value in learner._optimizer.moments().items()}
        learned.append((weights_now(learner), moments))
        return update

    def held_save(*arguments):
        if threading.current_thread() is not threading.main_thread():
            assert is_awaited.wait(DEADLOCK_SECONDS)
        job.save(*arguments)

    def noticed_wait(writer):
        is_awaited.set()
        try:
            wait(writer)
        finally:
            is_awaited.clear()

    def train(after_step_3=lambda attempt: None):
        def hear(attempt, event):
            if event.type in ("step", "checkpoint"):
                job.order.append(f"{event.type} {event.step}")
            if event.type == "checkpoint":
                checkpoint = latest_checkpoint(job.run)
                weights = weights_of(checkpoint.snapshots[event.step])
                saved.append((event, checkpoint.state, weights, saved_moments(checkpoint.folder)))
                assert not job.run.result_file.exists()
            elif event.type == "step" and event.step == 3:
                assert Ledger(job.run).counted().checkpoint is None
                after_step_3(attempt)

        status = run_job(job.run, env_url, sampler, hear)
        for event, state, *tensors in saved:
            totals = events_of(job.run, "step")[event.step - 1].totals
            assert state.step == max(state.rewards) == event.step
            assert state.totals == totals
            assert_same(tensors, learned[event.step - 1])
        assert job.order[:3] == ["step 1", "step 2", "step 3"]
        return status, job.order[3:]

    monkeypatch.setattr(Learner, "step", recorded_step)
    monkeypatch.setattr(Optimizer, "save", held_save)
    monkeypatch.setattr(Writer, "wait", noticed_wait)
    job.train = train
    return job


def test_a_checkpoint_written_beside_later_steps_holds_its_own_step(job):
    assert job.train() == (SUCCEEDED, ["step 4", "checkpoint 2", "checkpoint 4"])
    assert {game.step for game in transcripts_of(job.run, "rollout")} == {1, 2, 3, 4}


def test_a_stop_waits_for_the_checkpoint_under_way_and_writes_the_newest_step(job):
    def stop(attempt):
        attempt.stop_requested = True

    assert job.train(stop) == (STOPPED, ["checkpoint 2", "checkpoint 3"])


def test_an_error_waits_for_the_checkpoint_under_way(job):
    assert job.train(lambda _: 1 / 0) == (WORTH_RETRYING, ["checkpoint 2"])


def test_a_checkpoint_that_fails_beside_a_step_fails_the_job(job):
    job.save = fill_the_disk
    assert job.train() == (FAILED, ["step 4"])
    assert "disk is full" in events_of(job.run, "finished")[0].error
    assert (checkpoint_folders(job.run), job.run.read_result()) == ([], None)


def test_a_checkpoint_under_way_does_not_count_once_a_newer_attempt_has_begun(job):
    newer = Attempt(job.run, 2)
    assert job.train(lambda _: newer.take_over()) in [(STOPPED, []), (STOPPED, ["step 4"])]
    assert (Ledger(job.run).counted().checkpoint, job.run.read_result()) == (None, None)
    newer.close()


def test_a_failed_write_ends_the_update_at_its_next_row_and_no_later_write_runs(tmp_path):
    attempt, written = Attempt(new_run(tmp_path, {"game": "wordle"}), 1), []
    attempt.writer.submit(fill_the_disk)
    attempt.writer.submit(lambda: written.append(1))
    for call in (attempt.writer.wait, attempt.check):
        with pytest.raises(OSError, match="No space"):
            call()
    assert not written


def test_an_adapter_is_published_as_it_was_and_only_once_written(tiny_model, tmp_path, monkeypatch):
    learner, save = Learner(job_for(tiny_model), tmp_path, int), AdapterWeights.save
    publisher = Publisher(tmp_path / "adapters", "job", 1, "")
    may_write = threading.Event()

    def held_save(*arguments):
        assert may_write.wait(DEADLOCK_SECONDS)
        save(*arguments)

    monkeypatch.setattr(AdapterWeights, "save", held_save)
    before, snapshot = weights_now(learner), learner.snapshot(0)
    name, upload = publisher.begin(snapshot)
    learner.step(SAMPLES, Imitation(), 1e-2)
    folder = tmp_path / "adapters" / name
    assert (upload.done(), folder.exists()) == (False, False)
    may_write.set()
    upload.result()
    assert_same(weights_of(snapshot), before)
    assert (folder / ADAPTER_WEIGHTS).samefile(snapshot.files.folder / ADAPTER_WEIGHTS)
    assert (folder / ADAPTER_WEIGHTS).stat().st_mode == (folder / ADAPTER_CONFIG).stat().st_mode

    monkeypatch.setattr(AdapterWeights, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        publisher.publish(learner.snapshot(1))


def test_full_weights_are_never_copied(tiny_model, tmp_path):
    learner = Learner(job_for(tiny_model, lora=None), tmp_path, int)
    assert learner.copy_optimizer() is None
    for name, weight in learner.gather_weights().items():
        assert weight.data_ptr() == learner.model.get_parameter(name).data_ptr()
