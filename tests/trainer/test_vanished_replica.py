"""A sampler's machine vanishes in mid-job, and stays in DNS."""

import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace

import pytest

from scrimmage.process.children import free_port, module_command, running
from scrimmage.remote import adapters
from scrimmage_trainer.clients import routing
from tests.support import require_tool, tiny_job
from tests.trainer.helpers import events_of
from tests.trainer.in_process import new_run, run_job

pytestmark = pytest.mark.slow

HERE, THERE = "198.18.77.1", "198.18.77.2"  # from the range that is set aside for tests


@contextmanager
def other_machine():
    """A network namespace. Yields the prefix of a command for it, and a way to cut it off."""
    ip, name = require_tool("ip"), f"scrim{os.getpid()}"

    def run(words):
        subprocess.run([ip, *words.split()], check=True)

    run(f"netns add {name}")
    try:
        run(f"link add {name} type veth peer name eth0 netns {name}")
        for where, address, link in (("", HERE, name), (f"-n {name}", THERE, "eth0")):
            run(f"{where} address add {address}/30 dev {link}")
            run(f"{where} link set {link} up")
        yield [ip, "netns", "exec", name], lambda: run(f"-n {name} route add blackhole {HERE}/32")
    finally:
        subprocess.run([ip, "link", "delete", name])
        run(f"netns delete {name}")


def test_a_job_goes_on_within_a_minute(tmp_path):
    """On a private network: a new link on the machine's would abort a browser's requests."""
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("a network namespace needs root")
    private = [require_tool("unshare"), "--net", "sh", "-c", '"$0" link set lo up && exec "$@"']
    scenario = [sys.executable, "-m", "pytest", "-m", "slow", "--basetemp", tmp_path, __file__]
    scenario += ["--override-ini", f"python_functions={lose_a_replica.__name__}"]
    subprocess.run([*private, require_tool("ip"), *scenario], check=True)


def lose_a_replica(tmp_path, tiny_model, env_url, sampler, monkeypatch):
    port = free_port()
    urls = [sampler.url, f"http://{THERE}:{port}"]
    for module in (routing, adapters):
        monkeypatch.setattr(module, "replica_urls", lambda _: urls)
    command = module_command(
        "scrimmage_vllm",
        *("--engine", "transformers", "--model", tiny_model, "--host", THERE, "--port", port),
        *("--adapters-dir", sampler.adapters_dir),
    )
    job = tiny_job(tiny_model, training={"steps": 8}, evaluation={"episodes": 0})
    run = new_run(tmp_path, job)

    with other_machine() as (there, drop_its_packets):

        def cut_off(_, event):
            if event.type == "step" and event.step == 3:
                drop_its_packets()

        with running("replica", [*there, *command], tmp_path / "replica.log") as replica:
            replica.wait_until_healthy(f"{urls[1]}/health", timeout=300)
            pool = SimpleNamespace(**vars(sampler), replicas_url="http://replicas")
            assert run_job(run, env_url, pool, cut_off) == 0

    steps = events_of(run, "step")
    waits = [later.time - earlier.time for earlier, later in pairwise(steps[2:])]
    print("Seconds between steps:", waits)
    assert (len(steps), 5 < max(waits) < 60) == (8, True)
    assert max(step.seconds_by_phase["publish"] for step in steps) < 4
    # Its adapters stay, in case it comes back. They would confuse other tests of this sampler.
    monkeypatch.undo()
    assert adapters.release_adapters(sampler.adapters_dir, run.read_job().id, sampler.url)
