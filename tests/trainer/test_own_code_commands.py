"""`new`, `validate`, `train`, `play` and `eval` on a user's own files, as users run them."""

import json
import os
import shutil
import subprocess

import pytest

from scrimmage.local.new import new_dataset, new_game
from scrimmage.run_folder import RunFolder
from scrimmage.runs.inputs import describe
from scrimmage.spec.file import read_job_file
from tests.support import ROOT, SCRIMMAGE
from tests.trainer.helpers import events_of

# It needs what a user's shell has: a variable, and a file in the working folder.
GRADER = """\
import os, pathlib

def grade(sample, item):
    top = int(os.environ["MY_TOP"]) + int(pathlib.Path("bonus.txt").read_text())
    return sum(sample["output_text"].encode()) % top / top
"""


def scrimmage(folder, *arguments, typed=""):
    return subprocess.run(
        [*SCRIMMAGE, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"MY_TOP": "90"},
        input=typed,
        capture_output=True,
        text=True,
    )


def output(folder, *arguments, typed=""):
    done = scrimmage(folder, *arguments, typed=typed)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on(sampler):
    return ["--vllm-server-url", sampler.url, "--adapters-dir", sampler.adapters_dir]


def test_a_new_game_is_played_as_it_now_stands(tmp_path):
    assert "scrimmage play my-game/my_game.py" in output(tmp_path, "new", "game", "my-game")
    file = tmp_path / "my-game/my_game.py"
    file.write_text(file.read_text().replace('Reply("Right."', 'Reply(print("aside") or "Yes!"'))
    done = scrimmage(tmp_path, "play", "my-game/my_game.py", "--script", "expert")
    assert "Yes!\nResult: win" in done.stdout, done.stderr
    assert done.stderr == "aside\n"


@pytest.mark.slow
def test_validate_checks_the_job_against_its_own_game(tmp_path):
    job = ROOT / "examples/own-game/job.yaml"
    done = scrimmage(tmp_path, "validate", job, "--set", "rewards.in_plaice=1")
    assert "Did you mean 'in_place'?" in done.stderr


@pytest.mark.slow
def test_a_run_of_own_files_is_played_and_scored_from_its_copies(tmp_path, tiny_model, sampler):
    game_job, game = new_game(tmp_path / "task/largest")
    data_job, data = new_dataset(tmp_path / "task")
    (reward := tmp_path / "task/reward.py").write_text(GRADER)
    (tmp_path / "bonus.txt").write_text("7")
    job = read_job_file(
        data_job, [f"model={tiny_model}", "training.steps=1", "training.lora.rank=8"]
    )
    job["game"] = ["dataset", read_job_file(game_job, [])["game"] | {"file": "largest/largest.py"}]
    job["grader"] = {"type": "python", "file": "reward.py"}
    job["evaluation"]["episodes"] = 4
    data_job.write_text(json.dumps(job))

    output(tmp_path, "train", "task/job.yaml", "--output-dir", "run", *on(sampler))
    run = RunFolder(tmp_path / "run")
    files = {"dataset.file": data, "game.mixture.1.file": game, "grader.file": reward}
    assert run.read_result().inputs == {field: describe(file) for field, file in files.items()}
    assert events_of(run, "step")[-1].totals.unscored_episodes == 0

    shutil.rmtree(tmp_path / "task")
    assert "Which is the largest" in output(tmp_path, "play", "largest", "--job", "run")
    scored = json.loads(
        output(
            tmp_path, "eval", "run", "script:answer", "--game", "dataset", "--json", *on(sampler)
        )
    )
    assert all(score["evaluation"]["mean_score"] > 0 for score in scored["scores"])


@pytest.mark.slow
def test_a_game_that_breaks_after_its_check_fails_the_job_with_its_line(
    tmp_path, tiny_model, sampler
):
    job, file = new_game(tmp_path / "task")
    start = "        rng = Random(seed)\n"
    file.write_text(
        file.read_text().replace(start, f"{start}        assert not 99 < seed < 2**62\n")
    )
    fields = [f"model={tiny_model}", "seed=1", "evaluation.episodes=0", "warm_start.episodes=0"]
    overrides = [word for field in fields for word in ("--set", field)]
    done = scrimmage(tmp_path, "train", job, "--output-dir", "run", *overrides, *on(sampler))
    assert done.returncode == 1
    assert 'task.py", line 30, in start\n    assert not 99 < seed' in done.stderr
