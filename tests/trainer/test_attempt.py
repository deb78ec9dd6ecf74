import errno
import os

import pytest

from scrimmage.results import Result
from scrimmage.run_folder import RunFolder
from scrimmage.spec import JobSpec
from scrimmage_trainer import __main__ as program
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.checkpoint import Checkpoint, checkpoint_folders, latest_checkpoint
from scrimmage_trainer.errors import SupersededError
from scrimmage_trainer.run_state import RunState
from scrimmage_trainer.snapshot import Snapshot
from scrimmage_trainer.transcripts import transcribe
from tests.trainer.helpers import trajectory, turn

RESULT = Result(
    model="m", game="g", steps=1, best_step=1, stop_reason="completed", evaluations=[], gain={}
)


def checkpoint(step):
    return Checkpoint(RunState(step=step), {step: Snapshot(step, b"{}", b"weights")}, b"optimizer")


def started(run, number):
    attempt = Attempt(run, number)
    attempt.take_over()
    return attempt


def test_only_the_newest_checkpoint_is_kept(tmp_path):
    run = RunFolder(tmp_path)
    for number in range(1, 12):
        attempt = started(run, number)
        attempt.save_checkpoint(checkpoint(number))
        attempt.save_checkpoint(checkpoint(number))
    assert len(checkpoint_folders(run)) == 1
    assert latest_checkpoint(run) == checkpoint(11)


@pytest.mark.parametrize("write", ["checkpoint", "result"])
def test_an_attempt_frozen_in_mid_write_cannot_finish_it(tmp_path, monkeypatch, write):
    run = RunFolder(tmp_path)
    old = started(run, 1)
    old.save_checkpoint(checkpoint(1))
    real_write = Snapshot.write

    def write_then_freeze(snapshot, folder):
        real_write(snapshot, folder)
        monkeypatch.undo()
        started(run, 2).deliver(Snapshot(1, b"{}", b"new"), RESULT)

    monkeypatch.setattr(Snapshot, "write", write_then_freeze)
    with pytest.raises(SupersededError):
        if write == "checkpoint":
            old.save_checkpoint(checkpoint(2))
        else:
            old.deliver(Snapshot(9, b"{}", b"old"), RESULT.model_copy(update={"steps": 9}))
    assert latest_checkpoint(run).state.step == 1
    assert (Snapshot.read(run.adapter, 1).weights, run.read_result()) == (b"new", RESULT)


def test_old_transcripts_go_and_those_of_the_test_split_stay(tmp_path, monkeypatch):
    monkeypatch.setattr("scrimmage_trainer.attempt.KEPT_TRANSCRIPT_FILES", 2)
    attempt, spec = started(RunFolder(tmp_path), 1), JobSpec(game="wordle")
    for step, stage in enumerate(["base", "rollout", "rollout", "rollout"]):
        attempt.save_transcripts([transcribe(spec, trajectory(turn()), stage, step, "train", 0)])
    kept = sorted(path.stem for path in attempt.folder.episodes.iterdir())
    assert kept == ["0000000-base", "0000002-rollout", "0000003-rollout"]


def test_a_full_disk_fails_the_job_and_spares_the_last_checkpoint(tmp_path, monkeypatch):
    run = RunFolder(tmp_path)
    started(run, 1).save_checkpoint(checkpoint(1))

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(program, "run_attempt", lambda new, _: new.save_checkpoint(checkpoint(2)))
    assert program.run_to_status(Attempt(run, 2), None) == program.FAILED
    assert "disk is full" in list(run.events())[-1][1].error
    assert latest_checkpoint(run) == checkpoint(1)
    assert not list(tmp_path.glob("attempts/2/outbox/*"))


def test_running_out_of_memory_fails_at_once_with_advice(tmp_path, monkeypatch):
    import torch

    run = RunFolder(tmp_path)
    monkeypatch.setattr(program, "run_attempt", lambda *_: torch.empty(2**55))
    assert program.run_to_status(Attempt(run, 1), None) == program.FAILED
    assert "training.token_budget" in list(run.events())[-1][1].error
