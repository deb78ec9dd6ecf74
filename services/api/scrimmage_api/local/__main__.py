"""python -m scrimmage_api.local: what `scrimmage up` turns into."""

import argparse
import json
import os
import socket
import time
from contextlib import ExitStack, suppress
from functools import partial

from redis import RedisError

from scrimmage.errors import ScrimmageError
from scrimmage.process.foreground import interrupt_on_signals, sole_use
from scrimmage.process.gpu import NO_VLLM, lacks_vllm
from scrimmage.process.trainer_wrapper import TETHER_VARIABLE
from scrimmage.storage import StoreError, check_storage, locate, work_folder
from scrimmage_api.entry import run
from scrimmage_api.jobs.index import answers, connect
from scrimmage_api.jobs.locks import Busy
from scrimmage_api.jobs.reconciler import Reconciler
from scrimmage_api.jobs.store import Store
from scrimmage_api.launchers.process import ProcessLauncher
from scrimmage_api.local.stack import Stack, plan_stack

MODEL_LOAD_SECONDS = 3600

say = partial(print, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scrimmage_api.local")
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--data-dir", required=True)
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--pool", choices=["shared", "dedicated", "none"], default="shared")
    parser.add_argument("--chat-slots", type=int, default=0)
    parser.add_argument("--allow-code", action="store_true")
    parser.add_argument("--openenv-server", action="append", default=[])
    parser.add_argument("--endpoint", action="append", default=[])
    arguments = parser.parse_args()
    _export_offers(arguments)
    host, port, data_dir = arguments.host, arguments.port, locate(arguments.data_dir).absolute()
    interrupt_on_signals()
    check_storage(data_dir)
    local = work_folder(data_dir)
    tether = local / "up.lock"
    os.environ[TETHER_VARIABLE] = str(tether)

    with suppress(KeyboardInterrupt), sole_use(tether, "up", "--data-dir"), ExitStack() as running:
        stack = plan_stack(
            host, port, data_dir, arguments.model, arguments.pool, arguments.chat_slots
        )
        _require_free(host, port)
        logs = "and logs are" if local == data_dir else f"is in {data_dir}, and its logs are"
        say(f"Starting Scrimmage. Its data {logs} in {local}.")
        if stack.samplers and lacks_vllm():
            say(NO_VLLM)
        if stack.settings.allow_code:
            say("Jobs may bring code. It runs as you, and can reach your files and the network.")
        for program in stack.programs:
            running.callback(program.stop)
        # These two run first, from the bottom up. A second Ctrl-C skips to the kill.
        running.callback(ProcessLauncher(stack.settings).kill_all)
        running.callback(_stop_trainers, stack)
        url = _start(stack, host, port)
        say(f"Scrimmage is ready at {url}. Stop it with Ctrl-C.")
        say(f"Submit a job with: SCRIMMAGE_URL={url} scrimmage submit JOB --follow")
        while True:
            time.sleep(0.2)
            for program in stack.programs:
                program.revive(say)


def _export_offers(arguments: argparse.Namespace) -> None:
    """Each flag takes the place of its variable, and the settings check what it says."""
    if arguments.allow_code:
        os.environ["SCRIMMAGE_ALLOW_CODE"] = "true"
    for variable, texts, (name, *keys) in (
        ("OPENENV_SERVERS", arguments.openenv_server, ("id", "url")),
        ("ENDPOINTS", arguments.endpoint, ("name", "url", "model", "api_key_variable")),
    ):
        entries = [
            {name: first} | dict(zip(keys, rest.split(",", len(keys) - 1), strict=False))
            for first, _, rest in (text.partition("=") for text in texts)
        ]
        if entries:
            os.environ[f"SCRIMMAGE_{variable}"] = json.dumps(entries)


def _start(stack: Stack, host: str, port: int) -> str:
    """The API comes last, so that a service that answers can also train."""
    settings = stack.settings
    for program in (stack.redis, stack.env, *stack.samplers):
        program.start()
    stack.redis.wait_until(partial(answers, connect(settings)))
    stack.env.child.wait_until_healthy(f"{settings.env_url}/readyz")
    served = (offer for offer in settings.models if offer.sampler_url)
    for offer, sampler in zip(served, stack.samplers, strict=True):
        say(f"Loading {offer.id}, and downloading it if this is its first use.")
        sampler.child.wait_until_healthy(f"{offer.sampler_url}/health", MODEL_LOAD_SECONDS)
    for program in (stack.api, stack.worker, stack.beat):
        program.start()
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
    stack.api.child.wait_until_healthy(f"{url}/readyz")
    return url


def _stop_trainers(stack: Stack) -> None:
    """Put running jobs back in the queue, with a checkpoint, for the next start to resume."""
    for program in (stack.beat, stack.worker, stack.api):
        program.stop()
    settings = stack.settings
    store = Store(connect(settings), settings)
    reconciler = Reconciler(settings, store, ProcessLauncher(settings))
    deadline = time.monotonic() + settings.stop_grace_seconds + 10
    with suppress(RedisError, Busy, StoreError):
        for record in store.index.live():
            say(f"Stopping {record.id} at a checkpoint. It will resume when Scrimmage next starts.")
            reconciler.interrupt(record.id, "The service was stopped.")
        while (live := store.index.live()) and time.monotonic() < deadline:
            for record in live:
                reconciler.reconcile(record.id)
            time.sleep(0.2)


def _require_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise ScrimmageError(
            f"Can't listen on {host}:{port}: {os.strerror(error.errno or 0)}. "
            "Pass another --port or --host."
        ) from None


if __name__ == "__main__":
    run(main)
