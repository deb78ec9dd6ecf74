"""A job's page on a real `scrimmage up`, which trains a tiny model and asks for a key."""

import re
import tarfile

import httpx
import pytest
from playwright.sync_api import expect

from scrimmage.client import Client
from tests.api.harness import KEYS, WEIGHTS_FILE, bearer
from tests.api.local_service import local_service
from tests.dashboard.browser import (
    MARKUP,
    becomes,
    button,
    cells,
    dashboard,
    fits_a_phone,
    follow,
    shows_markup_as_text,
)
from tests.dashboard.form import field
from tests.support import tiny_job, wait_for

pytestmark = pytest.mark.slow

SAMPLING = {"system_prompt": "Be brief.", "chat_template_kwargs": {"mood": "calm"}}


@pytest.fixture(scope="module")
def up(tiny_model, tmp_path_factory):
    data, key = tmp_path_factory.mktemp("service") / "data", KEYS["admin"]
    variables = {"SCRIMMAGE_API_KEY": key}
    with local_service(tiny_model, data, variables=variables, max_retries=0) as service:
        service.client = Client(service.url, key, patience=120)
        yield service


@pytest.fixture(scope="module")
def trained(up, tiny_model, tmp_path_factory):
    """One job, with a game for two, a game for one and a dataset."""
    rows = tmp_path_factory.mktemp("rows") / "rows.csv"
    rows.write_text("n\n" + "".join(f"{n}\n" for n in range(200)))
    job = tiny_job(
        tiny_model,
        game=["tic-tac-toe", "guess-the-number", "dataset"],
        dataset={"file": str(rows), "prompt": "Reply {{ item.n }}", "answer": "{{ item.n }}"},
        training={"steps": 2, "keep_every": 1, "loss": {"type": "dapo", "kl": 0.01}},
        sampling=SAMPLING,
        evaluation={"every": 1, "episodes": 4, "base": False, "temperature": 0},
    )
    ended = up.client.wait(up.client.submit(job).id, timeout=300)
    assert ended.status == "succeeded", ended.error
    return ended


@pytest.fixture
def page(browser, up):
    with dashboard(browser, up.url, KEYS["admin"]) as opened:
        yield opened


def percent(share):
    return f"{round(share * 100, 1):g}%"


def why_it_failed(page, up, job_id):
    assert up.client.wait(job_id, timeout=300).status == "failed"
    page.goto(f"/#/jobs/{job_id}")
    return page.locator(".notice.bad")


def test_a_prompt_that_outgrows_the_context_names_the_setting_to_change(page, up, tiny_model):
    job_id = up.client.submit(tiny_job(tiny_model, sampling={"prompt": "word " * 1500})).id
    expect(why_it_failed(page, up, job_id)).to_contain_text("Shorten sampling.prompt")


def test_a_checkpoint_is_listed_with_its_score_and_downloaded_with_the_key(
    page, up, trained, tmp_path
):
    page.goto(f"/#/jobs/{trained.id}/checkpoints")
    rows, stored = page.locator(".checkpoints tbody tr"), up.client.checkpoints(trained.id)[::-1]
    assert [checkpoint.step for checkpoint in stored] == [2, 1, 0]
    expect(rows).to_contain_text([checkpoint.name for checkpoint in stored])
    becomes(
        lambda: [("Delivered" in name, wins.split()[0]) for name, wins, *_ in cells(rows)],
        [(each.delivered, percent(each.evaluation.win_rate)) for each in stored],
    )
    fits_a_phone(page)

    with page.expect_download() as download:
        button(page, "Download step 1").click()
    assert download.value.suggested_filename == f"{trained.id}@1.tar"
    up.client.download(f"{trained.id}@1", tmp_path)
    with tarfile.open(download.value.path()) as archive:
        weights = archive.extractfile(f"adapter/{WEIGHTS_FILE}").read()
    assert weights == (tmp_path / "adapter" / WEIGHTS_FILE).read_bytes()


def test_the_base_and_a_checkpoint_are_prompted_alike(page, up, trained, tiny_model):
    def reply(model, *messages):
        roles = ["system", "user", "assistant", "user"]
        said = zip(roles, [SAMPLING["system_prompt"], *messages], strict=False)
        body = {
            "model": model,
            "messages": [{"role": role, "content": content} for role, content in said],
            "chat_template_kwargs": SAMPLING["chat_template_kwargs"],
            "temperature": 0,
            "max_tokens": 6,
        }
        assert body | {"stream": True} in asked
        url = f"{up.url}/openai/v1/chat/completions"
        answer = httpx.post(url, json=body, headers=bearer("admin"), timeout=300)
        return answer.raise_for_status().json()["choices"][0]["message"]["content"]

    def send(count):
        message.press("Enter")
        expect(page.locator(".from-game:not([aria-busy])")).to_have_count(count)
        expect(button(page, "Send")).to_be_enabled()

    asked, held = [], []
    page.goto(f"/#/jobs/{trained.id}/checkpoints")
    follow(page, "Chat with step 1")
    page.on("request", lambda sent: sent.method == "POST" and asked.append(sent.post_data_json))
    message = page.get_by_label("Message to both")
    page.get_by_label("Most tokens").fill("6")
    button(page, "Use a game's opening").click()
    expect(message).to_have_value(re.compile("Reply"))
    message.fill(opening := "Guess my number. Reply [number].")  # as that one is drawn by chance
    send(2)
    message.fill("higher")
    send(4)

    replies = []
    for side, model in enumerate((tiny_model, f"{trained.id}@1")):
        replies.append(first := reply(model, opening))
        shown = page.locator(".chat").nth(side).locator(".from-game p")
        becomes(shown.all_text_contents, [first, reply(model, opening, first, "higher")])
    assert replies[0] != replies[1]
    fits_a_phone(page)

    # The tiny model ends a reply too soon to be stopped, so these two are held back.
    page.route("**/chat/completions", lambda route: held.append(route))
    message.fill("lower")
    with page.expect_request("**/chat/completions"):
        message.press("Enter")
    with page.expect_event("requestfailed"):
        button(page, "Stop").click()
    expect(page.get_by_text("Stopped")).to_have_count(2)
    page.get_by_label("Right weights").select_option("2")
    expect(page.locator(".chat li")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Right weights")).to_have_value("2")


@pytest.mark.parametrize("seat", ["First", "Second"])
def test_a_game_is_played_to_its_end_from_either_seat(page, trained, seat):
    page.goto(f"/#/jobs/{trained.id}/checkpoints")
    follow(page, "Play with step 2")
    page.get_by_label("Your seat").select_option(seat)
    page.get_by_label("Seed").fill("7")
    with page.expect_response("**/v1/play") as answer:
        button(page, "New game").click()
    state, move = answer.value.json(), page.get_by_label("Your move")
    assert answer.value.request.post_data_json["weights"] == f"{trained.id}@2"
    assert bool(state["turns"]) == (seat == "Second")

    made = []
    while not state["done"]:
        expect(page.locator(".match .from-game p").last).to_have_text(state["observation"])
        expect(page.get_by_text("The model's side")).to_have_count(0)
        made.append(f"{MARKUP} [{state['observation'][-1]}]")  # the last free cell
        move.fill(made[-1])
        with page.expect_response("**/v1/play") as answer:
            move.press("Enter")
        state = answer.value.json()
        expect(page.locator(".match .from-model p")).to_have_text(made)

    expect(page.locator(f".match .spread .badge.{state['outcome']}")).to_be_visible()
    expect(move).to_be_hidden()
    by_model = [turn["move"] or "nothing" for turn in state["turns"] if turn["by"] == "model"]
    becomes(page.locator(".match + .card .from-model p").all_text_contents, by_model)
    shows_markup_as_text(page, *[".match"] * bool(made))
    fits_a_phone(page)


def test_a_game_for_one_is_watched(page, trained):
    page.goto(f"/#/jobs/{trained.id}/play")
    game = page.get_by_role("combobox", name="Game")
    expect(game.locator("option")).to_have_text(["tic-tac-toe", "guess-the-number"])
    game.select_option("guess-the-number")
    expect(page.get_by_label("Your seat")).to_be_hidden()
    page.get_by_label("Seed").fill("7")
    with page.expect_response("**/v1/play") as answer:
        button(page, "Watch it play").click()
    state = answer.value.json()
    expect(page.locator(".match h2")).to_have_text(f"Step {trained.result.best_step} on seed 7")
    expect(page.locator(f".match .spread .badge.{state['outcome']}")).to_have_text(
        re.compile("^It")
    )
    moves = [turn["move"] or "nothing" for turn in state["turns"]]
    assert moves
    becomes(page.locator(".from-model p").all_text_contents, moves)


def test_a_real_reply_has_its_grade_beside_it(page, up, trained):
    page.goto(f"/#/jobs/{trained.id}/games?game=dataset&stage=final")
    played = next(up.client.episodes(trained.id, stage="final", game="dataset"))
    page.locator(".episode", has_text=f"seed {played.seed}").click()
    prompt, reply = played.turns[0].observation, played.turns[0].move or "nothing"
    expect(page.locator("dialog .grade")).to_have_text("Fail0.00")
    shown = page.locator("dialog .graded p")
    becomes(shown.all_text_contents, [prompt, reply, prompt.removeprefix("Reply ")])


def test_a_job_is_continued_and_watched_and_a_kill_names_the_setting_to_change(page, up, trained):
    """One trainer serves all three, since each takes long to start."""
    page.goto(f"/#/jobs/{trained.id}")
    follow(page, "Continue")
    expect(field(page, "Steps")).to_have_value("4")
    field(page, "Steps").fill("900")
    field(page, "Name").fill("onward")
    button(page, "Start the job").click()
    expect(page.locator("h1")).to_have_text("onward")
    job_id = page.url.rpartition("/")[2]
    up.wait_until(job_id, lambda job: job.step > 3)
    assert [event.step for event in up.client.steps(job_id)][:2] == [3, 4]

    chart = page.get_by_role("img", name=re.compile(r"^Reward, to step"))
    canvas, pixels = chart.locator("canvas"), "canvas => canvas.toDataURL()"
    expect(canvas).to_be_visible()
    label, drawn = chart.get_attribute("aria-label"), canvas.evaluate(pixels)
    expect(chart).not_to_have_attribute("aria-label", label)
    wait_for(lambda: canvas.evaluate(pixels) != drawn)
    for title in ("KL divergence", "Clipped tokens"):
        expect(page.get_by_role("img", name=re.compile(f"^{title}, to step"))).to_be_visible()

    follow(page, "Checkpoints")
    kept = page.locator(".checkpoints tbody tr", has_not_text="Until the next")
    expect(kept.first).to_be_visible()
    expect(kept.nth(kept.count())).to_be_visible()

    up.one("trainer").kill()
    expect(why_it_failed(page, up, job_id)).to_contain_text("training.token_budget")

    page.goto(f"/#/compare?jobs={trained.id},{job_id}")
    expect(page.get_by_role("row", name=re.compile(f"onward.*minus {trained.id}"))).to_be_visible()


def test_a_real_group_is_shown_with_the_text_that_was_trained_on(page, up, trained):
    group = list(up.client.episodes(trained.id, stage="rollout", step=1))
    page.goto(f"/#/jobs/{trained.id}/games?stage=rollout")
    page.get_by_label("Step", exact=True).fill("1")
    page.keyboard.press("Enter")
    expect(page.locator(".episode")).to_have_count(trained.spec.training.num_generations)
    page.locator(".episode").first.click()
    moves = [turn.move for turn in group[0].turns if turn.move]
    expect(page.locator("dialog :is(.conversation, .graded) mark")).to_have_text(moves)
