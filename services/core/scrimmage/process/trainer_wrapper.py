"""Stands between the process launcher and one trainer: `trainer_wrapper GRACE [STANDBY...]`.

The worker may be gone when a trainer exits or overstays its grace period, so this small program
notes the exit status, and leaves nothing of its process group behind. The job is handed over on
standard input, and goes on to the STANDBY command, which has been started meanwhile. It imports no
library, so that it starts at once.
"""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from scrimmage.process.handover import Handover, Recipient, receive

TETHER_VARIABLE = "SCRIMMAGE_TETHER_FILE"
"""Names a file that `scrimmage up` keeps locked. Trainers stop when it lets go, or is killed."""


def main() -> None:
    grace, standby_command = float(sys.argv[1]), sys.argv[2:]
    os.environ["SCRIMMAGE_PARENT_PID"] = str(os.getpid())
    try:
        standby = None
        if standby_command:
            with TemporaryFile() as output:
                standby = Recipient.start(standby_command, os.environ, output.fileno())
        if job := receive():
            _run(job, standby, grace)
    except Exception:
        traceback.print_exc()
    finally:
        os.killpg(0, signal.SIGKILL)


def _run(job: Handover, standby: Recipient | None, grace: float) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    os.write(job.notes, f"pid {os.getpid()}\n".encode())
    if tether := os.environ.get(TETHER_VARIABLE):
        threading.Thread(target=_stop_with_service, args=(Path(tether), stop), daemon=True).start()
    if standby and standby.send(job):
        trainer = standby.process
    else:
        trainer = subprocess.Popen(job.command, pass_fds=[job.notes])
    threading.Thread(target=_stop_when_told, args=(trainer, stop, grace), daemon=True).start()
    os.write(job.notes, f"exit {trainer.wait()}\n".encode())


def _stop_with_service(tether: Path, stop: threading.Event) -> None:
    with suppress(FileNotFoundError), tether.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    stop.set()


def _stop_when_told(trainer: subprocess.Popen[bytes], stop: threading.Event, grace: float) -> None:
    stop.wait()
    trainer.terminate()
    threading.Timer(grace, trainer.kill).start()


if __name__ == "__main__":
    main()
