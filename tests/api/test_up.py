"""Real jobs through `scrimmage up`: API, Redis, Celery, env, sampler and trainer."""

import json
import os
import signal
import socket
import subprocess

import httpx
import pytest
from openai import OpenAI
from redis import Redis

from scrimmage.process.servers import STANDBY_FLAG
from scrimmage.schema.events import Finished, Started
from scrimmage_api.settings import Settings
from scrimmage_api.tasks import ADMIT, RECONCILE, ROUND, create_celery
from tests.api.local_service import local_service
from tests.support import SCRIMMAGE, tiny_job, wait_for

ENDLESS = {"steps": 100_000, "checkpoint_every": 100_000, "learning_rate": 1e-6}


@pytest.fixture(scope="module")
def service(tiny_model, tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("up") / "data dir"
    with local_service(tiny_model, data_dir, max_running_jobs=1, chat_idle_seconds=1) as service:
        yield service


def command(service, *arguments):
    environment = os.environ | {"SCRIMMAGE_URL": service.url}
    words = [*SCRIMMAGE, *map(str, arguments)]
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=600)


def events_of(service, job_id, kind):
    return [event for event in service.client.events(job_id) if isinstance(event, kind)]


def test_a_job_is_trained_followed_and_downloaded(service, tiny_model, tmp_path):
    from peft import AutoPeftModelForCausalLM

    (tmp_path / "job.json").write_text(json.dumps(tiny_job(tiny_model)))
    followed = command(service, "submit", tmp_path / "job.json", "--follow")
    assert followed.returncode == 0, followed.stdout + followed.stderr
    assert "Step 3/3" in followed.stdout
    assert "Base model" in followed.stdout

    job = next(service.client.jobs())
    assert (job.status, job.step, job.attempt) == ("succeeded", 3, 1)
    assert {"rollout", "final"} <= {episode.stage for episode in service.client.episodes(job.id)}
    assert (
        f'scrimmage_job_step{{job_id="{job.id}"}} 3.0' in httpx.get(f"{service.url}/metrics").text
    )
    assert (service.processes("trainer"), service.adapters()) == ([], [])

    assert command(service, "download", job.id, "--output-dir", tmp_path / "out").returncode == 0
    model = AutoPeftModelForCausalLM.from_pretrained(tmp_path / "out" / "adapter")
    assert any(weight.any() for name, weight in model.named_parameters() if "lora_B" in name)


@pytest.mark.slow
def test_a_job_outlives_the_service_and_its_trainer_until_it_is_cancelled(service, tiny_model):
    client = service.client
    job = client.submit(tiny_job(tiny_model, training=ENDLESS, evaluation={"episodes": 0}))
    never = client.cancel(client.submit(tiny_job(tiny_model)).id)
    service.wait_until(job.id, lambda job: job.step >= 1)
    trainer, sampler = service.one("trainer"), service.one("sampler")

    redis_url = service.setting("REDIS_URL")
    with create_celery(Settings(redis_url=redis_url)) as celery:
        for task, arguments in [(ROUND, []), (ADMIT, []), (RECONCILE, [job.id])] * 2:
            celery.send_task(task, arguments)
    for role in ("worker", "api", "beat", "redis"):
        service.one(role).kill()
    reached = client.show(job.id).step
    service.wait_until(job.id, lambda job: job.step > reached)
    Redis.from_url(redis_url).flushall()
    reached = client.show(job.id).step
    service.wait_until(job.id, lambda job: job.step > reached)
    assert service.processes("trainer") == [trainer]

    client.pause(job.id)
    paused = service.wait_until(job.id, lambda job: job.status == "paused")
    assert (service.processes("trainer"), service.adapters()) == ([], [])
    client.resume(job.id)
    resumed = service.wait_until(job.id, lambda job: job.step > paused.step)
    assert events_of(service, job.id, Started)[-1].step == paused.step
    assert [step.step for step in client.steps(job.id)][: resumed.step] == [
        *range(1, resumed.step + 1)
    ]
    assert any(name.startswith(f"{job.id}-2-") for name in service.adapters())

    with OpenAI(base_url=f"{service.url}/openai/v1", api_key="none") as chat:
        messages = [{"role": "user", "content": "Guess my number."}]
        reply = chat.chat.completions.create(
            model=f"{job.id}@last", messages=messages, max_tokens=4
        )
    assert reply.model == f"{job.id}@{paused.step}"
    wait_for(lambda: not any(name.startswith("chat-") for name in service.adapters()))

    client.cancel(job.id)
    assert client.wait(job.id).status == "cancelled"
    assert (service.processes("trainer"), service.adapters()) == ([], [])
    assert [event.status for event in events_of(service, job.id, Finished)] == ["cancelled"]
    assert (client.show(never.id).attempt, service.one("sampler")) == (0, sampler)
    key = {"Authorization": f"Bearer {service.setting('SAMPLER_API_KEY')}"}
    sampler_url = json.loads(service.setting("MODELS"))[0]["sampler_url"]
    assert job.id not in httpx.get(f"{sampler_url}/v1/models", headers=key).raise_for_status().text


def test_up_refuses_what_it_cannot_do_and_says_why(service, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in [
            (["--data-dir", service.data_dir], "Another `scrimmage up`"),
            (["--data-dir", tmp_path, "--port", taken.getsockname()[1]], "Pass another --port"),
            (["--data-dir", tmp_path, "--host", "0.0.0.0"], "Set SCRIMMAGE_API_KEY"),
        ]:
            refused = command(service, "up", "--model", tmp_path, *arguments)
            assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
            assert words in refused.stderr


@pytest.mark.slow
def test_ctrl_c_and_even_a_kill_leave_no_process_and_the_job_resumes(tiny_model, tmp_path):
    with local_service(tiny_model, tmp_path / "data", standby_trainer=True) as first:
        job = first.client.submit(
            tiny_job(tiny_model, training=ENDLESS, evaluation={"episodes": 0})
        )
        reached = first.wait_until(job.id, lambda job: job.step >= 1).step
        trainer = first.one("trainer")
        assert STANDBY_FLAG in trainer.cmdline()
        first.one("worker").kill()
        reached = first.wait_until(job.id, lambda job: job.step > reached).step
        assert trainer in first.processes("trainer")
        assert first.stop(signal.SIGINT) == 0
        assert (first.processes(), first.adapters()) == ([], [])

    with local_service(tiny_model, tmp_path / "data", standby_trainer=True) as second:
        started = wait_for(lambda: events_of(second, job.id, Started)[1:])
        assert started[0].step >= reached
        assert "retrying" not in second.run(job.id).attempt(1).events.read_text()
        second.stop(signal.SIGKILL)
        wait_for(lambda: not second.processes())
