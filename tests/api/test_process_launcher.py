import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil
import pytest

from scrimmage.run_folder import RunFolder
from scrimmage_api.launchers import Launch
from scrimmage_api.launchers.process import ProcessLauncher
from scrimmage_api.settings import ModelOffer, Settings
from tests.api.local_service import is_gone
from tests.support import wait_for

JOB = "job-0123456789ab"


@dataclass(frozen=True, kw_only=True)
class Script(Launch):
    script: str

    def command(self, python=None):
        return ["sh", "-c", self.script]


class Place:
    def __init__(self, folder):
        self.settings = Settings(data_dir=folder, stop_grace_seconds=0.3)
        self.run = RunFolder(self.settings.jobs_dir / JOB)
        self.run.attempt(1).create()

    @property
    def launcher(self):
        """A new one each time, as after a worker's restart."""
        return ProcessLauncher(self.settings)

    def launch(self, script, gpus=()):
        offer = ModelOffer(id="m", sampler_url="http://127.0.0.1")
        folder = self.run.path
        self.launcher.launch(Script(JOB, 1, "ada", gpus, folder, folder, "", offer, script=script))

    def state(self):
        return self.launcher.inspect(JOB, 1)

    def output(self):
        return self.run.attempt(1).log.read_text().split()

    def stop(self):
        wait_for(lambda: self.launcher.stop(JOB, 1) or self.state().phase == "absent")


@pytest.fixture
def place(tmp_path):
    place = Place(tmp_path)
    yield place
    place.stop()


def test_launching_again_at_any_time_starts_one_process(place):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(place.launch, ["echo once"] * 4))
    wait_for(lambda: place.state().phase == "ended")
    place.launch("echo twice")
    assert (place.state().phase, place.output()) == ("ended", ["once"])


@pytest.mark.parametrize(
    ("script", "words"),
    [("exit 3", "status 3"), ("exit 143", "told to stop"), ("kill -KILL $$", "out of memory")],
)
def test_how_a_trainer_ended_is_known_afterwards(place, script, words):
    assert place.state().phase == "absent"
    place.launch(script)
    wait_for(lambda: place.state().phase == "ended")
    assert words in place.state().reason
    assert place.state().killed == ("KILL" in script)


def test_stopping_asks_first_and_then_kills_the_whole_tree(place):
    place.launch("trap 'echo asked' TERM; sleep 600 & echo $$ $!; while :; do wait; done")
    processes = [psutil.Process(int(pid)) for pid in wait_for(place.output)]
    place.stop()
    assert place.output()[2:] == ["asked"]
    wait_for(lambda: all(map(is_gone, processes)))


def test_a_trainer_whose_wrapper_was_killed_counts_as_running_until_it_is_stopped(place):
    place.launch("echo $PPID $$; exec sleep 600")
    wrapper, trainer = (psutil.Process(int(pid)) for pid in wait_for(place.output))
    os.kill(wrapper.pid, signal.SIGKILL)
    wait_for(lambda: is_gone(wrapper))
    assert place.state().phase == "running"
    place.stop()
    wait_for(lambda: is_gone(trainer))


def test_killing_all_waits_for_no_grace_period(place):
    place.settings = Settings(data_dir=place.settings.data_dir, stop_grace_seconds=3600)
    place.launch("trap '' TERM; echo $$; exec sleep 3600")
    trainer = psutil.Process(int(wait_for(place.output)[0]))
    place.launcher.kill_all()
    wait_for(lambda: is_gone(trainer))


def test_a_trainer_gets_its_gpu_and_the_samplers_key_but_no_other_secret(place, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setenv("SCRIMMAGE_SAMPLER_API_KEY", "for-the-sampler")
    monkeypatch.setenv("SCRIMMAGE_API_KEY", "for-the-api-and-nobody-else")
    place.launch("echo $CUDA_VISIBLE_DEVICES $SCRIMMAGE_SAMPLER_API_KEY $SCRIMMAGE_API_KEY", (1,))
    assert wait_for(place.output) == ["6", "for-the-sampler"]


def test_a_trainer_frozen_with_its_wrapper_is_killed_after_the_grace(place):
    place.launch("echo $$; exec sleep 600")
    trainer = psutil.Process(int(wait_for(place.output)[0]))
    wrapper = trainer.parent()
    os.killpg(wrapper.pid, signal.SIGSTOP)
    place.stop()
    assert is_gone(trainer) and is_gone(wrapper)
