"""What a job's settings for learning do to a whole run."""

import math
import shutil
from dataclasses import replace
from statistics import fmean, median

import pytest
from safetensors.torch import load_file

from scrimmage.spec import Training
from scrimmage_trainer.errors import OutageError, RankDiedError
from scrimmage_trainer.job.exit_status import FAILED, STOPPED, WORTH_RETRYING, report_error
from scrimmage_trainer.job.schedules import rl_rate
from scrimmage_trainer.learner import Imitation, Learner
from scrimmage_trainer.rollout.rewards import reward
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.attempt import Attempt
from tests.support import tiny_job
from tests.trainer.checkpoints import latest_checkpoint
from tests.trainer.helpers import WITHOUT_A_WARM_START, events_of, trajectory, turn
from tests.trainer.in_process import new_run, run_job
from tests.trainer.learning import saved_moments

UNSCORED = {"evaluation": {"episodes": 0}}


@pytest.fixture(scope="module")
def start_run(tiny_model, env_url, sampler, tmp_path_factory):
    """Runs that start from one warm start."""
    job = tiny_job(tiny_model, training={"steps": 0}, **UNSCORED)
    warm = new_run(tmp_path_factory.mktemp("warm"), job)
    assert run_job(warm, env_url, sampler) == 0

    def start(sections=None, **training):
        job = tiny_job(tiny_model, warm_start={"episodes": 0}, training=training, **UNSCORED)
        run = new_run(tmp_path_factory.mktemp("run"), job | (sections or {}))
        shutil.copytree(warm.adapter, run.initial_adapter)
        return run

    return start


def spoil(monkeypatch, is_spoilt, **changes):
    """No job can be made to diverge at a given step, so a batch is altered on its way in."""
    step, calls = Learner.step, []

    def spoilt_step(learner, samples, *rest):
        calls.append(samples)
        if is_spoilt(len(calls)):
            samples = [replace(sample, **changes) for sample in samples]
        return step(learner, samples, *rest)

    monkeypatch.setattr(Learner, "step", spoilt_step)
    return calls


@pytest.mark.slow
def test_kl_starts_at_zero_grows_across_a_restart_and_a_large_weight_holds_it_down(
    start_run, env_url, sampler
):
    def stop_halfway(attempt, event):
        attempt.stop_requested |= event.type == "step" and event.step == 4

    def divergences(weight):
        # Paying for invalid moves pulls steadily away from the warm start.
        rewards = {"win": 0, "score": 0, "invalid": 1}
        training = {"steps": 10, "groups_per_step": 4, "learning_rate": 4e-4, "max_staleness": 0}
        run = start_run({"rewards": rewards}, loss={"kl": weight}, **training)
        assert run_job(run, env_url, sampler, stop_halfway) == STOPPED
        assert run_job(run, env_url, sampler) == 0
        return [event.kl for event in events_of(run, "step")]

    free, held = divergences(1e-6), divergences(100)
    print("kl by step:", free, held)
    assert (free[0], held[0], len(free)) == (0, 0, 10)
    assert min(free[1:]) > 0
    assert median(free[5:]) > max(free[1], 2 * median(held[5:]))


def test_a_jobs_settings_reach_its_steps(start_run, env_url, sampler, monkeypatch):
    batches = spoil(monkeypatch, lambda _: False)
    run = start_run(loss="dr_grpo", warmup_steps=4, max_staleness=0)
    assert run_job(run, env_url, sampler) == 0
    steps = events_of(run, "step")
    assert [event.learning_rate for event in steps] == pytest.approx([2.5e-5, 5e-5, 7.5e-5])
    assert "long_warmup" in [event.code for event in events_of(run, "warning")]
    assert {(event.kl, event.clipped_rate) for event in steps} == {(None, 0)}
    assert '"kl"' not in run.attempt(1).events.read_text()
    group = batches[0][:4]
    rewards = [reward(sample.trajectory, run.read_job().spec.rewards) for sample in group]
    assert [s.advantage for s in group] == pytest.approx([r - fmean(rewards) for r in rewards])


def test_the_rate_rises_through_the_warm_up_and_then_decays():
    training = Training(steps=6, warmup_steps=2, schedule="linear", learning_rate=1)
    assert [rl_rate(training, done) for done in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("max_staleness", [0, 1])
def test_steps_with_no_finite_gradient_are_skipped_and_counted(
    start_run, env_url, sampler, monkeypatch, max_staleness
):
    spoil(monkeypatch, {2, 3, 5}.__contains__, advantage=math.nan)
    run = start_run(max_staleness=max_staleness)
    assert run_job(run, env_url, sampler) == 0
    skipped = {event.step: event.totals.skipped_steps for event in events_of(run, "step")}
    assert skipped == {1: 0, 2: 2, 3: 3}
    assert "skipped_step" in [event.code for event in events_of(run, "warning")]
    weights = load_file(run.adapter / "adapter_model.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())


def test_several_in_a_row_fail_the_job_with_its_checkpoint_whole(
    start_run, env_url, sampler, monkeypatch
):
    run = start_run(checkpoint_every=100)
    with monkeypatch.context() as patch:
        spoil(patch, lambda call: call > 1, advantage=math.nan)
        assert run_job(run, env_url, sampler) == FAILED
    assert "3 steps in a row" in events_of(run, "finished")[0].error
    checkpoint = latest_checkpoint(run)
    assert (checkpoint.state.step, checkpoint.state.totals.skipped_steps) == (1, 3)
    assert {bool(it.isfinite().all()) for it in saved_moments(checkpoint.folder).values()} == {True}
    assert run_job(run, env_url, sampler) == 0


def test_without_a_warm_start_the_base_model_is_delivered_if_rl_does_harm(
    tmp_path, tiny_model, env_url, sampler, monkeypatch
):
    step = Learner.step

    def teach_it_to_ramble(learner, *_):
        rambling = [Sample(trajectory(turn(reply=[40] * 50)))]
        return [step(learner, rambling, Imitation(), 1e-2) for _ in range(20)][-1]

    monkeypatch.setattr(Learner, "step", teach_it_to_ramble)
    job = tiny_job(tiny_model, **WITHOUT_A_WARM_START)
    job["training"]["steps"], job["evaluation"] = 1, {"episodes": 24, "base": False}
    run = new_run(tmp_path, job)
    assert run_job(run, env_url, sampler) == 0
    result = run.read_result()
    before, after = (card for card in result.evaluations if card.stage == "train")
    assert (after.mean_reward < before.mean_reward, result.best_step) == (True, 0)
    weights = load_file(run.adapter / "adapter_model.safetensors")
    assert not any(weight.any() for name, weight in weights.items() if "lora_B" in name)


@pytest.mark.parametrize(
    "words", ["CUDA out of memory", "No space left on device", "Disk quota exceeded"]
)
@pytest.mark.parametrize(
    ("kind", "status"),
    [(OutageError, WORTH_RETRYING), (RankDiedError, FAILED), (RuntimeError, FAILED)],
)
def test_another_servers_trouble_is_not_blamed_on_the_trainer(tmp_path, words, kind, status):
    attempt = Attempt(new_run(tmp_path, {"game": "wordle"}), 1)
    attempt.take_over()
    assert report_error(attempt, kind(f"HTTP 500: {words}")) == status
