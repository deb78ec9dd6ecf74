"""A job's Checkpoints, Playground and Play. test_job_live.py tries them on a real model."""

import json
import tarfile

import pytest
from playwright.sync_api import expect

from scrimmage.schema.play import GameState, GameTurn
from scrimmage.schema.results import TurnText
from tests.api.harness import WEIGHTS_FILE
from tests.dashboard.browser import (
    MARKUP,
    button,
    fits_a_phone,
    follow,
    is_accessible,
    shows_markup_as_text,
)
from tests.dashboard.trainer import keep

pytestmark = pytest.mark.slow

CHAT = "**/chat/completions"


def stream(route, words, ending="[DONE]"):
    chunk = json.dumps({"choices": [{"delta": {"reasoning": words, "content": words}}]})
    route.fulfill(body="".join(f"data: {event}\r\n\r\n" for event in (chunk, ending) if event))


def test_a_full_fine_tune_is_downloaded_and_offers_no_chat(page, service):
    job_id = service.start(training={"lora": None}, vllm={"mode": "colocate"})
    run = service.run(job_id)
    (run.model / "config.json").put(b"{}")
    (run.model / "model.safetensors").put(weights := bytes(range(256)) * 4000)
    service.succeed(job_id)
    (run.adapter / WEIGHTS_FILE).remove()

    page.goto(f"/#/jobs/{job_id}/checkpoints")
    expect(page.locator(".checkpoints .actions")).to_have_text("Download")
    with page.expect_download() as download:
        button(page, "Download step 2").click()
    assert download.value.suggested_filename == f"{job_id}@2.tar"
    with tarfile.open(download.value.path()) as archive:
        assert archive.extractfile("model/model.safetensors").read() == weights
        assert {"model/config.json", "job.json"} < set(archive.getnames())
    follow(page, "Playground")
    expect(page.get_by_text("These are full weights")).to_be_visible()


def test_a_reply_stays_text_and_one_that_breaks_off_is_not_built_on(page, service):
    """The tiny model writes no markup, and a real stream can't be made to fail at a set place."""
    job_id = service.start()
    service.checkpoint(job_id, 1)
    endings = [json.dumps({"error": {"message": MARKUP}}), None, "[DONE]"]
    asked = []

    def answer(route):
        asked.append(route.request.post_data_json)
        stream(route, MARKUP, endings.pop(0) if job_id in asked[-1]["model"] else "[DONE]")

    page.route(CHAT, answer)
    page.goto(f"/#/jobs/{job_id}/playground")
    message = page.get_by_label("Message to both")
    message.fill(MARKUP)
    for problem in (MARKUP, "The reply broke off"):
        message.press("Enter")
        expect(page.locator(".chat .problem").last).to_contain_text(problem)
        expect(message).to_have_value(MARKUP)
    message.press("Enter")
    expect(page.locator(".chat .thought")).to_have_text([MARKUP] * 6)
    shows_markup_as_text(page, ".from-model", ".from-game", ".problem")
    assert [request["messages"] for request in asked] == [[{"role": "user", "content": MARKUP}]] * 6
    fits_a_phone(page)
    is_accessible(page)


def test_a_chat_and_what_is_typed_outlast_new_weights_another_tab_and_the_end(page, service):
    job_id = service.start(training={"keep_every": 1})
    page.route(CHAT, lambda route: stream(route, "Hello"))
    page.goto(f"/#/jobs/{job_id}/playground")
    expect(page.get_by_text("No weights yet")).to_be_visible()
    service.checkpoint(job_id, 1, keep=True)
    page.get_by_label("Left weights").select_option("1")
    typed = {"System prompt": "Be kind.", "Temperature": "0.5", "Message to both": "Half a"}
    page.get_by_label("Message to both").fill("Hi")
    button(page, "Send").click()
    for label, text in typed.items():
        page.get_by_label(label).fill(text)

    follow(page, "Checkpoints")
    service.checkpoint(job_id, 2, keep=True)
    service.succeed(job_id)
    expect(page.get_by_text("Delivered", exact=True)).to_be_visible()
    follow(page, "Playground")
    expect(page.get_by_label("Right weights")).to_contain_text("Step 2 · delivered")
    for label, text in (typed | {"Left weights": "1", "Right weights": "last"}).items():
        expect(page.get_by_label(label)).to_have_value(text)
    expect(page.locator(".chat .thought")).to_have_text(["Hello"] * 2)
    keep(service, job_id, "base", 0, TurnText(observation="Guess.", move="", invalid=False))
    button(page, "Use a game's opening").click()
    expect(page.get_by_label("Message to both")).to_have_value("Half aGuess.")
    button(page, "Clear").click()
    expect(page.locator(".chat li")).to_have_count(0)


def test_a_move_outlasts_a_failure_and_another_tab_and_each_seat_is_shown_at_the_end(page, service):
    """No sampler runs here, so the game is made up. test_play.py tests the route."""
    job_id = service.start(game={"id": "SecretMafia-v0", "players": 7})
    service.checkpoint(job_id, 1)
    turn = {"by": "model", "observation": "Night.", "move": "[0]", "played": None, "invalid": False}
    begun = GameState(
        players=7, actions=["[1]"], turns=[], observation="Vote.", done=False, outcome=None
    )
    turns, roles = [GameTurn(seat=seat, **turn) for seat in (1, 2, 1)], [None, "Mafia", "Doctor"]
    over = GameState(
        players=7, actions=[], turns=turns, observation="", done=True, outcome="loss", roles=roles
    )
    page.route("**/v1/play", lambda route: route.fulfill(json=begun.model_dump()), times=1)
    page.goto(f"/#/jobs/{job_id}/play")
    expect(page.get_by_label("Your seat").locator("option")).to_have_count(7)
    expect(page.get_by_label("Your seat")).to_have_value("0")
    button(page, "New game").click()
    move = page.get_by_label("Your move")
    expect(move).to_be_focused()
    move.fill("[3]")
    page.route("**/v1/play", lambda route: route.abort(), times=1)
    move.press("Enter")
    expect(page.locator(".match .problem")).to_contain_text("can't be reached")
    is_accessible(page)

    follow(page, "Logs")
    expect(move).to_be_hidden()
    page.go_back()
    page.route("**/v1/play", lambda route: route.fulfill(json=over.model_dump()))
    with page.expect_request("**/v1/play") as sent:
        button(page, "Move").click()
    assert sent.value.post_data_json["actions"] == ["[1]", "[3]"]
    expect(page.get_by_text("You lost")).to_be_visible()
    expect(page.locator(".card", has_text="The model as").locator("header")).to_have_text(
        ["The model as player 1Mafia", "The model as player 2Doctor"]
    )
