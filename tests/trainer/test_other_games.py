"""A short job on each kind of game."""

import subprocess
import sys

import pytest

from scrimmage.local_services import local_env
from scrimmage.run_folder import RunFolder
from tests.support import ROOT, tiny_job
from tests.trainer.helpers import WITHOUT_A_WARM_START, events_of, on, run_command, train_command

pytestmark = pytest.mark.slow

COUNTDOWN = {"id": "countdown", "options": {"num_count": 2, "max_number": 20, "difficulty": "easy"}}
LONGER_MOVES = {"sampling": {"max_tokens_per_turn": 24}, "warm_start": {"episodes": 400}}


@pytest.fixture(scope="module")
def env_with_plug_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug-in")
    install = ["install", "--quiet", "--no-deps", "--target", folder, ROOT / "examples/own-game"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        with local_env(folder / "env.log") as server:
            yield server.url


@pytest.mark.parametrize(
    ("game", "sections", "held_out"),
    [
        (COUNTDOWN, LONGER_MOVES, True),
        ("GuessTheNumber-v0", WITHOUT_A_WARM_START, False),
        ("sort-letters", LONGER_MOVES, True),
    ],
    ids=["countdown", "TextArena", "plug-in"],
)
def test_a_short_job_trains(
    tmp_path, tiny_model, env_with_plug_in, sampler, game, sections, held_out
):
    job = tiny_job(tiny_model, game=game, **sections)
    job["rewards"] = {"cut_off": -1}
    done = run_command(train_command(tmp_path, job, *on(env_with_plug_in, sampler)))
    assert done.returncode == 0, done.stderr
    run = RunFolder(tmp_path / "run")
    steps = events_of(run, "step")
    assert [step.grad_norm > 0 for step in steps] == [True] * 3
    assert (steps[0].logprob_gap < 1e-3, steps[-1].totals.failed_episodes) == (True, 0)
    assert run.read_result().evaluations[-1].held_out == held_out
