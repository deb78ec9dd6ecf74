"""A real `scrimmage up`, and a view of the processes that belong to it."""

import json
import os
import signal
import time
import uuid
from contextlib import contextmanager, suppress

import psutil

from scrimmage.client import Client
from scrimmage.process.children import free_port, running
from scrimmage.run_folder import RunFolder
from scrimmage.storage import locate, work_folder
from tests.support import SCRIMMAGE, require_tool, wait_for

MARK = "SCRIMMAGE_TEST_STACK"
MODULES = {
    "scrimmage_api": "api",
    "scrimmage_api.worker": "worker",
    "scrimmage_api.beat": "beat",
    "scrimmage.process.trainer_wrapper": "wrapper",
    "scrimmage_env": "env",
    "scrimmage_vllm": "sampler",
    "scrimmage_trainer": "trainer",
}


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def argument(process, flag):
    command = process.cmdline()
    return command[command.index(flag) + 1]


class LocalService:
    def __init__(self, child, url, data_dir, mark):
        self.child, self.url, self.data_dir, self._mark = child, url, locate(data_dir, 600), mark
        self.local_dir = work_folder(self.data_dir)
        self.client = Client(url, patience=120)
        self._known, self._others = set(), set()

    def run(self, job_id):
        return RunFolder(self.data_dir / "jobs" / job_id)

    def adapters(self):
        return sorted({name.partition("/")[0] for name in (self.data_dir / "adapters").files()})

    def processes(self, role=None):
        """Those that this service started, orphans included: they carry its mark."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError, IndexError, ValueError):
                if process not in self._known and process not in self._others:
                    if self._is_ours(process):
                        self._known.add(process)
                    elif time.time() - process.create_time() > 30:  # so it has done its exec
                        self._others.add(process)
                if process in self._known and not is_gone(process):
                    found += [process] if role is None or _role(process) == role else []
        return found

    def _is_ours(self, process):
        # Redis overwrites its environment with its title, so it is known by its folder.
        if process.name() == "redis-server":
            return process.cwd() == str((self.local_dir / "redis").resolve())
        return process.environ().get(MARK) == self._mark

    def one(self, role):
        return wait_for(lambda: self.processes(role))[0]

    def setting(self, name):
        return self.one("worker").environ()[f"SCRIMMAGE_{name}"]

    def wait_until(self, job_id, condition):
        def check():
            job = self.client.show(job_id)
            assert condition(job) or not job.done, f"{job.status}: {job.error}"
            return condition(job) and job

        return wait_for(check)

    def stop(self, number=signal.SIGINT):
        self.child.process.send_signal(number)
        return self.child.process.wait(timeout=300)


def _role(process):
    """Helpers that a program starts or forks have no role: they lead no session of their own."""
    role = "redis" if process.name() == "redis-server" else MODULES.get(argument(process, "-m"))
    leader = process.ppid() if role == "trainer" else process.pid
    return role if os.getsid(process.pid) == leader else None


@contextmanager
def local_service(model, data_dir, *flags, variables=None, **settings):
    """`variables` go into its environment as they are."""
    require_tool("redis-server")
    port, mark = free_port(), uuid.uuid4().hex
    settings = {"retry_backoff_seconds": 0.1, "gpus": 0, "standby_trainer": False} | settings
    environment = {
        f"SCRIMMAGE_{name.upper()}": json.dumps(value) for name, value in settings.items()
    }
    environment |= {MARK: mark, "SCRIMMAGE_SAMPLER_ENGINE": "transformers"} | (variables or {})
    command = [*SCRIMMAGE, "up", "--model", model, "--port", str(port), "--data-dir", str(data_dir)]
    log = work_folder(locate(data_dir)).with_suffix(".log")
    with running("service", [*command, *flags], log, environment) as child:
        service = LocalService(child, f"http://127.0.0.1:{port}", data_dir, mark)
        try:
            child.wait_until_healthy(f"{service.url}/readyz", timeout=300)
            yield service
        finally:
            if child.process.poll() is None:
                service.stop()
