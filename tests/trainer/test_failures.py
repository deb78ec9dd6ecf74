"""A job that fails shows why, once, and names the setting to change."""

import asyncio
import gc
import logging
import sys

import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.local.train import _watch
from scrimmage.process.children import running
from scrimmage.schema.events import Warned
from scrimmage_trainer.errors import GameError, OutageError
from scrimmage_trainer.job.exit_status import FAILED, WORTH_RETRYING, report_error
from scrimmage_trainer.rollout.groups import GroupQueue
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.storage.attempt import Attempt
from tests.support import tiny_job
from tests.trainer.helpers import events_of
from tests.trainer.in_process import new_run, run_job, transcripts_of

LOST = "Rollout worker 1 exited with status -9."


def test_a_job_that_fails_on_ties_keeps_the_games_that_tied(tmp_path, tiny_model, env_url, sampler):
    job = tiny_job(
        tiny_model,
        game="wordle",
        warm_start={"episodes": 0},
        training={"max_tied_groups": 6, "num_generations": 2, "groups_per_step": 1},
        sampling={"max_tokens_per_turn": 2},
        evaluation={"episodes": 0},
    )
    run = new_run(tmp_path, job)
    assert run_job(run, env_url, sampler) == FAILED
    assert "6 groups in a row" in events_of(run, "finished")[0].error
    kept = transcripts_of(run, "rollout")
    assert [game.seed for game in kept] == [2, 2, 3, 3, 4, 4, 5, 5]
    assert {(game.step, game.tied, game.advantage) for game in kept} == {(1, True, 0)}
    assert len({game.reward for game in kept}) == 1


@pytest.mark.parametrize("setting", ["prompt", "system_prompt"])
async def test_a_prompt_that_outgrows_the_context_is_named(make_runner, setting):
    sampling = {setting: "word " * 100}
    with pytest.raises(ScrimmageError, match=f"holds 64. Shorten sampling.{setting}, or"):
        make_runner(context_length=64, sampling=sampling)

    # It fits, but not with the game's opening.
    alone = len(make_runner(sampling=sampling).chat.opening(""))
    runner = make_runner(context_length=alone + 1, sampling=sampling)
    teacher = Script(runner.game("guess-the-number").default_script, imitated=True)
    for player in (runner.model_policy("unused", 1, 0), teacher):
        error = await runner.play("train", 0, player)
        assert isinstance(error, GameError)
        assert f"Shorten sampling.{setting}, or the game's opening" in str(error)


def test_an_interruption_is_logged_once(tmp_path, caplog):
    attempt = Attempt(new_run(tmp_path, {"game": "wordle"}), 1)
    attempt.take_over()
    assert report_error(attempt, OutageError(LOST)) == WORTH_RETRYING
    attempt.close()
    assert caplog.text.count(LOST) == 1


async def test_the_groups_that_an_outage_takes_down_log_nothing(make_runner, caplog):
    async def lost(_):
        raise OutageError(LOST)

    gc.collect()  # what earlier tests left may log too
    caplog.clear()
    queue = GroupQueue(make_runner(), 0, 0, 0, print, play=lost)
    await queue.use("adapter", 0)
    with pytest.raises(OutageError):
        await queue.next_step()
    del queue
    await asyncio.sleep(0)
    gc.collect()
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


@pytest.mark.parametrize(
    ("events", "code", "words"),
    [
        ([Warned(code="interrupted", message=LOST)], "exit(75)", LOST),
        ([], "import os; os.kill(os.getpid(), 9)", "lower training.token_budget"),
    ],
)
def test_train_tells_of_a_lost_trainer_only_in_its_error(tmp_path, events, code, words):
    run = new_run(tmp_path, {"game": "wordle"})
    for event in events:
        run.attempt(1).append(event)
    with (
        running("trainer", [sys.executable, "-c", code], None) as trainer,
        pytest.raises(ScrimmageError, match=words),
    ):
        next(_watch(run.attempt(1), trainer, [], run.read_job().spec))
