"""`scrimmage eval`, and jobs of no steps."""

import json
import os
import shutil
import socket
from contextlib import ExitStack

import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.local.eval_targets import find_target
from scrimmage.local.evaluate import Services, compare
from scrimmage_trainer.job.warm_start import demonstrations
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.storage.attempt import Attempt
from tests.support import SCRIMMAGE, tiny_job
from tests.trainer.helpers import events_of, on, run_command
from tests.trainer.in_process import new_run, run_job


def chat_of(*texts):
    roles = ("user", "assistant")
    return json.dumps(
        {"messages": [{"role": roles[n % 2], "content": t} for n, t in enumerate(texts)]}
    )


@pytest.fixture(scope="module")
def taught(tmp_path_factory, tiny_model, env_url, sampler):
    """A job of no steps, whose only teacher is a file in which the guess is always 7."""
    job = tiny_job(
        tiny_model,
        warm_start={"episodes": 0, "epochs": 40},
        training={"steps": 0},
        evaluation={"episodes": 20, "temperature": 0, "script": "bisect"},
    )
    run = new_run(tmp_path_factory.mktemp("taught"), job)
    opening = "Guess my number from 1 to 20 in 10 tries. Reply [number]."
    run.warm_start_file.write_text(chat_of(opening, "[7]", "correct"))
    assert run_job(run, env_url, sampler) == 0
    return run


def test_a_job_of_no_steps_scores_the_script_the_base_and_what_a_file_taught(taught):
    result = taught.read_result()
    wins = {evaluation.stage: evaluation.win_rate for evaluation in result.evaluations}
    assert (wins["script"], wins["base"], len(wins)) == (1, 0, 3)
    assert (result.sample.turns[0].move, wins["final"] >= 1 / 20) == ("[7]", True)
    assert result.gain["final_over_script"].win_rate.ci[1] < 0
    assert not events_of(taught, "step")


@pytest.mark.parametrize(
    ("game", "file", "held_out"),
    [
        ("wordle", False, True),
        ("guess-the-number", False, True),
        ({"id": "wordle", "options": {"secret": "train"}}, False, False),
        ("wordle", True, False),
    ],
)
def test_what_weights_have_seen_follows_them_from_job_to_job(
    tmp_path, tiny_model, env_url, sampler, game, file, held_out
):
    def job(game, episodes):
        brief = {"training": {"steps": 0}, "evaluation": {"episodes": 2}}
        return tiny_job(tiny_model, game=game, warm_start={"episodes": episodes}, **brief)

    run = new_run(tmp_path / "first", job(game, 2))
    if file:
        run.warm_start_file.write_text(chat_of("Guess.", "[crane]"))
    assert run_job(run, env_url, sampler) == 0
    assert run.read_result().evaluations[-1].held_out == (held_out and game == "wordle")
    for name in ("second", "third"):
        earlier, run = run, new_run(tmp_path / name, job("wordle", 0))
        shutil.copytree(earlier.adapter, run.initial_adapter)
        assert run_job(run, env_url, sampler) == 0
        assert run.read_result().evaluations[-1].held_out == held_out


async def test_a_chat_becomes_the_tokens_of_the_game_that_it_records(make_runner, tmp_path):
    sections = {"warm_start": {"episodes": 0}, "sampling": {"prompt": "Be brief."}}
    runner = make_runner(context_length=400, **sections)
    played = await runner.play("train", 3, Script("random", imitated=True))
    run = new_run(tmp_path, runner.spec.model_dump())
    texts = [text for turn in played.turns for text in (turn.observation, turn.move)]
    run.warm_start_file.write_text(f"{chat_of(*texts)}\n{chat_of('z' * 400, '[1]')}")
    attempt = Attempt(run, 1)
    attempt.folder.create()
    (retold,) = await demonstrations(runner, attempt)
    assert (retold.ids, retold.loss_mask) == (played.ids, played.loss_mask)
    assert "leaves out 1" in events_of(run, "warning")[0].message


def test_two_scripts_are_compared_with_no_model(env_url):
    players = ("script:random", "script:perfect")
    flags = ("--game", "tic-tac-toe", "--episodes", "100", "--env-url", env_url, "--json")
    done = run_command([*SCRIMMAGE, "eval", *players, *flags])
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    first, second = (score["evaluation"]["win_rate"] for score in found["scores"])
    assert found["gain"]["win_rate"]["difference"] == pytest.approx(second - first)
    assert found["gain"]["win_rate"]["ci"][0] > 0


@pytest.mark.slow
def test_three_players_meet_and_a_url_is_one_of_them(env_url, sampler, tiny_model):
    players = (f"{sampler.url}/v1#{tiny_model}", "random", "perfect")
    flags = ("--game", "tic-tac-toe", "--episodes", "20", "--env-url", env_url, "--json")
    brief = ("--set", "sampling.max_tokens_per_turn=2")
    done = run_command([*SCRIMMAGE, "eval", *players, *flags, *brief])
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert tuple(score["player"] for score in found["scores"]) == players
    assert tuple(player["player"] for player in found["players"]) == players[::-1]
    assert (len(found["pairings"]), found["gain"]) == (3, None)


@pytest.mark.slow
def test_a_run_scores_as_it_did_in_its_job(taught, env_url):
    """With no sampler given, so that the command starts its own."""
    players = ("script:bisect", f"{taught.path}@0")
    os.environ["SCRIMMAGE_SAMPLER_ENGINE"] = "transformers"
    done = run_command([*SCRIMMAGE, "eval", *players, "--env-url", env_url, "--json"])
    assert done.returncode == 0, done.stderr
    found, result = json.loads(done.stdout), taught.read_result().model_dump(mode="json")
    assert found["scores"][1]["evaluation"] == result["evaluations"][-1]
    assert found["gain"] == result["gain"]["final_over_script"]


@pytest.mark.slow
def test_a_run_taught_by_a_file_is_held_out_on_no_game(taught, env_url, sampler):
    flags = ("--game", "wordle", "--episodes", "2", *on(env_url, sampler), "--json")
    done = run_command([*SCRIMMAGE, "eval", "script:random", taught.adapter, *flags])
    assert done.returncode == 0, done.stderr
    scores = json.loads(done.stdout)["scores"]
    assert [score["evaluation"]["held_out"] for score in scores] == [True, False]


def test_each_kind_of_player_is_told_apart(taught, tiny_model):
    names = (taught.path, taught.adapter, tiny_model, "Qwen/Qwen3-1.7B")
    found = [find_target(str(name), ExitStack()) for name in names]
    assert [(item.model, item.adapter, item.job is not None) for item in found] == [
        (tiny_model, taught.adapter, True),
        (tiny_model, taught.adapter, False),
        (tiny_model, None, False),
        ("Qwen/Qwen3-1.7B", None, False),
    ]


@pytest.mark.parametrize(
    ("players", "game", "advice"),
    [
        (["script:random"], None, "--game"),
        (["./no-such-run"], "wordle", "isn't the folder of a run"),
        (["script:random", "script:perfct"], "tic-tac-toe", "Did you mean 'perfect'"),
        (["random", "perfct"], "tic-tac-toe", "Did you mean 'perfect'"),
        (["one/model", "another/model"], "TicTacToe-v0", "its own base model"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused_at_once(env_url, players, game, advice):
    with pytest.raises(ScrimmageError, match=advice):
        compare(players, None, game, [], Services(env_url), list)


def test_a_round_robin_of_a_game_for_three_is_refused(env_url):
    game = "ThreePlayerTicTacToe-v0"
    with pytest.raises(ScrimmageError, match="needs a game for two"):
        compare(["random", "base"], None, game, [], Services(env_url), list, round_robin=True)


def test_a_url_where_nothing_listens_is_refused_at_once(env_url):
    with socket.socket() as held:  # so that no server of another test can take the port
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        with pytest.raises(ScrimmageError, match="Can't reach"):
            compare([url], None, "wordle", [], Services(env_url), list)
