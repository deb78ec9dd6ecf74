"""No caller holds up another, and no worker holds up the env: through the trainer's clients."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

import aiohttp
import httpx
import psutil
import pytest

from scrimmage.remote.game_check import check_job
from scrimmage.schema.env import Episode
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.openenv import OpenEnvClient
from scrimmage_trainer.errors import GameError
from tests.env.support import episode, error_code, started_env
from tests.support import is_alive, wait_for

HARD = {"difficulty": "hard", "num_count": 6, "max_number": 1000}
EASY = {"difficulty": "easy", "num_count": 3, "max_number": 20}


@pytest.fixture(scope="module")
def env(tmp_path_factory, plug_in_path):
    with started_env(tmp_path_factory.mktemp("env"), PYTHONPATH=plug_in_path) as env:
        yield env


@pytest.fixture(scope="module")
def hasty_env(tmp_path_factory, plug_in_path):
    """Its workers hang as they start, while the file `env.jam` exists."""
    folder = tmp_path_factory.mktemp("env")
    jam = f"import os, time\nwhile os.path.exists('{folder}/jam'): time.sleep(3600)"
    (folder / "sitecustomize.py").write_text(jam)
    limits = {"WAIT_SECONDS": "0.5", "START_SECONDS": "4", "MOVE_SECONDS": "0.5", "WORKERS": "1"}
    variables = {f"SCRIMMAGE_ENV_{name}": value for name, value in limits.items()}
    path = os.pathsep.join([plug_in_path, str(folder)])
    with started_env(folder, PYTHONPATH=path, **variables) as env:
        env.jam = folder / "jam"
        yield env


@pytest.fixture
async def client():
    async with aiohttp.ClientSession() as session:
        yield lambda url, game="slow", **options: (
            OpenEnvClient if url.startswith("ws") else EnvClient
        )(session, url, job(game, **options), print)


def job(game, **options):
    return JobSpec.parse({"game": {"id": game, "options": options}})


async def until(condition):
    await asyncio.to_thread(wait_for, condition, 30)


@asynccontextmanager
async def playing(env, client, episodes):
    """Leaves once they are waiting in the env, and sees that the env forgets them."""
    games = asyncio.gather(*map(client.play, episodes))
    try:
        await until(lambda: env.metric("waiting_episodes") == len(episodes))
        yield games
    finally:
        games.cancel()
        await asyncio.gather(games, return_exceptions=True)
    await until(lambda: env.metric("waiting_episodes") == 0)


def slow_games(count, **options):
    return [Episode(game="slow", options=options, seed=seed) for seed in range(count)]


async def test_an_easy_job_is_accepted_and_played_beside_a_hard_warm_start(env, client):
    hard = [Episode(game="countdown", options=HARD, seed=n, script="solver") for n in range(1024)]
    easy = [Episode(game="countdown", options=EASY, seed=n, script="solver") for n in range(64)]
    async with playing(env, client(env.url), hard):
        assert await asyncio.to_thread(check_job, job("countdown", **EASY), env.url)
        other = client(env.url)
        openings = await asyncio.gather(*map(other.play, easy))
        for game, opening in zip(easy, openings, strict=True):
            game.actions = [opening.scripted_move]
        assert {end.outcome for end in await asyncio.gather(*map(other.play, easy))} == {"win"}
        assert not error_code(*await asyncio.to_thread(env.play, episode("countdown")))
        assert env.metric("waiting_episodes") == 1024


async def test_a_batch_is_dropped_when_its_caller_goes(env, client, tmp_path):
    log = tmp_path / "log"
    async with playing(env, client(env.url), slow_games(200, seconds=0.1, log=str(log))):
        await until(log.exists)

    async def begun_after_another_batch():
        """Callers take turns, so a batch that was still there would have its share."""
        await asyncio.gather(*map(client(env.url).play, slow_games(8, seconds=0.1)))
        return log.read_text()

    begun = await begun_after_another_batch()
    assert await begun_after_another_batch() == begun
    assert len(begun.split()) < 200


async def test_a_long_episode_is_ended_when_its_session_goes(env, tmp_path):
    log = tmp_path / "log"
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{env.url}/games/slow/ws") as ws:
        await ws.send_json({"type": "reset", "data": {"options": {"seconds": 50, "log": str(log)}}})
        await until(lambda: log.exists() and log.read_text())
        await ws.send_json({"type": "close"})
    worker = psutil.Process(int(log.read_text()))
    await until(lambda: not is_alive(worker))


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "in an episode"])
async def test_a_frozen_worker_is_replaced_and_costs_no_episode(env, tmp_path, busy):
    log = tmp_path / "log"
    game = episode("slow", options={"seconds": 0.5 * busy, "log": str(log)})
    asked = asyncio.create_task(asyncio.to_thread(env.play, game))
    await (until(lambda: log.exists() and log.read_text()) if busy else asked)
    worker = psutil.Process(int(log.read_text()))
    worker.send_signal(signal.SIGSTOP)
    checks = (asyncio.to_thread(check_job, job("slow"), env.url) for _ in range(4))
    assert all(await asyncio.gather(*checks))
    assert await asked == await asyncio.to_thread(env.play, game)
    assert not error_code(*asked.result())
    await until(lambda: not is_alive(worker))


def test_a_check_gives_up_on_a_frozen_env(env):
    os.kill(env.pid, signal.SIGSTOP)
    try:
        with pytest.raises(httpx.TimeoutException):
            check_job(job("slow"), env.url, seconds=0.2)
    finally:
        os.kill(env.pid, signal.SIGCONT)


async def test_a_worker_that_hangs_as_it_starts_is_replaced_while_callers_retry(hasty_env, client):
    for worker in hasty_env.workers():
        worker.kill()
    hasty_env.jam.touch()
    try:
        assert error_code(*hasty_env.play(episode("slow"))) == "unavailable"
        assert hasty_env.http.post("/v1/games/check", json={"game": "slow"}).status_code == 503
        [worker] = hasty_env.workers()
    finally:
        hasty_env.jam.unlink()
    assert (await client(hasty_env.url).play(*slow_games(1))).observation == "At last."
    assert not is_alive(worker)


async def test_a_long_queue_is_no_outage_while_it_moves(hasty_env, client, monkeypatch, tmp_path):
    trainer, log = client(hasty_env.url), tmp_path / "log"
    await trainer.play(*slow_games(1))
    refused = hasty_env.metric("results_total", result="unavailable")
    monkeypatch.setenv("SCRIMMAGE_OUTAGE_SECONDS", "0.1")
    await asyncio.gather(*map(trainer.play, slow_games(30, seconds=0.05, log=str(log))))
    assert hasty_env.metric("results_total", result="unavailable") > refused
    assert len(log.read_text().split()) == 30


async def test_a_session_asks_again_for_a_move_that_found_no_worker(hasty_env, client):
    trainer = client(f"{hasty_env.ws_url}/games/slow")
    await trainer.check("slow")
    async with trainer.open_session("slow", "train", 0, {}) as session:
        await session.start()
        refused = hasty_env.metric("results_total", result="unavailable")
        async with playing(hasty_env, client(hasty_env.url), slow_games(1, seconds=2)):
            assert "You said hello." in (await session.move("hello")).observation
        assert hasty_env.metric("results_total", result="unavailable") > refused


async def test_a_game_that_never_returns_is_tried_twice_and_never_scored(hasty_env, client):
    with pytest.raises(GameError, match="took over"):
        await client(hasty_env.url).play(Episode(game="obedient", seed=0, actions=["hang"]))
    assert hasty_env.metric("results_total", game="obedient", result="timeout") == 2
