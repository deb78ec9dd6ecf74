"""Evaluation jobs, on the real env and sampler."""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from rich.console import Console

from scrimmage.cli.leaderboard import leaderboard
from scrimmage.local.sources import bring_named
from scrimmage.process.servers import local_sampler
from scrimmage.remote.adapters import BASE_VERSION
from scrimmage.run_folder import RunFolder, StoredJob
from scrimmage.runs.weights import WeightsStep
from scrimmage.spec import JobSpec
from scrimmage_trainer.job.exit_status import FAILED, STOPPED, WORTH_RETRYING
from tests.api.harness import serving
from tests.support import tiny_job
from tests.tiny_model import write_tiny_model
from tests.trainer.helpers import events_of
from tests.trainer.in_process import new_run, run_job, transcripts_of

KEY = "sk-0123456789-never-shown"
PROMPT = "Mark a cell."


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_model, env_url, sampler):
    """It has learned to write a move, in at most six tokens and after a prompt of its own."""
    job = tiny_job(
        tiny_model,
        game="tic-tac-toe",
        warm_start={"episodes": 64},
        training={"steps": 2, "keep_every": 1, "groups_per_step": 1},
        sampling={"prompt": PROMPT},
        evaluation={"episodes": 8, "base": False},
    )
    run = new_run(tmp_path_factory.mktemp("trained"), job)
    assert run_job(run, env_url, sampler) == 0
    return run


@pytest.fixture
def eval_run(tmp_path, tiny_model):
    def make(*players, game="tic-tac-toe", folder=tmp_path / "eval", sampling=(), **evaluation):
        job = {"kind": "eval", "model": tiny_model, "game": game, "players": players}
        job["sampling"] = {"max_tokens_per_turn": 2, **dict(sampling)}
        run = new_run(folder, job | {"evaluation": {"episodes": 8} | evaluation})
        bring_named(run.read_job().spec, run)
        return run

    return make


def by_name(run):
    return {player.player: player for player in run.read_result().players}


def warnings_of(run):
    return [event.code for event in events_of(run, "warning")]


def test_a_round_robin_ranks_scripts_weights_and_the_base(eval_run, trained, env_url, sampler):
    kept = [f"{trained.path}@{step}" for step in (0, 1, 2)]
    run = eval_run("base", *kept, "perfect", episodes=7)
    published = []

    def count_adapters(attempt, event):
        published.append(len(list(sampler.adapters_dir.glob(f"{run.read_job().id}-*"))))

    assert run_job(run, env_url, sampler, count_adapters) == 0
    result, players = run.read_result(), by_name(run)
    assert [player.player for player in result.players][::4] == ["perfect", "base"]
    assert sum(player.rating for player in result.players) == pytest.approx(5000)
    assert all(p.rating_ci[0] < p.rating < p.rating_ci[1] for p in result.players)
    assert [(players[name].stage, players[name].step) for name in kept] == [
        ("final", step) for step in (0, 1, 2)
    ]
    assert (max(published), published[-1]) == (2, 0)

    # The base model can't write a move. That is no win for its opponent, but it is a point.
    pairing = next(p for p in result.pairings if (p.player, p.opponent) == ("base", "perfect"))
    assert (pairing.episodes, pairing.forfeits, pairing.losses, pairing.points) == (8, 8, 0, 0)
    assert (players["base"].forfeit_rate, len(result.pairings)) == (1, 10)
    perfect = players["perfect"]
    assert perfect.win_rate + perfect.draw_rate + perfect.opponent_forfeit_rate == 1

    sides = [t for t in transcripts_of(run, "final") if t.step == pairing.match]
    assert sorted((t.player, t.opponent, t.seed, t.seat, t.outcome) for t in sides) == [
        (*names, seed, seat, outcome)
        for names, outcome in [(("base", "perfect"), "forfeit"), (("perfect", "base"), "win")]
        for seed in range(4)
        for seat in (0, 1)
    ]
    with (console := Console(width=200)).capture() as shown:
        console.print(leaderboard(result.game, result.players, result.pairings))
    assert f"1 perfect {perfect.rating:.0f} (" in " ".join(shown.get().split())


def test_weights_play_in_their_own_format_and_score_as_in_their_job(
    eval_run, trained, env_url, sampler
):
    run = eval_run("base", str(trained.path), opponent="random")
    assert run_job(run, env_url, sampler) == 0
    final = trained.read_result().evaluations[-1]
    player = by_name(run)[str(trained.path)]
    assert player.model_dump(include=set(dict(final))) == final.model_dump()
    theirs = [t.turns for t in transcripts_of(run, "final") if t.player == player.player]
    assert theirs == [t.turns for t in transcripts_of(trained, "final")]
    assert (player.rating, player.gain.invalid_rate.difference < 0) == (None, True)


def test_weights_can_be_the_opponent(eval_run, trained, env_url, sampler):
    run = eval_run("perfect", opponent=f"{trained.path}@1", episodes=4)
    assert run_job(run, env_url, sampler) == 0
    assert by_name(run)["perfect"].opponent == f"{trained.path}@1"
    assert any(len(transcript.turns) > 1 for transcript in transcripts_of(run, "final"))


def test_a_mixture_is_rated_on_its_games_for_two_and_held_out_where_unseen(
    eval_run, trained, env_url, sampler
):
    run = eval_run("random", str(trained.path), game=["wordle", "tic-tac-toe"])
    assert run_job(run, env_url, sampler) == 0
    (pairing,) = run.read_result().pairings
    parts = by_name(run)[str(trained.path)].by_game
    assert {game: (part.episodes, part.held_out) for game, part in parts.items()} == {
        "wordle": (4, True),
        "tic-tac-toe": (4, False),
    }
    assert (pairing.episodes, pairing.match) == (4, 3)


def test_among_three_each_player_takes_every_seat_against_the_opponent(eval_run, env_url, sampler):
    game = "ThreePlayerTicTacToe-v0"
    run = eval_run("random", "base", game=game, episodes=6, opponent="random")
    assert run_job(run, env_url, sampler) == 0

    result = run.read_result()
    assert (result.pairings, list(result.revisions)) == ([], [game])
    assert [player.forfeit_rate for player in result.players] == [0, 1]
    kept = [each for each in transcripts_of(run, "final") if each.player == "random"]
    assert [(each.seat, each.opponent) for each in kept] == [(n % 3, "random") for n in range(6)]
    for each in kept:
        assert f"You are Player {each.seat}" in each.turns[0].observation
        assert each.stop_reason == "game_over"


def test_a_stopped_job_goes_on_from_its_matches_unless_it_has_changed(eval_run, env_url, tmp_path):
    def stop_after_a_match(attempt, event):
        attempt.stop_requested |= event.type == "checkpoint"

    runs = [
        eval_run("random", "consistent", game="wordle", folder=tmp_path / name)
        for name in ("whole", "resumed", "changed")
    ]
    whole, resumed, changed = runs
    for run in (resumed, changed):
        assert run_job(run, env_url, None, stop_after_a_match) == STOPPED
    job = changed.read_job()
    other = JobSpec.parse(job.spec.model_dump() | {"players": ["consistent", "random"]})
    changed.write_job(StoredJob(id=job.id, spec=other))
    assert [run_job(run, env_url, None) for run in runs] == [0, 0, 0]
    assert resumed.read_result() == whole.read_result()
    assert [event.step for event in events_of(resumed, "checkpoint")] == [1, 2]
    assert [event.step for event in events_of(changed, "started")] == [0, 0]
    assert by_name(changed)["consistent"].win_rate == by_name(whole)["consistent"].win_rate > 0


def test_an_attempt_that_was_replaced_delivers_nothing(eval_run, env_url):
    run = eval_run("random", "perfect")

    def replace_it(attempt, event):
        if event.type == "checkpoint":
            run.attempt(2).create()

    assert run_job(run, env_url, None, replace_it) == STOPPED
    assert run.read_result() is None


@pytest.mark.slow
def test_a_job_runs_in_a_bucket(eval_run, trained, env_url, sampler, bucket):
    run = eval_run("random", f"{trained.path}@1", folder=bucket / "eval", episodes=2)
    assert run_job(run, env_url, sampler) == 0
    assert RunFolder(bucket / "eval").read_result().pairings[0].episodes == 2
    assert run.attempt(1).episodes.names() == ["0000001-final.jsonl"]


@contextmanager
def endpoint(sampler, model, fault=lambda number, asked: None):
    """`endpoint:far` is the real sampler's chat route, behind a relay that can answer for it."""
    app, requests = FastAPI(), []

    @app.post("/v1/chat/completions")
    async def relay(request: Request):
        asked = await request.json()
        requests.append(SimpleNamespace(key=request.headers["authorization"], **asked))
        if answer := fault(len(requests), asked):
            return Response(answer[1], answer[0])
        async with httpx.AsyncClient(timeout=300, verify=False) as client:
            reply = await client.post(f"{sampler.url}/v1/chat/completions", json=asked)
        return Response(reply.content, reply.status_code)

    with serving(app) as url:
        listed = {"name": "far", "url": f"{url}/v1", "model": model, "api_key_variable": "FAR_KEY"}
        os.environ.update(SCRIMMAGE_ENDPOINTS=json.dumps([listed]), FAR_KEY=f"{KEY}\n")
        yield requests


def holds_key(run):
    return any(KEY.encode() in (run.path / name).read_bytes() for name in run.path.files())


def test_an_endpoint_plays_as_the_same_model_does_here_through_any_passing_fault(
    eval_run, env_url, sampler, tiny_model
):
    faults = {1: (500, KEY), 2: (429, ""), 4: (200, "<html>"), 5: (200, '{"choices": []}')}
    words = {"prompt": PROMPT, "system_prompt": "Be brief."}
    run = eval_run("base", "endpoint:far", game="wordle", sampling=words, temperature=0, episodes=2)
    with endpoint(sampler, tiny_model, lambda number, _: faults.get(number)) as requests:
        assert run_job(run, env_url, sampler) == 0
    ours, theirs = (
        [t.turns[0] for t in transcripts_of(run, "final") if t.player == name]
        for name in ("base", "endpoint:far")
    )
    assert (len(ours), theirs) == (2, ours)
    assert {request.key for request in requests} == {f"Bearer {KEY}"}
    roles = [message["role"] for message in requests[-1].messages]
    assert roles[:4] == ["system", "user", "assistant", "user"]
    assert not holds_key(run)


@pytest.mark.parametrize(
    ("answer", "status", "said"),
    [
        ((503, f"down, {KEY}"), WORTH_RETRYING, "far said: down, [key]"),
        ((401, f"wrong: {KEY}"), FAILED, "refused the key in FAR_KEY"),
        ((404, f"no model for {KEY}"), FAILED, "no model for [key]"),
        ((400, "over the context length"), FAILED, "outgrew the context of far"),
    ],
)
def test_an_endpoint_that_keeps_failing_is_given_no_score_and_its_key_is_not_shown(
    eval_run, env_url, sampler, tiny_model, caplog, answer, status, said
):
    os.environ["SCRIMMAGE_OUTAGE_SECONDS"] = "0"
    run = eval_run("endpoint:far", "random", episodes=2)
    with endpoint(sampler, tiny_model, lambda *_: answer):
        assert run_job(run, env_url, None) == status
    assert said in run.attempt(1).events.read_text()
    assert (run.read_result(), holds_key(run), KEY in caplog.text) == (None, False, False)


def test_an_endpoint_may_move_by_a_tool_and_repeats_are_pointed_out(
    eval_run, env_url, sampler, tiny_model
):
    """The tiny model has no tools, so the relay plays: always the first free cell."""

    def first_free_cell(_, asked):
        if "max_tokens" in asked:
            return 400, "Use 'max_completion_tokens' instead."
        cell = asked["messages"][-1]["content"].rpartition("Free: ")[2][0]
        function = {"name": "mark", "arguments": json.dumps({"mark": f"[{cell}]"})}
        message = {"content": None, "tool_calls": [{"id": "c", "function": function}]}
        return 200, json.dumps({"choices": [{"message": message}]})

    run = eval_run("endpoint:far", "endpoint:twin", sampling={"moves": "tool_calls"})
    with endpoint(sampler, tiny_model, first_free_cell) as requests:
        (listed,) = json.loads(os.environ["SCRIMMAGE_ENDPOINTS"])
        os.environ["SCRIMMAGE_ENDPOINTS"] = json.dumps([listed, listed | {"name": "twin"}])
        assert run_job(run, env_url, None) == 0
    (pairing,) = run.read_result().pairings
    # Whoever begins gets 3, 5 and 7.
    assert (pairing.wins, pairing.losses, pairing.distinct_games) == (4, 4, 2)
    assert warnings_of(run) == ["repeated_games"]
    assert requests[-1].messages[-1] | {"content": ""} == {
        "role": "tool",
        "tool_call_id": "c",
        "content": "",
    }


@pytest.mark.slow
def test_full_weights_play_alike_on_a_dedicated_sampler_and_on_one_of_their_own(
    eval_run, env_url, tiny_model, tmp_path
):
    job = tiny_job(tiny_model, training={"lora": None}, sampling={"max_tokens_per_turn": 2})
    source = new_run(tmp_path / "source", job)
    write_tiny_model(source.model, initializer_range=0.2)
    WeightsStep(step=3).write(source)
    settings = {"game": "wordle", "temperature": 0, "episodes": 1}
    shared = eval_run("base", str(source.path), folder=tmp_path / "dedicated", **settings)
    own = eval_run(str(source.path), folder=tmp_path / "own", **settings)
    os.environ["SCRIMMAGE_SAMPLER_ENGINE"] = "transformers"
    adapters = tmp_path / "adapters"
    with local_sampler(tiny_model, adapters, tmp_path / "sampler.log", "--dedicated") as server:
        assert run_job(own, env_url, None) == 0
        assert run_job(shared, env_url, SimpleNamespace(url=server.url, adapters_dir=adapters)) == 0
        assert httpx.get(f"{server.url}/weight_info").json()["weight_version"] == BASE_VERSION
    base, theirs = (transcript.turns for transcript in transcripts_of(shared, "final"))
    assert transcripts_of(own, "final")[0].turns == theirs != base
    assert list(adapters.glob("job-*")) == []
