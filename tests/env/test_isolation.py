"""Users' games, and what happens to the others when one misbehaves."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.env.support import episode, error_code, started_env
from tests.support import wait_for

HELLO = episode("obedient", "hello")
COUNTDOWN = episode("countdown")


@pytest.fixture(scope="module")
def env(tmp_path_factory, plug_in_path):
    limits = {
        "MOVE_SECONDS": "1.5",
        "CACHED_EPISODES": "16",
        "WAITING_EPISODES": "4",
        "WORKERS": "3",
    }
    variables = {f"SCRIMMAGE_ENV_{name}": value for name, value in limits.items()}
    with started_env(tmp_path_factory.mktemp("env"), PYTHONPATH=plug_in_path, **variables) as env:
        yield env


def test_plug_ins_are_listed_and_broken_ones_say_why(env):
    games = env.games()
    assert games["sort-letters"]["scripts"] == ["sorter"]
    assert games["sort-letters"]["options_schema"]["properties"]["letters"]["default"] == 3
    assert not games["not-installed"]["available"]
    assert "no_such_module" in games["not-installed"]["reason"]
    assert "subclass" in games["not-a-game"]["reason"]
    assert games["wordle"]["scripts"] == ["consistent", "random", "probing"]
    assert error_code(*env.play(episode("not-installed"))) == "game_unavailable"


def test_the_example_plays(env):
    [opening] = env.play(episode("sort-letters", script="sorter"))
    [end] = env.play(episode("sort-letters", opening["scripted_move"]))
    assert (end["outcome"], end["signals"]) == ("win", {"in_place": 1})


@pytest.mark.parametrize(
    ("move", "code"),
    [
        ("raise", "game_failed"),
        ("exit", "game_failed"),
        ("crash", "game_failed"),
        ("hang", "timeout"),
        ("hang with no alarm", "timeout"),
    ],
)
def test_a_fault_costs_only_its_own_episodes(env, move, code):
    faulty = episode("obedient", move)
    results = env.play(HELLO, faulty, COUNTDOWN, faulty, HELLO)
    assert [error_code(result) for result in results] == [None, code, None, code, None]
    assert results[-1]["observation"] == "You said hello."
    assert "secret" not in results[1]["error"]["message"]


def test_a_game_that_keeps_crashing_is_given_up_on_for_that_batch(env):
    results = env.play(*(episode("obedient", "crash", seed=seed) for seed in range(5)))
    assert [error_code(result) for result in results] == ["game_failed"] * 3 + ["unavailable"] * 2
    assert env.metric("workers_lost_total", game="obedient") >= 3
    assert not error_code(*env.play(HELLO))


def test_a_slow_start_holds_up_neither_health_checks_nor_other_games_or_callers(env, tmp_path):
    gated = episode("gated", options={"gate": str(tmp_path / "gate")})
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(env.play, *[gated] * 4)
        try:
            wait_for(lambda: env.metric("waiting_episodes") == 4)
            assert env.http.get("/healthz").is_success
            assert [error_code(result) for result in env.play(HELLO, COUNTDOWN)] == [None, None]
            assert error_code(*env.play(gated)) == "unavailable"
            assert not error_code(*env.play(episode("gated"), caller="another"))
            assert env.check("gated")["game"]
            assert not slow.done()
        finally:
            (tmp_path / "gate").touch()
        assert [result["observation"] for result in slow.result()] == ["At last."] * 4


def test_a_worker_killed_from_outside_costs_nothing(env):
    before = env.play(HELLO, COUNTDOWN)
    for worker in env.workers():
        worker.kill()
    assert env.play(HELLO, COUNTDOWN) == before


def test_workers_and_their_caches_are_bounded(env):
    games = ["obedient", "countdown", "sort-letters", "flawed", "gated"]
    for game in games:
        assert not any(map(error_code, env.play(*(episode(game, seed=n) for n in range(40)))))
    assert env.metric("cached_episodes") == 3 * 16
    assert len([worker for worker in env.workers() if worker.status() != psutil.STATUS_ZOMBIE]) == 3


def test_a_game_with_no_end_is_ended(env):
    [end] = env.play(episode("obedient", *["again"] * 2000))
    assert end["outcome"] == "loss"


def test_two_invalid_moves_forfeit_that_seat(env):
    [end] = env.play(episode("flawed-duel", "[go]", "?", "?"))
    assert [seat["outcome"] for seat in end["seats"]] == ["win", "forfeit"]
