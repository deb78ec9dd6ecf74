"""The trainer that is started before its job. test_up.py trains with one."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import psutil
import pytest

from scrimmage.process.children import module_command, running
from scrimmage.process.servers import STANDBY_FLAG
from scrimmage_api.launchers import Launch
from scrimmage_api.launchers.process import ProcessLauncher
from scrimmage_api.settings import ModelOffer
from tests.api.local_service import is_gone
from tests.api.test_process_launcher import JOB, Place
from tests.support import wait_for

WORKER = """
import time
from scrimmage_api.launchers.process import ProcessLauncher
from scrimmage_api.settings import Settings

launcher = ProcessLauncher(Settings())
launcher.keep_standby()
time.sleep(600)
"""


@dataclass(frozen=True)
class Incomplete(Launch):
    def command(self, python=None):
        return module_command("scrimmage_trainer", "--attempt", "the job's own")


class PlaceWithStandby(Place):
    launcher = None

    def __init__(self, folder):
        super().__init__(folder)
        self.launcher = ProcessLauncher(self.settings)
        self.launcher.keep_standby()


def standby_of(worker):
    """Its wrapper and its trainer, once both are there."""

    def find():
        with suppress(psutil.NoSuchProcess):
            for child in worker.children(recursive=True):
                with suppress(psutil.ZombieProcess):
                    if child.cmdline() == module_command("scrimmage_trainer", STANDBY_FLAG):
                        return child.parent(), child
        return None

    return wait_for(find)


@pytest.fixture
def place(tmp_path):
    # Python then prints each import, which stands for a library's warnings.
    os.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    place = PlaceWithStandby(tmp_path)
    yield place
    place.launcher._keeps_standby = False
    place.stop()
    with place.launcher._lock:
        if standby := place.launcher._standby:
            standby.wrapper.channel.close()
            standby.wrapper.process.wait()


def test_a_standby_has_the_jobs_arguments_log_and_status_and_is_then_replaced(place):
    wrapper, trainer = standby_of(psutil.Process())
    folder, offer = place.run.path, ModelOffer(id="m", sampler_url="http://127.0.0.1")
    place.launcher.launch(Incomplete(JOB, 1, "ada", (), folder, folder, "", offer))
    assert place.state().phase == "running"
    wait_for(lambda: is_gone(wrapper) and is_gone(trainer))
    assert place.state().reason == "The trainer exited with status 2."
    log = place.run.attempt(1).log.read_text()
    assert log.index(" transformers") < log.index("the job's own")
    assert standby_of(psutil.Process())[1] != trainer


def test_a_job_with_other_gpus_leaves_the_standby_and_the_next_is_for_those(place):
    _, trainer = standby_of(psutil.Process())
    assert trainer.environ()["CUDA_VISIBLE_DEVICES"] == ""
    place.launch("echo gpus=$CUDA_VISIBLE_DEVICES", gpus=(1,))
    wait_for(lambda: is_gone(trainer))
    assert "gpus=1" in place.output()
    assert standby_of(psutil.Process())[1].environ()["CUDA_VISIBLE_DEVICES"] == "1"


@pytest.mark.parametrize("killed", [1, 2], ids=["its trainer", "its wrapper too"])
def test_a_job_starts_although_the_standby_was_killed(place, killed):
    for process in standby_of(psutil.Process())[::-1][:killed]:
        process.kill()
        wait_for(partial(has_closed_its_files, process))
    place.launch("exit 3")
    wait_for(lambda: place.state().phase == "ended")
    assert "status 3" in place.state().reason


def has_closed_its_files(process):
    """A killed process shows as a zombie before the last of its threads has let go of them."""
    with suppress(psutil.NoSuchProcess):
        return is_gone(process) and process.num_threads() == 1
    return True


def test_a_standby_ends_with_its_worker(tmp_path):
    with running("worker", [sys.executable, "-c", WORKER], tmp_path / "log") as worker:
        standby = standby_of(psutil.Process(worker.process.pid))
        worker.process.kill()
        wait_for(lambda: all(map(is_gone, standby)))
