"""A person's game against a job's weights, on a real env and a real sampler."""

from contextlib import ExitStack

import pytest

from scrimmage.remote.seat_chat import SeatChat
from scrimmage.schema.env import GameInfo, move_tool
from scrimmage.spec import Sampling
from tests.api.chatting import ChatService
from tests.api.harness import bearer
from tests.models import write_random_adapter


@pytest.fixture
def play(make_service, tiny_model, sampler, tmp_path):
    """Gives a function that plays against a new job with these settings."""
    offer = {"id": tiny_model, "sampler_url": sampler.url}
    service = make_service(models=[offer], adapters_dir=sampler.adapters_dir)
    adapter = tmp_path / write_random_adapter(tiny_model, tmp_path, 1)

    def against(game, **sampling):
        sampling["max_tokens_per_turn"] = 2
        training = {"lora": {"rank": 8}}
        jobs.append(chat.job(adapter=adapter, game=game, sampling=sampling, training=training))
        weights = {"weights": f"{jobs[-1]}@1"}
        return lambda owner="ada", **body: service.http.post(
            "/v1/play", json=weights | body, headers=bearer(owner)
        )

    with ExitStack() as stack:
        chat, jobs = ChatService(service, stack), []
        yield against
        for job_id in jobs:
            chat.end(job_id)
            service.http.delete(f"/v1/jobs/{job_id}", headers=bearer("ada")).raise_for_status()
        chat.tidy()
        assert chat.adapters() == []


def test_the_person_moves_first_and_the_model_answers(play):
    ask = play("tic-tac-toe")
    opening = ask().json()
    assert (opening["players"], opening["turns"], opening["done"]) == (2, [], False)

    # Two random tokens are no move, so the model forfeits once its retries are used up.
    end = ask(actions=["[4]"]).json()
    mine, *its = end["turns"]
    assert (mine["by"], mine["invalid"]) == ("you", False)
    assert mine["observation"] == opening["observation"]
    assert {(turn["by"], turn["invalid"]) for turn in its} == {("model", True)}
    assert (end["done"], end["outcome"]) == (True, "win")
    assert ask(actions=end["actions"]).json() == end

    assert ask(seat=1, actions=["[4]"]).json()["turns"][0]["by"] == "model"
    assert "The game ended" in ask(actions=[*end["actions"], "[1]"]).text
    assert "Did you mean 'tic-tac-toe'" in ask(game="tictactoe").text
    assert ask(actions=["x" * 100_001]).status_code == 422
    assert ask(seat=2).json()["error"]["problems"][0]["field"] == "seat"
    assert "a job's weights" in ask(weights="acme/small").text
    assert ask("bo").status_code == 404


def test_among_three_the_model_has_each_other_seat_and_a_chat_for_each(play, monkeypatch):
    told, observe = [], SeatChat.observe
    monkeypatch.setattr(SeatChat, "observe", lambda *both: told.append(both) or observe(*both))
    ask = play("ThreePlayerTicTacToe-v0")
    assert ask(seat=3).json()["error"]["problems"][0]["field"] == "seat"

    end = ask(seat=2, actions=["[0]"]).json()
    first, *rest = end["turns"]
    assert (first["by"], first["seat"]) == ("model", 0)
    assert {(turn["by"], turn["seat"]) for turn in rest} == {("model", 1)}
    assert {words for _, words in told} == {turn["observation"] for turn in rest}
    assert (end["players"], end["done"], end["outcome"]) == (3, True, "win")


def test_alone_the_model_plays_until_the_jobs_limit_on_turns(play):
    end = play("guess-the-number", max_turns=1)().json()
    assert [turn["by"] for turn in end["turns"]] == ["model"]
    assert (end["players"], end["done"], end["outcome"]) == (1, True, "forfeit")


def test_the_model_is_prompted_and_read_as_its_job_did():
    def after_a_move(**more):
        sampling = Sampling(system_prompt="Be brief.", prompt="<{observation}>", stop="]", **more)
        chat = SeatChat(sampling, GameInfo(id="any", move_tool=move_tool("guess")))
        chat.observe("Go.")
        chat.recall("[3]")
        chat.observe("Higher.")
        return chat, chat.request["messages"]

    chat, told = after_a_move()
    assert [message["content"] for message in told] == ["Be brief.", "<Go.>", "[3]", "Higher."]
    chat.take({"content": "[5] or [6]"})
    assert chat.move == "[5]"

    chat, told = after_a_move(moves="tool_calls")
    *_, call, result = told
    assert result == {"role": "tool", "tool_call_id": "call00002", "content": "Higher."}
    assert call["tool_calls"][0]["function"] == {"name": "guess", "arguments": '{"guess": "[3]"}'}
    chat.take({"content": "[5]", "tool_calls": None})
    assert chat.move is None
    chat.observe("What?")
    assert told[-1] == {"role": "user", "content": "Move by calling the tool guess.\nWhat?"}
