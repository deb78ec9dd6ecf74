"""From a job's request to its first sampled episode, on a warm `scrimmage up`.

The baseline is the first release, which is taken from this repository's history. A service is warm
once it has run a job and fallen idle. The job has no warm start or evaluation, so its first episode
is one to train on. That episode counts when the env says that it has ended.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import Measurement
from benchmarks._harness import Figures, Side, cpu_seconds, family, medians
from benchmarks._release import RELEASE, released_code
from benchmarks._wordle import MODEL
from scrimmage import Client
from scrimmage.process.children import free_port, module_command, running
from scrimmage.schema.env import Outcome
from scrimmage.schema.events import Progress, Started

IDLE_CORES = 0.2
JOB: dict[str, Any] = {
    "model": MODEL,
    "game": "guess-the-number",
    "warm_start": {"episodes": 16, "batch_size": 1, "learning_rate": 1e-3},
    "training": {"steps": 2, "groups_per_step": 2, "num_generations": 4},
    "sampling": {"max_tokens_per_turn": 8},
    "rewards": {"contradicts": -0.5},
    "evaluation": {"episodes": 0},
}


def ended_episodes(env: httpx.Client) -> float:
    return sum(
        sample.value
        for metric in text_string_to_metric_families(env.get("/metrics").raise_for_status().text)
        for sample in metric.samples
        if sample.name == "scrimmage_env_results_total"
        and sample.labels["result"] in get_args(Outcome)
    )


def wait_until_idle(pid: int) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            before = cpu_seconds(pid)
            time.sleep(1)
            if 0 <= cpu_seconds(pid) - before < IDLE_CORES:
                return
    raise TimeoutError("The service never fell idle.")


def first_episode(client: Client, env: httpx.Client, pid: int) -> Figures:
    before, idle, began = ended_episodes(env), cpu_seconds(pid), time.time()
    job = client.submit(JOB | {"warm_start": {}, "training": JOB["training"] | {"steps": 1000}})
    looks = 0
    while ended_episodes(env) == before:
        time.sleep(0.05)
        if (looks := looks + 1) % 100 == 0:
            job = client.show(job.id)
            assert not job.done, job.error
    seconds, used = time.time() - began, cpu_seconds(pid) - idle
    client.cancel(job.id)
    client.wait(job.id)
    wait_until_idle(pid)
    events = list(client.events(job.id))
    phases = {e.phase: e.time - began for e in reversed(events) if isinstance(e, Progress)}
    return {
        "seconds": seconds,
        "cpu_seconds": used,
        "trainer_began": phases["Loading the model"],
        "model_loaded": next(e.time for e in events if isinstance(e, Started)) - began,
        "sampling_began": phases["Training"],
    }


@contextmanager
def warm_service(folder: Path, variables: dict[str, str]) -> Iterator[Side]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    flags = ("--model", MODEL, "--port", port, "--data-dir", folder / "data")
    with running(
        "service", module_command("scrimmage", "up", *flags), folder / "log", variables
    ) as up:
        up.wait_until_healthy(f"{url}/readyz", timeout=300)
        pid = up.process.pid
        worker = next(child for child in family(pid) if "scrimmage_api.worker" in child.cmdline())
        env_url = worker.environ()["SCRIMMAGE_ENV_URL"]
        with Client(url) as client, httpx.Client(base_url=env_url, trust_env=False) as env:
            first_episode(client, env, pid)
            yield partial(first_episode, client, env, pid)


def measure() -> Iterator[Measurement]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        with (
            warm_service(folder / "ours", {}) as ours,
            warm_service(folder / "released", released_code(folder)) as released,
        ):
            now, then = medians(ours=ours, released=released).values()
    unit = f"s to the first episode, now and at {RELEASE}"
    yield Measurement(
        "service_overhead", now["seconds"], then["seconds"], unit, higher_is_better=False
    )
