"""Real jobs through `scrimmage up` and `scrimmage train`, on a bucket."""

import os
import signal
import time
from contextlib import suppress

import pytest
from safetensors.numpy import load_file

from scrimmage.run_folder import RunFolder
from scrimmage.schema.events import Checkpointed, Started
from scrimmage.storage import work_folder
from tests.api.local_service import local_service
from tests.storage.proxy import FAULTS
from tests.support import ROOT, SCRIMMAGE, require_tool, tiny_job, wait_for
from tests.trainer.helpers import events_of, run_command, train_command
from tests.vllm_server import CPU_SETTINGS

OUTAGE_SECONDS = float(os.environ.get("TEST_OUTAGE_SECONDS", 15))
"""Longer than the API and the worker wait for the store."""


@pytest.mark.vllm
def test_a_job_resumes_after_its_machine_is_lost(tiny_model, bucket, tmp_path):
    """The first machine samples with our engine, and the second with vLLM."""
    require_tool(str(ROOT / ".venv-vllm/bin/vllm"))
    spec = tiny_job(tiny_model, training={"steps": 12}, evaluation={"episodes": 4, "every": 6})
    with local_service(tiny_model, bucket) as first:
        job = first.client.submit(spec)
        run = first.run(job.id)
        wait_for(lambda: any(event.step for event in events_of(run, "checkpoint")))
        while processes := first.processes():
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(os.getpgid(process.pid), signal.SIGKILL)
        first.child.process.wait()
    work_folder(bucket).remove()
    assert run.read_result() is None

    variables = {"SCRIMMAGE_SAMPLER_ENGINE": "vllm"} | CPU_SETTINGS
    with local_service(tiny_model, bucket, variables=variables) as second:
        client = second.client
        job = client.wait(job.id, timeout=400)
        assert (job.status, job.attempt) == ("succeeded", 2)
        events = list(client.events(job.id))
        saved = [
            event.step for event in events if isinstance(event, Checkpointed) and event.attempt == 1
        ]
        assert [event.step for event in events if isinstance(event, Started)][-1] >= saved[-1] > 0
        assert [step.step for step in client.steps(job.id)] == [*range(1, 13)]
        assert {"rollout", "final"} <= {episode.stage for episode in client.episodes(job.id)}
        client.download(job.id, tmp_path / "all", everything=True)
        weights = load_file(tmp_path / "all/adapter/adapter_model.safetensors")
        assert any(weight.any() for name, weight in weights.items() if "lora_B" in name)
        downloaded = RunFolder(tmp_path / "all")
        assert list(downloaded.events()) == list(run.events())
        assert "Resuming from step" in downloaded.attempt(2).log.read_text()

        wait_for(lambda: not second.adapters())
        client.delete(job.id)
        wait_for(lambda: not bucket.files())


@pytest.mark.slow
def test_faults_of_the_store_cost_only_time(tiny_model, bucket, faulty_store):
    endless = {"steps": 100_000, "learning_rate": 1e-6, "checkpoint_every": 2}
    with local_service(tiny_model, bucket) as service:
        client = service.client
        job = client.submit(tiny_job(tiny_model, training=endless, evaluation={"episodes": 0}))
        for fault in FAULTS:
            job = service.wait_until(job.id, lambda later, job=job: later.step > job.step + 1)
            with faulty_store.suffering(fault):
                ends = time.monotonic() + (OUTAGE_SECONDS if fault == "outage" else 0)
                wait_for(lambda fault=fault: faulty_store.hits[fault] >= 20)
                wait_for(lambda ends=ends: time.monotonic() > ends, OUTAGE_SECONDS + 60)
            job = client.show(job.id)
        job = service.wait_until(job.id, lambda later: later.step > job.step + 1)
        assert (job.status, job.attempt) == ("running", 1)
        client.pause(job.id)
        paused = service.wait_until(job.id, lambda job: job.status == "paused")
        steps = events_of(service.run(job.id), "step")
        assert [step.step for step in steps] == [*range(1, paused.step + 1)]
        assert events_of(service.run(job.id), "checkpoint")[-1].step == paused.step


@pytest.mark.slow
def test_train_writes_to_a_bucket_and_export_reads_from_it(tiny_model, bucket, env_url, tmp_path):
    command = train_command(tmp_path, tiny_job(tiny_model), "--env-url", env_url)
    trained = run_command([*command, "--output-dir", str(bucket)])
    assert trained.returncode == 0, trained.stdout + trained.stderr
    assert f"The adapter is in {bucket}/adapter" in trained.stdout
    run = RunFolder(bucket)
    assert list(run.events())[-1][1].status == "succeeded"
    assert run.attempt(1).sampler_log.is_file()
    assert list(work_folder(bucket).files()) == [".lock"]
    exported = run_command([*SCRIMMAGE, "export", str(bucket), "--output-dir", tmp_path / "model"])
    assert exported.returncode == 0, exported.stderr
    assert (tmp_path / "model/model.safetensors").exists()
