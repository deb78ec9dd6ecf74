"""Trainers as processes on the worker's machine. They outlive the worker.

All that is known of one is in `.process` in its attempt's working folder. Its
wrapper and the trainer share a lock on that file, so the kernel tells us whether they are alive,
and a process id is trusted only while it can't have been given to anyone else.

A standby is a wrapper whose trainer is doing its imports, or has done them, and has no job yet. It
ends with the worker.
"""

import fcntl
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from scrimmage.process.children import module_command
from scrimmage.process.handover import Handover, Recipient
from scrimmage.process.servers import STANDBY_FLAG, compute_environment
from scrimmage.run_folder import RunFolder
from scrimmage.storage import LocalPath, work_folder
from scrimmage_api.launchers.protocol import AttemptState, Launch
from scrimmage_api.settings import Settings

SERVICE_SECRETS = {"SCRIMMAGE_API_KEY", "SCRIMMAGE_API_KEYS", "SCRIMMAGE_REDIS_URL"}


class Standby(NamedTuple):
    wrapper: Recipient
    gpus: tuple[int, ...]
    """An import may start CUDA, after which a process can't be given others."""


class ProcessLauncher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Taken once, since Celery adds to it later, and a standby must have what any trainer has.
        inherited = {name: os.environ[name] for name in os.environ.keys() - SERVICE_SECRETS}
        self._environment = inherited | compute_environment()
        self._standby: Standby | None = None
        self._keeps_standby = False
        self._lock = threading.Lock()

    def keep_standby(self) -> None:
        """From now on. The next is started when a trainer ends, so that it slows no job's start."""
        self._keeps_standby = True
        self._prepare_standby(gpus=(0,) if self._settings.gpus else ())

    def launch(self, launch: Launch) -> None:
        log = work_folder(RunFolder(launch.run_dir).attempt(launch.attempt).log)
        log.parent.mkdir(parents=True, exist_ok=True)
        with self._process_file(launch.job_id, launch.attempt).open("ab", buffering=0) as file:
            if not _try_lock(file, fcntl.LOCK_EX) or os.fstat(file.fileno()).st_size:
                return
            file.write(b"launched\n")
            with log.open("ab") as output:
                job = Handover(launch.command(), output.fileno(), file.fileno())
                # An evaluation job needs little of what a standby has imported.
                wrapper = self._take_standby(launch.gpus) if launch.model else None
                if wrapper is None or not wrapper.send(job):
                    wrapper = self._start_wrapper(launch.gpus, output=output.fileno())
                    wrapper.send(job)
            file.write(f"group {wrapper.process.pid}\n".encode())
        threading.Thread(target=self._await_end, args=(wrapper, launch), daemon=True).start()

    def _start_wrapper(
        self, gpus: tuple[int, ...], *standby: str, output: int | None = None
    ) -> Recipient:
        # Admission numbers the GPUs that the worker may use, which needn't be the machine's first.
        visible = self._environment.get("CUDA_VISIBLE_DEVICES")
        devices = [visible.split(",")[gpu] if visible else str(gpu) for gpu in gpus]
        environment = self._environment | {"CUDA_VISIBLE_DEVICES": ",".join(devices)}
        grace = self._settings.stop_grace_seconds
        command = module_command("scrimmage.process.trainer_wrapper", grace, *standby)
        return Recipient.start(command, environment, output, new_session=True)

    def _await_end(self, wrapper: Recipient, launch: Launch) -> None:
        wrapper.process.wait()
        if self._keeps_standby and launch.model:
            self._prepare_standby(launch.gpus)

    def _prepare_standby(self, gpus: tuple[int, ...]) -> None:
        """For these GPUs, as the next job is likely to get those that have just become free."""
        with self._lock:
            if standby := self._standby:
                if standby.gpus == gpus and standby.wrapper.process.poll() is None:
                    return
                self._standby = None
                standby.wrapper.channel.close()
                threading.Thread(target=standby.wrapper.process.wait, daemon=True).start()
            command = module_command("scrimmage_trainer", STANDBY_FLAG)
            self._standby = Standby(self._start_wrapper(gpus, *command), gpus)

    def _take_standby(self, gpus: tuple[int, ...]) -> Recipient | None:
        with self._lock:
            if (standby := self._standby) is None or standby.gpus != gpus:
                return None
            self._standby = None
            return standby.wrapper

    def inspect(self, job_id: str, attempt: int) -> AttemptState:
        alive, notes = _read(self._process_file(job_id, attempt))
        if alive:
            return AttemptState("running")
        if "launched" not in notes:
            return AttemptState("absent")
        code = notes.get("exit")
        killed = not code or int(code) == -signal.SIGKILL
        return AttemptState("ended", _describe_exit(code), killed=killed)

    def stop(self, job_id: str, attempt: int) -> None:
        file = self._process_file(job_id, attempt)
        alive, notes = _read(file)
        if not alive:
            file.unlink(missing_ok=True)
            return
        if "stopping" not in notes:
            file.append(f"stopping {time.monotonic()}\n".encode())
        elif time.monotonic() > float(notes["stopping"]) + self._settings.stop_grace_seconds + 1:
            _kill_group(notes)  # the wrapper would have done so, unless it is frozen too
        if wrapper := notes.get("pid"):
            _tell_to_stop(int(wrapper))

    def kill_all(self) -> None:
        """End every trainer of this data folder at once, with no time for a checkpoint."""
        for file in work_folder(self._settings.jobs_dir).glob("job-*/attempts/*/.process"):
            alive, notes = _read(file)
            if alive:
                _kill_group(notes)

    def _process_file(self, job_id: str, attempt: int) -> LocalPath:
        return RunFolder(self._settings.jobs_dir / job_id).attempt(attempt).workdir / ".process"


def _tell_to_stop(wrapper: int) -> None:
    try:
        os.kill(wrapper, signal.SIGTERM)
    except ProcessLookupError:  # killed, so it can't hold the trainer to the grace period
        with suppress(ProcessLookupError):
            os.killpg(wrapper, signal.SIGKILL)


def _kill_group(notes: dict[str, str]) -> None:
    if group := notes.get("group") or notes.get("pid"):
        with suppress(ProcessLookupError):
            os.killpg(int(group), signal.SIGKILL)


def _read(process_file: Path) -> tuple[bool, dict[str, str]]:
    """Whether the attempt is alive, and the wrapper's notes."""
    try:
        with process_file.open("rb") as file:
            alive = not _try_lock(file, fcntl.LOCK_SH)
            lines = file.read().decode().splitlines()
    except FileNotFoundError:
        return False, {}
    return alive, dict(line.partition(" ")[::2] for line in lines)


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _describe_exit(code: str | None) -> str:
    if not code:
        return "The trainer was killed, as happens when memory runs out, or its machine restarted."
    if int(code) == 128 + signal.SIGTERM:
        return "The trainer was told to stop."
    if int(code) == -signal.SIGKILL:
        return "The trainer was killed (SIGKILL), as happens when the machine runs out of memory."
    if int(code) < 0:
        return f"The trainer was ended by signal {-int(code)} ({signal.strsignal(-int(code))})."
    return f"The trainer exited with status {code}."
