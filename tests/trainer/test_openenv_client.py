import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port
from scrimmage.run_folder import RunFolder
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.openenv import OpenEnvClient
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.rollout.env_routes import RoutedEnv
from tests.support import tiny_job
from tests.trainer.helpers import WITHOUT_A_WARM_START, on, run_command, says, train_command

GUESSES = [f"[{n}]" for n in (10, 5, 15, 3, 17, 8, 12, 1, 20, 6)]


@pytest.fixture
async def plain_server(env_url):
    """Our OpenEnv route, made to behave like OpenEnv's own: it ignores seeds, tells no outcome,
    drops a socket that misses a ping, and at /ws turns its first caller away."""
    turned_away = False

    async def relay(request):
        nonlocal turned_away
        socket = web.WebSocketResponse(heartbeat=1)
        await socket.prepare(request)
        if not turned_away:
            turned_away = True
            await socket.send_json({"type": "error", "data": {"code": "CAPACITY_REACHED"}})
            await socket.close()
        async with session.ws_connect(f"{env_url}/games/guess-the-number/ws") as upstream:
            async for message in socket:
                asked = message.json()
                if asked["type"] == "close" or asked.get("data") == {"message": "hang up"}:
                    break
                if asked["type"] == "state":
                    await socket.send_json({"type": "state", "data": {}})
                    continue
                asked["data"].pop("seed", None)
                await upstream.send_json(asked)
                reply = await upstream.receive_json()
                reply["data"]["observation"]["info"] = {}
                await socket.send_json(reply)
        return socket

    app, port = web.Application(), free_port()
    app.router.add_get("/ws", relay)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    async with aiohttp.ClientSession() as session:
        yield f"ws://127.0.0.1:{port}"
    await runner.cleanup()


@pytest.fixture
async def on_openenv(make_runner):
    async with aiohttp.ClientSession() as session:

        async def make(url):
            runner, warnings = make_runner(warm_start={"episodes": 0}), []
            client = OpenEnvClient(session, url, runner.spec, lambda code, _: warnings.append(code))
            runner.env = RoutedEnv(runner.spec, {runner.spec.game.id: client})
            runner.games = await runner.env.describe()
            return runner, warnings

        yield make


async def play_many(runner):
    return await asyncio.gather(
        *(runner.play("train", n, says(runner, *GUESSES)) for n in range(40))
    )


async def test_a_server_that_honours_seeds_gives_our_own_games(on_openenv, make_runner, env_url):
    runner, warnings = await on_openenv(
        f"{env_url.replace('http', 'ws')}/games/guess-the-number/ws"
    )
    ours = await play_many(make_runner())
    assert [
        (episode.outcome, episode.score, len(episode.turns)) for episode in await play_many(runner)
    ] == [(episode.outcome, episode.score, len(episode.turns)) for episode in ours]
    assert not warnings
    assert runner.games["guess-the-number"].seeded


async def test_ignored_seeds_are_warned_of_and_partial_credit_is_no_win(on_openenv, plain_server):
    runner, warnings = await on_openenv(plain_server)
    assert warnings == ["env_ignores_seeds"]  # before the model has said a word
    assert not runner.games["guess-the-number"].seeded
    games = await play_many(runner)
    assert warnings == ["env_ignores_seeds", "env_hides_forfeits"]
    for game in games:
        assert (game.outcome == "win") == game.final_observation.endswith("correct")
        assert "Guess my number" not in game.final_observation
    assert any(game.outcome == "loss" and game.score > 0 for game in games)


async def test_a_slow_model_keeps_its_session_and_a_lost_one_is_not_scored(
    on_openenv, plain_server
):
    runner, _ = await on_openenv(plain_server)
    rambling = says(runner, "no", "idea")

    async def slowly(prompt, position):
        """It thinks until a later socket, which answers no ping, has been dropped."""
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{plain_server}/ws", autoping=False) as deaf,
        ):
            assert aiohttp.WSMsgType.PING in [message.type async for message in deaf]
        return await rambling(prompt, position)

    played = await runner.play("train", 0, slowly)
    assert (played.outcome, played.invalid_rate) == ("forfeit", 1)
    assert isinstance(await runner.play("train", 0, says(runner, "hang up")), GameError)


async def test_an_outside_server_is_never_sent_a_thought(on_openenv, plain_server):
    runner, _ = await on_openenv(plain_server)
    # Only the bare words make this server hang up.
    thinking = says(runner, "<think>Perhaps [3].</think>hang up")
    assert isinstance(await runner.play("train", 0, thinking), GameError)


async def test_a_url_with_no_env_behind_it_fails_at_once(on_openenv, env_url):
    with pytest.raises(ScrimmageError, match="Check --env-url"):
        await on_openenv(f"{env_url.replace('http', 'ws')}/nothing")


async def paid_as_asked(observation, moves, *, max_turns=100, **rules):
    """The positions on a server that pays what each move says, and ends at the third."""

    async def schema(_):
        fields = {"message": {"type": "string"}, "loud": {"type": "boolean"}}
        return web.json_response({"action": {"properties": fields}})

    async def play(request):
        socket, said = web.WebSocketResponse(), []
        await socket.prepare(request)
        async for frame in socket:
            if (asked := frame.json())["type"] == "close":
                break
            said = [] if asked["type"] != "step" else [*said, asked["data"]["message"]]
            reward = json.loads(said[-1]) if said else None
            data = {"observation": observation, "reward": reward, "done": len(said) == 3}
            await socket.send_json({"type": "observation", "data": data})
        return socket

    app = web.Application()
    app.add_routes([web.get("/schema", schema), web.get("/ws", play)])
    job = {"game": {"id": "g", "options": {"rules": rules}}, "sampling": {"max_turns": max_turns}}
    async with TestServer(app) as server, aiohttp.ClientSession() as http:
        client = OpenEnvClient(http, str(server.make_url("")), JobSpec.parse(job), lambda *_: None)
        assert not (await client.check("g")).problems
        async with client.open_session("g", "train", 0, {}) as session:
            return [await session.start(), *[await session.move(move) for move in moves]]


@pytest.mark.parametrize("text", [{"prompt": "Go."}, {"messages": [{"content": "Go."}]}])
async def test_a_server_that_the_first_release_played_is_played_as_it_was(text):
    observation = text | {"word": "crane"}
    opening, *_, end = await paid_as_asked(observation, ["0.5", "0.5", "0.25"])
    assert (opening.observation, end.outcome, end.score) == ("Go.", "loss", 0.25)
    assert (await paid_as_asked(observation, ["1", "1", "null"]))[-1].score == 0
    # It is left to be forfeited.
    assert not (await paid_as_asked(observation, ["1", "1"], max_turns=2))[-1].done
    end = (await paid_as_asked(observation, ["0.5", "0.25", "0.25"], total="sum"))[-1]
    assert end.outcome == "win"


async def test_an_episode_is_scored_at_max_turns_if_that_comes_before_max_steps():
    moves = ['{"message": "0.25"}'] * 2
    end = (await paid_as_asked({"room": "Hall."}, moves, max_turns=2, max_steps=5))[-1]
    assert (end.done, end.score) == (True, 0.5)


@pytest.mark.slow
def test_scrimmage_train_recognises_an_openenv_url(tmp_path, tiny_model, env_url, sampler):
    job = tiny_job(tiny_model, **WITHOUT_A_WARM_START)
    flags = on(f"{env_url}/games/guess-the-number", sampler)
    done = run_command(train_command(tmp_path, job, *flags))
    assert done.returncode == 0, done.stderr
    result = RunFolder(tmp_path / "run").read_result()
    assert result.steps == 3
    assert (result.evaluations[-1].held_out, result.evaluations[-1].distinct_puzzles) == (
        False,
        None,
    )
