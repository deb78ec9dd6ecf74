"""Several trainer processes, on the CPU."""

import subprocess
from contextlib import contextmanager
from dataclasses import asdict

import psutil
import pytest
import torch
from safetensors.torch import load_file

from scrimmage.run_folder import RunFolder
from scrimmage.spec import JobSpec
from scrimmage_trainer.bridge import open_learner
from scrimmage_trainer.errors import StopRequestedError
from scrimmage_trainer.followers import followers
from tests.models import load_reference
from tests.support import is_alive, tiny_job, wait_for
from tests.tiny_model import write_tiny_model
from tests.trainer.helpers import events_of, run_command, train_command
from tests.trainer.learning import first_moments, samples_of


def on_cpus(processes, strategy):
    return {"gpus": 0, "cpu_processes": processes, "strategy": strategy}


def weights_of(snapshot):
    (file,) = snapshot.files.folder.glob("*.safetensors")
    return load_file(file)


@pytest.mark.parametrize(
    ("strategy", "training"),
    [
        ("ddp", {}),
        pytest.param("fsdp", {}, marks=pytest.mark.slow),
        pytest.param(
            "fsdp", {"lora": None, "gradient_checkpointing": True}, marks=pytest.mark.slow
        ),
    ],
    ids=["ddp", "fsdp", "fsdp with full weights"],
)
def test_two_processes_learn_what_one_does(tmp_path, strategy, training):
    model = write_tiny_model(tmp_path / "model", "qwen3", tie_word_embeddings=True)
    samples = samples_of(load_reference(model))
    # The second batch leaves one process with nothing of its own.
    batches = [[each.trajectory for each in part] for part in (samples, samples[:1])]
    training = {"steps": 2, "token_budget": 64} | training
    rows_until_stop = [-1]

    def between_rows():
        rows_until_stop[0] -= 1
        if rows_until_stop[0] == 0:
            raise StopRequestedError

    @contextmanager
    def learner_on(processes):
        sections = {"training": training, "resources": on_cpus(processes, strategy)}
        spec = JobSpec.parse(tiny_job(model, warm_start={"learning_rate": 1e-4}, **sections))
        with (
            followers(processes, tmp_path, print) as meeting,
            open_learner(spec, tmp_path, between_rows, meeting) as learner,
        ):
            yield learner

    def learn(learner, start=None):
        found = {"losses": list(learner.imitate(batches)), "steps": []}
        found["start"] = start or learner.snapshot(0)
        learner.load_adapter(found["start"])

        def after_update(update):
            state = (learner.snapshot(0), learner.optimizer_state())
            found["steps"].append((asdict(update), first_moments(learner), state))

        learner.train(0, lambda: samples, after_update)
        return found

    with learner_on(1) as alone:
        one = learn(alone)
    with learner_on(2) as team:
        two = learn(team, one["start"])
        assert two["losses"] == pytest.approx(one["losses"], rel=1e-4)
        assert two["steps"][0][0] == pytest.approx(one["steps"][0][0], rel=1e-3, abs=1e-6)
        gradients, expected = two["steps"][0][1], one["steps"][0][1]
        largest = max(each.abs().max() for each in expected.values())
        worst = max((gradients[n] - expected[n]).abs().max() for n in expected)
        print(f"The largest difference is {worst / largest:.1e} of the largest gradient.")
        assert worst < 1e-4 * largest

        # From one process's checkpoint, two take the step that it took.
        weights, optimizer = one["steps"][0][2]
        team.load_adapter(weights)
        team.load_optimizer(optimizer)
        team.train(1, lambda: samples, lambda _: None)
        torch.testing.assert_close(first_moments(team), one["steps"][1][1], atol=1e-6, rtol=1e-3)
        reached = weights_of(team.snapshot(2))
        torch.testing.assert_close(reached, weights_of(one["steps"][1][2][0]), atol=2e-5, rtol=0)

        # Stopped in mid-step, they can still write a checkpoint.
        rows_until_stop[0] = 2
        with pytest.raises(StopRequestedError):
            team.train(1, lambda: samples, lambda _: None)
        torch.testing.assert_close(weights_of(team.snapshot(2)), reached, atol=0, rtol=0)


@pytest.mark.slow
def test_a_job_on_two_processes_resumes_after_a_kill(tmp_path, tiny_model, env_url):
    job = tiny_job(
        tiny_model,
        training={"steps": 12, "max_staleness": 0, "checkpoint_every": 2},
        evaluation={"every": 6},
        resources=on_cpus(2, "fsdp"),
    )
    command, run = train_command(tmp_path, job, "--env-url", env_url), RunFolder(tmp_path / "run")
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    wait_for(lambda: process.poll() or any(each.step >= 2 for each in events_of(run, "checkpoint")))
    family = psutil.Process(process.pid).children(recursive=True)
    next(each for each in family if "scrimmage_trainer.bridge.follower" in each.cmdline()).kill()
    assert process.wait() == 1
    wait_for(lambda: not any(map(is_alive, family)))
    assert "process 1 exited with status -9" in events_of(run, "warning")[-1].message

    done = run_command(command)
    assert done.returncode == 0, done.stderr
    first, second = (each.step for each in events_of(run, "started"))
    assert (first, 2 <= second < 12) == (0, True)
    steps = {each.step: each for each in events_of(run, "step")}
    assert list(steps) == list(range(1, 13))
    assert max(each.logprob_gap for each in steps.values()) < 1e-3
    evaluated = [each.step for each in run.read_result().evaluations if each.stage == "train"]
    assert evaluated == [0, 6, 12]
    assert load_reference(tiny_model, run.adapter).peft_config["default"].r == 8
