"""Whole jobs that keep weights, start from them, play against them, and go on from each other."""

import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer

from scrimmage.local.find_run import local_weights
from scrimmage.local.sources import bring_named, read_job
from scrimmage.remote.adapters import ADAPTER_WEIGHTS, slots_needed
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.runs.weights import available, resolve
from scrimmage_trainer.commands.merge import merge
from scrimmage_trainer.learner.step import Stepper
from tests.support import tiny_job
from tests.trainer.helpers import events_of, on, run_command, train_command
from tests.trainer.in_process import run_job, transcripts_of

pytestmark = pytest.mark.slow

WARM_EPISODES = 96


@pytest.fixture(scope="module")
def start(tmp_path_factory, env_url, sampler):
    def start(job, status=0, on_event=lambda *_: None):
        run, spec = RunFolder(tmp_path_factory.mktemp("run")), read_job(job)
        run.write_job(StoredJob(id=new_job_id(), spec=spec))
        bring_named(spec, run)
        assert run_job(run, env_url, sampler, on_event) == status, events_of(run, "finished")
        return run

    return start


@pytest.fixture(scope="module")
def runs(start, tiny_model):
    """Each part of a checkpoint matters here: there is a pool, a KL term and a warm-up."""
    game = {"game": "tic-tac-toe", "evaluation": {"episodes": 0}}
    taught = start(
        tiny_job(tiny_model, warm_start={"episodes": WARM_EPISODES}, training={"steps": 0}, **game)
    )

    def job(**training):
        settings = {"max_staleness": 0, "groups_per_step": 1, "checkpoint_every": 100}
        settings |= {"loss": {"kl": 0.5}, "learning_rate": 1e-3, "warmup_steps": 5}
        return tiny_job(
            tiny_model,
            game="tic-tac-toe",
            init_from=str(taught.path),
            opponent={"name": "pool", "pool_size": 2, "pool_every": 2},
            warm_start={"episodes": 0},
            training=settings | training,
            evaluation={"episodes": 4, "base": False},
        )

    whole, half = start(job(steps=6, keep_every=3)), start(job(steps=3))
    return SimpleNamespace(taught=taught, job=job, whole=whole, half=half)


def weights(run, at):
    tensors = load_file(resolve(run, at).path / ADAPTER_WEIGHTS)
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


def assert_ends_as_one_job(run, whole):
    """The sampler's batches differ from run to run, and so does its rounding."""
    moved = (weights(whole, 6) - weights(whole, 3)).norm()
    gap = (weights(run, "last") - weights(whole, 6)).norm()
    print(f"The last three steps moved the weights by {moved:.2g}, and the gap is {gap:.2g}.")
    assert gap < moved / 100


def played(run):
    return {game.step: (game.seed, game.opponent) for game in transcripts_of(run, "rollout")}


def scored(run):
    return [(each.stage, each.step) for each in run.read_result().evaluations]


def test_three_steps_and_three_more_are_six(runs, tmp_path, env_url, sampler):
    source = shutil.copytree(runs.half.path, tmp_path / "source")
    job = {"resume_from": str(source), "training": {"steps": 6}}
    command = train_command(tmp_path, job, *on(env_url, sampler))
    done = run_command(command)
    assert done.returncode == 0, done.stderr

    run = RunFolder(tmp_path / "run")
    assert_ends_as_one_job(run, runs.whole)
    assert played(runs.half) | played(run) == played(runs.whole)
    assert [step.step for step in events_of(run, "step")] == [4, 5, 6]
    assert scored(run) == scored(runs.whole)
    assert [event.evaluation for event in events_of(run, "evaluation")] == (
        run.read_result().evaluations
    )
    assert run.read_result().best_step == runs.whole.read_result().best_step
    assert (runs.whole.read_result().start_step, run.read_result().start_step) == (0, 3)
    assert not run.initial_checkpoint.exists()

    shutil.rmtree(source)
    assert (run_command(command).returncode, len(run.attempts())) == (0, 1)


def test_a_job_that_ran_out_of_memory_goes_on_with_a_lower_token_budget(runs, start, monkeypatch):
    backward, steps = Stepper._backward, []

    def short_of_memory(stepper, *arguments):
        """After the backward pass, so that a gradient is left behind."""
        sums = backward(stepper, *arguments)
        if len(steps) == 3 and stepper.token_budget > 256:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return sums

    def count(_, event):
        if event.type == "step":
            steps.append(event.step)

    monkeypatch.setattr(Stepper, "_backward", short_of_memory)
    failed = start(runs.job(steps=6), status=1, on_event=count)
    assert "resume_from" in events_of(failed, "finished")[0].error
    assert [each.step for each in available(failed)] == [3]

    run = start({"resume_from": str(failed.path), "training": {"token_budget": 256}})
    assert_ends_as_one_job(run, runs.whole)


def test_scores_that_do_not_compare_are_not_carried(runs, start):
    changes = {"rewards": {"draw": 0.5}, "seed": 7, "opponent": {"pool_every": 50, "pool_size": 1}}
    run = start({"resume_from": str(runs.half.path), "training": {"steps": 4}, **changes})
    best = run.read_result().best_step
    assert scored(run) == [("train", 3), ("train", 4), ("final", best)]
    assert "scores_reset" in [warning.code for warning in events_of(run, "warning")]
    assert SeenPuzzles.read(run.adapter).next_seeds.keys() == {0, 7}


def test_kept_weights_are_whole_and_export_as_delivered_ones_do(runs, tiny_model, tmp_path):
    found = available(runs.whole)
    assert {0, 3, 6} <= {each.step for each in found if each.kept}
    assert {tuple(each.path.files()) for each in found} == {tuple(runs.whole.adapter.files())}
    assert weights(runs.whole, 0).equal(weights(runs.taught, None))
    with local_weights(f"{runs.whole.path}@3") as named:
        assert AutoTokenizer.from_pretrained(named.folder).chat_template
        assert SeenPuzzles.read(named.folder) == SeenPuzzles.read(runs.half.adapter)
        assert merge(named.run, tiny_model, tmp_path, "float32").largest_gap < 1e-3


def test_a_chain_replays_no_puzzle_and_plays_its_ancestors(runs, start, sampler):
    first, second = (f"{runs.whole.path}@{step}" for step in (0, 3))
    job = runs.job(steps=2) | {"init_from": f"{runs.whole.path}@last", "opponent": first}
    job["evaluation"]["opponent"] = second
    job["warm_start"] |= {"episodes": 4, "learning_rate": 1e-5}
    held = []

    def look(attempt, event):
        if event.type == "step":
            held.append(len(list(sampler.adapters_dir.glob(f"{attempt.run.read_job().id}-*v-1??"))))

    run = start(job, on_event=look)
    earlier, later = ([seed for seed, _ in played(each).values()] for each in (runs.whole, run))
    assert min(earlier) >= WARM_EPISODES
    assert min(later) > max(earlier) + 4

    assert {opponent for _, opponent in played(run).values()} == {first}
    assert {each.opponent for each in run.read_result().evaluations} == {second}
    assert held == [2, 2]
    assert slots_needed(run.read_job().spec) == slots_needed(read_job(runs.job()))
    assert not list(sampler.adapters_dir.glob(f"{run.read_job().id}-*"))
