import json
import socket
import subprocess
from pathlib import Path

import pytest
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect
from websockets.uri import parse_uri

from scrimmage_env.textarena_import import textarena_module
from tests.env.support import episode, require, require_nltk_data, started_env
from tests.support import ROOT, wait_for


def session(env, path="/games/wordle/ws"):
    return connect(env.ws_url + path, proxy=None)


def ask(ws, kind, **data):
    ws.send(json.dumps({"type": kind, "data": data}))
    return json.loads(ws.recv())["data"]


def transcript(reply):
    return reply["observation"]["messages"][0]["content"]


def test_the_default_game_reads_as_textarenas_own_transcript(env):
    require_nltk_data()
    theirs = textarena_module("textarena").make("Wordle-v0")
    theirs.reset(num_players=1, seed=5)
    with session(env, "/ws") as ws:
        assert transcript(ask(ws, "reset", seed=5)) == theirs.get_observation()[1]
        for move in ["[crane]", "[zzzzz]", "[moist]"]:
            theirs.step(move)
            # TextArena's Wordle credits the player's moves to the game.
            expected = theirs.get_observation()[1].replace("[GAME] [", "[Player] [")
            assert transcript(ask(ws, "step", message=move)) == expected
        secret = theirs.state.game_state["secret_word"]
        assert secret not in json.dumps(ask(ws, "state"))
        end = ask(ws, "step", message=f"[{secret}]")
        assert (end["reward"], end["done"]) == (1, True)


def test_the_transcript_grows_as_trls_script_expects_and_holds_no_secret(env):
    with session(env) as ws:
        seen = transcript(ask(ws, "reset", options={"secret": "quilt"}, prompt="ignored"))
        for move, new in [("[crane]", "X X X X X"), ("[zzzzz]", "You attempted an invalid move")]:
            reply = ask(ws, "step", message=move)
            assert transcript(reply).startswith(seen)
            assert new in transcript(reply)[len(seen) :]
            assert (reply["reward"], reply["done"]) == (0, False)
            assert "quilt" not in json.dumps([reply, ask(ws, "state")])
            seen = transcript(reply)
        assert ask(ws, "state")["step_count"] == 2
        assert ask(ws, "step", message="[zzzzz]")["done"]
        assert ask(ws, "step", message="[quilt]")["code"] == "EXECUTION_ERROR"
        assert "crane" not in transcript(ask(ws, "reset"))


def test_seeds_are_honoured_and_random_when_left_out(env):
    with session(env, "/ws?game=countdown") as ws:
        [over_http] = env.play(episode("countdown", seed=7))
        assert transcript(ask(ws, "reset", seed=7)) == f"\n[GAME] {over_http['observation']}"
        assert len({transcript(ask(ws, "reset")) for _ in range(4)}) > 1


def test_a_session_seats_as_many_as_its_options_say_and_keeps_their_roles_secret(env):
    with session(env, "/games/SecretMafia-v0/ws") as ws:
        opening = ask(ws, "reset", seed=0, options={"players": 7})["observation"]
        assert opening["legal_players"] == list(range(7))
        assert opening["info"]["seats"] == [{"outcome": None, "score": 0}] * 7
        assert ask(ws, "state")["num_players"] == 7


def test_each_of_two_players_has_their_own_transcript(env):
    with session(env, "/games/IteratedRockPaperScissors-v0/ws") as ws:
        reply = ask(ws, "step", message="My hunch says [rock]")
        assert reply["observation"]["current_player_id"] == 1
        assert "hunch" not in json.dumps(reply)
        assert "hunch" in transcript(ask(ws, "step", message="[paper]"))


def test_a_bad_message_gets_an_error_and_the_session_goes_on(env):
    bad = {
        "{": "INVALID_JSON",
        b"\xff": "INVALID_JSON",
        "[]": "UNKNOWN_TYPE",
        '{"type": {}}': "UNKNOWN_TYPE",
        '{"type": "step", "data": {"text": "[crane]"}}': "VALIDATION_ERROR",
        '{"type": "reset", "data": 3}': "VALIDATION_ERROR",
        '{"type": "reset", "data": {"seed": -1}}': "EXECUTION_ERROR",
        json.dumps({"type": "step", "data": {"message": "x" * 1_000_001}}): "VALIDATION_ERROR",
    }
    with session(env) as ws:
        ask(ws, "reset", options={"secret": "train"})
        for frame, code in bad.items():
            ws.send(frame)
            assert json.loads(ws.recv())["data"]["code"] == code
        assert ask(ws, "step", message="[train]")["reward"] == 1
    with session(env, "/games/wordel/ws") as ws:
        assert "Did you mean 'wordle'?" in ask(ws, "reset")["message"]


def test_sessions_are_limited_and_a_dropped_one_is_freed(tmp_path):
    variables = {"SCRIMMAGE_ENV_SESSIONS": "1", "SCRIMMAGE_ENV_OPENENV_GAME": "countdown"}
    with started_env(tmp_path, **variables) as env:
        with session(env, "/ws") as first, session(env, "/ws") as second:
            assert ask(first, "state")["env_id"] == "countdown"
            assert json.loads(second.recv())["data"]["code"] == "CAPACITY_REACHED"
            first.socket.shutdown(socket.SHUT_RDWR)
            wait_for(lambda: env.metric("sessions") == 0)
        with session(env, "/ws") as third:
            assert not ask(third, "reset")["done"]


@pytest.fixture
def impatient_env(tmp_path):
    """By default Uvicorn pings after 20 s, and hangs up 20 s later. Here it takes moments."""
    (tmp_path / "sitecustomize.py").write_text(
        "import uvicorn\n"
        "uvicorn.run.__kwdefaults__.update(ws_ping_interval=0.05, ws_ping_timeout=0.01)"
    )
    with started_env(tmp_path, PYTHONPATH=str(tmp_path)) as env:
        yield env


@pytest.mark.slow
def test_a_client_too_busy_to_answer_pings_keeps_its_session(impatient_env):
    uri = parse_uri(f"{impatient_env.ws_url}/games/countdown/ws")
    client = ClientProtocol(uri)
    with socket.create_connection((uri.host, uri.port)) as connection:

        def receive():
            data = connection.recv(2**16)
            assert data, "the server hung up"
            client.receive_data(data)
            return [event for event in client.events_received() if isinstance(event, Frame)]

        client.send_request(client.connect())
        connection.sendall(b"".join(client.data_to_send()))
        unanswered = 0
        while unanswered < 3:
            unanswered += sum(frame.opcode == Opcode.PING for frame in receive())
        client.send_text(b'{"type": "state"}')
        connection.sendall(b"".join(client.data_to_send()))
        while not any(b"countdown" in frame.data for frame in receive()):
            pass


@pytest.mark.slow
def test_openenvs_client_plays_256_sessions_at_once(env):
    require_nltk_data()
    python = ROOT / ".tools/openenv/bin/python"
    require(python.exists(), "run tests/env/install-openenv-client.sh")
    script = Path(__file__).with_name("openenv_client.py")
    games = json.loads(subprocess.check_output([python, "-P", script, env.url, "256"]))
    ends = env.play(*(episode("Wordle-v0", *game["moves"], seed=game["seed"]) for game in games))
    assert len(games) == 256
    assert all(end["done"] for end in ends)
    assert [game["reward"] for game in games] == [end["score"] for end in ends]
    assert {end["outcome"] for end in ends} == {"win", "loss"}
    wait_for(lambda: env.metric("sessions") == 0)
