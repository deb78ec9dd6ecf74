"""Two jobs on two real vLLM replicas, one of which is killed and comes back."""

import asyncio
import itertools
import signal
from contextlib import ExitStack, suppress

import httpx
import pytest

from scrimmage.process.children import free_port, running
from scrimmage.process.servers import trainer_command
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.spec import JobSpec
from tests.support import tiny_job, wait_for
from tests.vllm_server import vllm_server

pytestmark = pytest.mark.vllm

HOSTS = ("127.0.0.1", "127.0.0.2")
# Stands in for a headless Service, in the trainers' processes alone.
RESOLVER = f"""
import socket
real = socket.getaddrinfo
socket.getaddrinfo = lambda host, *args, **kwargs: [
    found
    for each in ({HOSTS} if host == "replicas.localhost" else [host])
    for found in real(each, *args, **kwargs)
]
"""


async def start_balancer(replica_port):
    """Like a Service: each connection goes to the next replica."""
    hosts = itertools.cycle(HOSTS)

    async def pipe(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def connect(reader, writer):
        with suppress(OSError):
            back, forth = await asyncio.open_connection(next(hosts), replica_port)
            await asyncio.gather(pipe(reader, forth), pipe(back, writer))
        writer.close()

    return await asyncio.start_server(connect, "127.0.0.1", 0)


async def test_each_job_keeps_agreeing_with_its_own_trainer(tmp_path, tiny_model, env_url):
    port = free_port()
    balancer = await start_balancer(port)
    pool_url = f"http://127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
    await asyncio.to_thread(share_a_pool, tmp_path, tiny_model, env_url, pool_url, port)
    balancer.close()


def share_a_pool(folder, model, env_url, pool_url, port):
    adapters = folder / "adapters"
    (folder / "sitecustomize.py").write_text(RESOLVER)
    runs = [RunFolder(folder / f"run-{seed}") for seed in (0, 1)]
    stack = ExitStack()

    def replica(host):
        return stack.enter_context(vllm_server(model, adapters, folder / f"{host}.log", port, host))

    def trainer(seed, run):
        training = {"steps": 10_000, "max_staleness": 0, "checkpoint_every": 10_000}
        job = tiny_job(model, seed=seed, training=training, evaluation={"episodes": 0})
        run.write_job(StoredJob(id=new_job_id(), spec=JobSpec.parse(job)))
        command = trainer_command(run.path, 1, env_url, pool_url, adapters)
        command += ["--vllm-replicas-url", f"http://replicas.localhost:{port}"]
        log = run.attempt(1).log
        return stack.enter_context(running("trainer", command, log, {"PYTHONPATH": str(folder)}))

    def steps(run):
        return [event for _, event in run.events() if event.type == "step"]

    def both_advance():
        for run, child in zip(runs, trainers, strict=True):
            goal = len(steps(run)) + 3
            wait_for(lambda: child.check_alive() or len(steps(run)) >= goal)  # noqa: B023

    def adapters_on(host):
        cards = httpx.get(f"http://{host}:{port}/v1/models").json()["data"]
        return {card["id"].rsplit("-", 2)[0] for card in cards if card["parent"]}

    with stack:
        replicas = [replica(host) for host in HOSTS]
        for host, child in zip(HOSTS, replicas, strict=True):
            child.wait_until_healthy(f"http://{host}:{port}/health", 600)
        trainers = [trainer(seed, run) for seed, run in enumerate(runs)]
        both_advance()
        replicas[1].process.kill()
        both_advance()
        for child in trainers:  # or they would take the cores from vLLM's start
            child.process.send_signal(signal.SIGSTOP)
        replica(HOSTS[1]).wait_until_healthy(f"http://{HOSTS[1]}:{port}/health", 600)
        for child in trainers:
            child.process.send_signal(signal.SIGCONT)
        for run in runs:
            wait_for(lambda: run.read_job().id in adapters_on(HOSTS[1]))  # noqa: B023
        both_advance()
        for child in trainers:
            child.process.terminate()
            assert child.process.wait() == 143
        assert not adapters_on(HOSTS[0]) | adapters_on(HOSTS[1])

    assert not list(adapters.iterdir())
    for run in runs:
        assert max(step.logprob_gap for step in steps(run)) < 1e-3
