"""`scrimmage train` as users run it."""

import shutil
import signal
import subprocess

import httpx
import psutil
import pytest

from scrimmage.run_folder import RunFolder
from scrimmage.runs.comparison.entries import read_entry, with_seeds
from scrimmage.schema.results import Transcript
from tests.models import load_reference
from tests.support import is_alive, tiny_job, wait_for
from tests.trainer.helpers import events_of, on, run_command, train_command


def test_a_job_leaves_the_best_adapter_and_its_evidence(tmp_path, tiny_model, env_url, any_sampler):
    job = tiny_job(tiny_model, training={"max_staleness": 0}, sampling={"temperature": 0.6})
    done = run_command(train_command(tmp_path, job, *on(env_url, any_sampler)))
    assert done.returncode == 0, done.stderr
    assert "Over warm start" in done.stdout
    assert "The first test game" in done.stdout
    run = RunFolder(tmp_path / "run")

    steps = events_of(run, "step")
    assert [step.step for step in steps] == [1, 2, 3]
    assert max(step.logprob_gap for step in steps) < 1e-3
    totals = steps[-1].totals
    assert totals.episodes == (3 * 2 + totals.tied_groups) * 4
    assert totals.stale_episodes == 0

    result = run.read_result()
    assert [(evaluation.stage, evaluation.step) for evaluation in result.evaluations] == [
        ("base", 0),
        ("warm_start", 0),
        ("train", 0),
        ("train", 2),
        ("train", 3),
        ("final", result.best_step),
    ]
    base, warm, *progress, final = result.evaluations
    assert (
        result.best_step
        == max(progress, key=lambda evaluation: (evaluation.mean_reward, evaluation.step)).step
    )
    assert warm.invalid_rate < base.invalid_rate
    assert result.gain["final_over_base"].win_rate.difference == final.win_rate - base.win_rate
    assert (final.episodes, final.distinct_puzzles, final.held_out) == (8, 8, False)
    assert len(with_seeds(read_entry("run", run), run).by_seed) == 8

    lines = (run.attempt(1).episodes / "0000001-rollout.jsonl").read_bytes().splitlines()
    group = [Transcript.model_validate_json(line) for line in lines]
    assert len(group) == 4
    assert len({(episode.split, episode.seed) for episode in group}) == 1

    assert load_reference(tiny_model, run.adapter).peft_config["default"].r == 8
    job_id = run.read_job().id
    assert not list(any_sampler.adapters_dir.glob(f"{job_id}*"))
    assert job_id not in httpx.get(f"{any_sampler.url}/v1/models").text

    again = run_command(train_command(tmp_path, job, *on(env_url, any_sampler)))
    assert (again.returncode, len(run.attempts())) == (0, 1)
    other = run_command(train_command(tmp_path, job | {"seed": 1}, *on(env_url, any_sampler)))
    assert (other.returncode, "its seed differs" in other.stderr) == (1, True)
    assert run.read_result() == result

    # The delivered adapter is the one that was evaluated, and another job can start from it.
    heir = RunFolder(tmp_path / "heir" / "run")
    shutil.copytree(run.adapter, heir.initial_adapter)
    job |= {"warm_start": {"episodes": 0}}
    run_command(train_command(heir.path.parent, job, *on(env_url, any_sampler)))
    assert heir.read_result().evaluations[1] == final.model_copy(
        update={"stage": "warm_start", "step": 0}
    )


@pytest.mark.slow
def test_ctrl_c_and_a_kill_leave_no_process_and_the_job_resumes(tmp_path, tiny_model):
    job = tiny_job(
        tiny_model, training={"steps": 40, "checkpoint_every": 8}, evaluation={"every": 10}
    )
    command, run = train_command(tmp_path, job), RunFolder(tmp_path / "run")

    def interrupt_after(step, how):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(
            lambda: process.poll() or any(event.step >= step for event in events_of(run, "step"))
        )
        family = psutil.Process(process.pid).children(recursive=True)
        assert len(family) >= 3
        if how == signal.SIGKILL:
            next(process for process in family if "scrimmage_trainer" in process.cmdline()).kill()
        process.send_signal(how)
        process.wait()
        wait_for(lambda: not any(map(is_alive, family)))
        return process.returncode

    assert interrupt_after(2, signal.SIGINT) == 130
    stopped_at = events_of(run, "step")[-1].step
    interrupt_after(stopped_at + 10, signal.SIGKILL)
    saved_at = events_of(run, "checkpoint")[-1].step
    done = run_command(command)
    assert done.returncode == 0, done.stderr

    first, second, third = (event.step for event in events_of(run, "started"))
    assert (first, second) == (0, stopped_at)
    # The kill may come between a checkpoint and its event.
    assert third in (saved_at, (saved_at // 8 + 1) * 8)
    steps = {step.step: step for step in events_of(run, "step")}
    assert list(steps) == list(range(1, 41))
    assert steps[40].totals.episodes == (40 * 2 + steps[40].totals.tied_groups) * 4
    assert steps[40].totals.stale_episodes > 0
    assert steps[third + 1].logprob_gap < 1e-3
    assert {
        event.attempt for event in events_of(run, "progress") if event.phase == "Warm start"
    } == {1}
    evaluated = [
        evaluation.step
        for evaluation in run.read_result().evaluations
        if evaluation.stage == "train"
    ]
    assert evaluated == [0, 10, 20, 30, 40]


def test_a_job_that_always_wins_succeeds_early(tmp_path, tiny_model, env_url, sampler):
    job = tiny_job(
        tiny_model,
        game={"id": "guess-the-number", "options": {"secret": 10}},
        warm_start={"script": "bisect"},
        training={"steps": 50, "max_tied_groups": 6},
        sampling={"temperature": 0.3},
        evaluation={"temperature": 0},
    )
    done = run_command(train_command(tmp_path, job, *on(env_url, sampler)))
    assert done.returncode == 0, done.stderr
    result = RunFolder(tmp_path / "run").read_result()
    assert (result.stop_reason, result.steps < 50) == ("solved", True)
    assert result.evaluations[-1].win_rate == 1


def test_a_job_that_only_ties_fails_with_the_cure(tmp_path, tiny_model, env_url, sampler):
    job = tiny_job(tiny_model, warm_start={"episodes": 0}, training={"max_tied_groups": 4})
    done = run_command(train_command(tmp_path, job, *on(env_url, sampler)))
    assert done.returncode == 1
    assert "Warning" in done.stdout
    assert "warm_start.episodes" in done.stderr
    assert [event.status for event in events_of(RunFolder(tmp_path / "run"), "finished")] == [
        "failed"
    ]


def test_a_missing_model_fails_with_advice(tmp_path, env_url):
    done = run_command(
        train_command(tmp_path, tiny_job(str(tmp_path / "absent")), "--env-url", env_url)
    )
    assert done.returncode == 1
    assert f"can't be loaded. There is no folder {tmp_path / 'absent'}." in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("sections", "message"),
    [({"game": "wordel"}, "game.id: "), ({"rewards": {"green": 1}}, "rewards.green: ")],
)
def test_a_bad_job_is_refused_before_anything_is_written(tmp_path, env_url, sections, message):
    done = run_command(train_command(tmp_path, tiny_job("any", **sections), "--env-url", env_url))
    assert (done.returncode, message in done.stderr) == (1, True)
    assert not (tmp_path / "run").exists()
