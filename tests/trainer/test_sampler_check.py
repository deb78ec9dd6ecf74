"""A job proves that its sampler plays what it trains."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from scrimmage.spec import JobSpec
from scrimmage_trainer.errors import OutageError
from scrimmage_trainer.job import loop
from scrimmage_trainer.job.exit_status import FAILED
from scrimmage_trainer.learner import uses_gpu
from scrimmage_trainer.storage.snapshot import Publisher
from tests.support import tiny_job
from tests.trainer.helpers import WITHOUT_A_WARM_START, events_of
from tests.trainer.in_process import new_run, run_job


def misname_adapters(monkeypatch, sampler, rename):
    """What a sampler finds when its model's layers have other names than the trainer's."""
    publish = Publisher.publish

    def publish_misnamed(publisher, snapshot):
        name = publish(publisher, snapshot)
        file = sampler.adapters_dir / name / "adapter_model.safetensors"
        weights = {rename(key): value for key, value in load_file(file).items() if rename(key)}
        file.unlink()  # it is a link to the trainer's own
        save_file(weights, file)
        return name

    monkeypatch.setattr(Publisher, "publish", publish_misnamed)


def assert_fails_before_any_work(run, env_url, sampler):
    assert run_job(run, env_url, sampler) == FAILED
    assert "doesn't apply adapters" in events_of(run, "finished")[0].error
    assert events_of(run, "step") + events_of(run, "evaluation") == []
    assert list(sampler.adapters_dir.glob(f"{run.read_job().id}*")) == []


@pytest.mark.parametrize("applied", ["nothing", "mlp"])
def test_a_sampler_that_passes_over_layers_fails_the_job(
    tmp_path, tiny_model, env_url, sampler, monkeypatch, applied
):
    misname_adapters(monkeypatch, sampler, lambda key: applied in key and key)
    assert_fails_before_any_work(new_run(tmp_path, tiny_job(tiny_model)), env_url, sampler)


def test_a_job_without_a_warm_start_samples_during_the_check_and_trains_on_none_of_it(
    tmp_path, tiny_model, env_url, sampler, monkeypatch
):
    misname_adapters(monkeypatch, sampler, lambda key: "mlp" in key and key)
    run = new_run(tmp_path, tiny_job(tiny_model, **WITHOUT_A_WARM_START))
    assert_fails_before_any_work(run, env_url, sampler)
    assert "Training" in [event.phase for event in events_of(run, "progress")]


@pytest.mark.vllm
def test_an_adapter_with_wrong_keys_fails_the_job(tmp_path, tiny_model, env_url, vllm, monkeypatch):
    misname_adapters(
        monkeypatch, vllm, lambda key: key.replace(".layers", ".language_model.layers")
    )
    assert_fails_before_any_work(new_run(tmp_path, tiny_job(tiny_model)), env_url, vllm)


def test_the_gap_is_measured_when_every_episode_is_stale(
    tmp_path, tiny_model, env_url, sampler, monkeypatch
):
    monkeypatch.setattr(loop, "STEPS_BETWEEN_GAPS", 2)
    job = tiny_job(tiny_model, **WITHOUT_A_WARM_START) | {"evaluation": {"episodes": 0}}
    job["training"] |= {"steps": 4, "max_staleness": 4}
    run = new_run(tmp_path, job)
    assert run_job(run, env_url, sampler) == 0
    steps = events_of(run, "step")[1::2]
    assert [step.logprob_gap < 1e-4 for step in steps] == [True, True]
    assert any(step.staleness for step in steps)
    assert AutoTokenizer.from_pretrained(run.adapter).chat_template


def test_a_gpu_with_too_old_a_driver_is_not_passed_over(monkeypatch):
    def refuse():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", refuse)
    assert not uses_gpu(JobSpec(game="wordle", resources={"gpus": 0}))
    with pytest.raises(OutageError, match=r"driver.*12020"):
        uses_gpu(JobSpec(game="wordle"))
