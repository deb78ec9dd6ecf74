"""Two owners on one real `scrimmage up`: the heaviest job there can be, and a small one."""

import re
import time

import httpx
import pytest

from scrimmage import Client
from tests.api.harness import KEYS
from tests.api.local_service import argument, local_service
from tests.support import tiny_job, wait_for

pytestmark = pytest.mark.slow

LONGEST = {"sampling": {"max_tokens_per_turn": 32_768}, "warm_start": {"episodes": 0}}
WIDEST = {"steps": 100_000, "groups_per_step": 1024, "num_generations": 256}
HEAVIEST = {
    "evaluating": {"training": WIDEST, "evaluation": {"episodes": 100_000}},
    "training": {"training": WIDEST | {"max_staleness": 2}, "evaluation": {"episodes": 0}},
}


def test_a_small_job_is_accepted_and_advances_beside_the_heaviest(tiny_model, tmp_path):
    keys = [{"name": name, "key": KEYS[name]} for name in ("ada", "bo")]
    settings = {"api_keys": keys, "max_adapter_slots_per_owner": 4}
    with (
        local_service(tiny_model, tmp_path / "data", **settings) as service,
        Client(service.url, KEYS["ada"], patience=0) as ada,
        Client(service.url, KEYS["bo"], patience=0) as bo,
    ):

        def steps(job_id):
            job = bo.show(job_id)
            assert not job.done, job.error
            return job.step

        def requests():
            port = argument(service.one("sampler"), "--port")
            metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=60).text
            return sum(map(float, re.findall(r"(?m)^scrimmage_sampler_requests_\w+ (.+)", metrics)))

        def floods(job_id):
            job = ada.show(job_id)
            assert not job.done, job.error
            started = any(event.type == "started" for event in ada.events(job_id))
            return started and requests() >= 1000

        small = tiny_job(tiny_model, training={"steps": 100_000}, evaluation={"episodes": 0})
        small["warm_start"]["episodes"] = 40
        running = None
        for name, sections in HEAVIEST.items():
            heavy = ada.submit(tiny_job(tiny_model, priority=100, **LONGEST, **sections))
            wait_for(lambda heavy=heavy: floods(heavy.id))
            began = time.monotonic()
            accepted = bo.submit(small)
            seconds = time.monotonic() - began
            if running:
                bo.cancel(accepted.id)
            running = running or accepted.id

            reached, began = wait_for(lambda job=running: steps(job)), time.monotonic()
            wait_for(lambda job=running, goal=reached + 5: steps(job) >= goal)
            print(
                f"{name}: accepted in {seconds:.2f} s, 5 steps in {time.monotonic() - began:.0f} s"
            )
            beside = ada.show(heavy.id)
            assert (beside.status, beside.attempt, beside.step) == ("running", 1, 0)
            ada.cancel(heavy.id)
            assert ada.wait(heavy.id, timeout=300).status == "cancelled"
        assert bo.cancel(running).attempt == 1
