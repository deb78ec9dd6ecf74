"""A job's Games, and its Before and after."""

import pytest
from playwright.sync_api import expect

from scrimmage.schema.env import ToolCall
from scrimmage.schema.results import TurnText
from tests.api.harness import step
from tests.dashboard.browser import (
    MARKUP,
    becomes,
    button,
    fits_a_phone,
    follow,
    is_accessible,
    shows_markup_as_text,
)
from tests.dashboard.trainer import end, keep
from tests.env.textarena.support import Table

pytestmark = pytest.mark.slow

TURN = TurnText(observation="Your move.", move="[4]", invalid=False)


def train(service, job_id, numbers, size=6):
    for number in numbers:
        for _ in range(size):
            keep(service, job_id, "rollout", number, TURN, seed=number)
    service.write(job_id, *map(step, numbers))
    service.round()


def titles(newest, oldest):
    return [f"Training, step {number}" for number in range(newest, oldest - 1, -1)]


def test_a_win_is_a_real_one_and_forfeits_are_a_choice_of_their_own(page, service):
    job_id = service.start(game="tic-tac-toe")
    for seed in range(9):
        facts = {"game": "tic-tac-toe", "split": "test", "opponent_forfeited": seed > 0}
        keep(service, job_id, "final", 1, TURN, seed=seed, **facts)
    page.goto(f"/#/jobs/{job_id}/games")
    badges = page.locator(".episode .badge")
    expect(badges).to_have_count(9)
    page.get_by_label("Outcome").select_option(label="Win")
    expect(badges).to_have_text(["Win"])
    page.get_by_label("Outcome").select_option(label="Opponent forfeited")
    expect(badges).to_have_text(["Opponent forfeited"] * 8)

    follow(page, "Before and after")
    seeds = page.get_by_label("Seed").locator("option")
    expect(seeds).to_have_text(["0 (Win)", *(f"{n} (Opponent forfeited)" for n in range(1, 9))])
    follow(page, "Games")
    page.reload()
    expect(badges).to_have_text(["Opponent forfeited"] * 8)


def test_games_follow_a_job_to_its_end_and_keep_what_is_typed_and_open(page, service):
    job_id = service.start()
    page.goto(f"/#/jobs/{job_id}/games")
    expect(page.get_by_text("No games yet")).to_be_visible()
    train(service, job_id, [1])
    page.get_by_label("Seed").fill("12")
    page.locator(".episode").first.click()
    train(service, job_id, [2])
    expect(page.locator(".batch h2")).to_have_text(titles(2, 1))

    keep(service, job_id, "final", 2, TURN, split="test")
    service.succeed(job_id)
    expect(page.locator(".title .badge")).to_have_text("Succeeded")
    first, *others = titles(2, 1)
    expect(page.locator(".batch h2")).to_have_text([first, "Final, step 2", *others])
    expect(page.get_by_role("dialog")).to_have_accessible_name("Training, step 1")
    page.keyboard.press("Escape")
    expect(page.locator(".batch").last.locator(".episode").first).to_be_focused()
    expect(page.get_by_label("Seed")).to_have_value("12")


def test_groups_of_six_stay_whole_and_in_place_as_the_job_goes_on(page, service):
    job_id = service.start(training={"num_generations": 6})
    train(service, job_id, range(1, 15))
    page.goto(f"/#/jobs/{job_id}/games")
    headings, whole = page.locator(".batch h2"), page.get_by_text("A group of 6")
    expect(headings).to_have_text(titles(14, 9))
    expect(whole).to_have_count(6)
    button(page, "Look further back").click()
    expect(whole).to_have_count(12)
    card = page.locator(".batch", has_text="step 8").locator(".episode").first
    expect(card).to_be_focused()

    place = card.bounding_box()["y"]
    train(service, job_id, range(15, 22))
    expect(headings).to_have_text(titles(21, 3))
    becomes(lambda: card.bounding_box()["y"], pytest.approx(place, abs=2))
    expect(card).to_be_focused()
    button(page, "Look further back").click()
    expect(whole).to_have_count(21)

    train(service, job_id, range(22, 28), size=100)
    expect(page.get_by_text("has stopped following the job")).to_be_in_viewport()
    service.succeed(job_id)
    button(page, "Show the newest games").click()
    expect(headings).to_have_text(titles(27, 27))


def test_a_job_that_fails_on_ties_shows_the_games_that_tied(page, service):
    """tests/trainer/test_failures.py shows that a trainer keeps these."""
    job_id = service.start(game="wordle", training={"num_generations": 2})
    for seed in (2, 2, 3, 3, 4, 4, 5, 5):
        keep(service, job_id, "rollout", 1, TURN, game="wordle", seed=seed, tied=True, advantage=0)
    end(service, job_id, status="failed", error="6 groups in a row tied.")
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".notice.bad")).to_contain_text("6 groups in a row")
    follow(page, "See the games that tied")
    expect(page.locator(".batch h2")).to_have_text(["Tied, not trained on"] * 4)
    expect(page.get_by_text("A group of 2 on wordle")).to_have_count(4)
    page.locator(".episode").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("none of it was trained on")
    expect(page.locator("dialog mark")).to_have_count(0)


def test_before_and_after_follows_a_job_to_its_end(page, service):
    job_id = service.start()
    page.goto(f"/#/jobs/{job_id}/before-after")
    expect(page.get_by_text("Nothing to compare yet")).to_be_visible()
    columns = page.locator(".side-by-side h2")
    keep(service, job_id, "base", 0, TURN, split="test", outcome="loss")
    expect(columns).to_have_text(["Base model"])
    keep(service, job_id, "train", 0, TURN, split="eval")
    for number in (1, 2):
        keep(service, job_id, "train", number, TURN, split="eval")
        train(service, job_id, [number])
        expect(columns).to_have_text([f"Progress check, step {n}" for n in (0, number)])

    keep(service, job_id, "warm_start", 0, TURN, split="test", outcome="loss")
    keep(service, job_id, "final", 0, TURN, split="test", outcome="draw")
    service.succeed(job_id)
    expect(columns).to_have_text(["Base model", "Warm start", "Final (no RL added)"])
    expect(page.get_by_label("Seed")).to_have_text("0 (Draw)")


def test_a_seed_that_is_not_kept_says_which_are(page, service):
    job_id = service.start()
    for seed in {*range(16)} - {13}:
        keep(service, job_id, "base", 0, TURN, split="test", seed=seed)
    page.goto(f"/#/jobs/{job_id}/before-after?seed=50")
    said = page.locator(".state", has_text="Seed 50 isn't kept")
    expect(said).to_contain_text("This job has seeds 0 to 12, 14 and 15.")
    expect(page.locator(".side-by-side")).to_have_count(0)
    page.get_by_label("Seed").select_option("0")
    button(page, "Reward").click()
    expect(page.locator("dialog .facts")).to_contain_text("seed 0")


def test_a_seed_is_shown_before_and_after_as_tiles(page, service):
    job_id = service.start(game="wordle")
    seed = 2**62 + 1  # which a JavaScript number can't hold
    for stage, number, move, played, marks in [
        ("base", 0, "[apple] or rather [crane]<think>[pains]</think>", "[crane]", "X G G Y X"),
        ("final", 9, "[ t r a i n ]", "[train]", "G G G G G\n t r a i n"),
    ]:
        turn = TurnText(observation="Guess.", move=move, invalid=False, played=played)
        facts = {"game": "wordle", "split": "test", "seed": seed, "final_observation": marks}
        keep(service, job_id, stage, number, turn, outcome="win" if number else "loss", **facts)
    page.goto(f"/#/jobs/{job_id}/before-after?seed={seed}")

    expect(page.locator(".side-by-side h2")).to_have_text(["Base model", "Final, step 9"])
    expect(page.locator(".guess")).to_have_text(["crane", "train"])
    expect(page.locator(".guess").first.locator(".right")).to_have_text(["r", "a"])
    expect(page.locator(".guess").first.locator(".near")).to_have_text(["n"])


def test_a_real_game_of_textarenas_wordle_is_shown_as_tiles(page, service):
    table, turns = Table("Wordle-v0"), []
    table.state["secret_word"] = "train"
    for move in ("I say [crane]", "[zzzzz]", "[moist]", "[train]"):
        seen, after = table.position.observation, table.play(move)
        turns += [TurnText(observation=seen, move=move, invalid=after.invalid, played=after.played)]
    job_id = service.start(game="Wordle-v0")
    keep(service, job_id, "base", 0, *turns, game="Wordle-v0", final_observation=after.observation)
    page.goto(f"/#/jobs/{job_id}/games")

    expect(page.locator(".board > *")).to_have_text(["crane", "zzzzz", "moist", "train"])
    expect(page.locator(".board .refused")).to_have_text("zzzzz")
    for mark, letters in {"right": "ratrain", "near": "nit", "absent": "cemos"}.items():
        expect(page.locator(f".tile.{mark}")).to_have_text(list(letters))
    page.locator(".episode").click()
    expect(page.locator("dialog .guess")).to_have_count(3)
    fits_a_phone(page)
    is_accessible(page)


def test_html_from_a_model_shows_as_text(page, service):
    job_id = service.start()
    turn = TurnText(observation=MARKUP, move=MARKUP, invalid=False, signals={MARKUP: 1})
    keep(service, job_id, "rollout", 1, turn)
    keep(service, job_id, "base", 0, turn, split="test", game="wordle")
    page.goto(f"/#/jobs/{job_id}/games")
    shows_markup_as_text(page, ".preview", ".board")
    page.locator(".episode").first.click()
    shows_markup_as_text(page, "dialog mark", "dialog .from-game p", "dialog .notes")


def test_a_grade_stands_beside_its_reply(page, service):
    rows = "n\n" + "".join(f"{n}\n" for n in range(200))
    file = service.http.post("/v1/files?name=rows.csv", content=rows).json()["id"]
    dataset = {"file": file, "prompt": "{{ item.n }}", "answer": "{{ item.n }}"}
    job_id = service.start(game="dataset", dataset=dataset)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "assistant", "content": MARKUP}]
    parts = {"name": 0.5, MARKUP: 0}
    turn = TurnText(messages=chat, observation="Who?", move=MARKUP, invalid=False, signals=parts)
    ending = "Grade: 0.25, which fails.\nReference: Ada\nLovelace"
    facts = {"game": "dataset", "outcome": "loss", "score": 0.25, "final_observation": ending}
    keep(service, job_id, "rollout", 1, turn, **facts)
    end(service, job_id, status="failed", error="Out of memory.")

    page.goto(f"/#/jobs/{job_id}/games")
    reply, grade = page.locator(".episode .reply p"), page.locator(".episode .grade")
    expect(grade).to_have_text(f"Fail0.25name 0.50{MARKUP} 0.00")
    expect(page.locator(".tabs").get_by_text("Play", exact=True)).to_have_count(0)

    def stand_side_by_side():
        left, right = reply.bounding_box(), grade.bounding_box()
        return left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]

    becomes(stand_side_by_side, True)
    fits_a_phone(page)
    reply.click()
    shown = ["Be brief.", MARKUP, "Who?", MARKUP, "Ada Lovelace"]
    expect(page.locator("dialog .graded p")).to_have_text(shown)
    shows_markup_as_text(page, "dialog mark", "dialog .grade")
    is_accessible(page)


def test_a_seat_its_stop_reason_and_its_tool_calls_are_shown(page, service):
    job_id = service.start()
    move = ToolCall(name="look_up", arguments={"item": MARKUP[:4], "order": 2**62 + 1}).move
    turn = TurnText(observation="Shop.", move=move, reply=f"<call>{move}", invalid=False)
    seat = {"seat": 2, "role": "Doctor", "opponent": "self", "episode": 0, "advantage": 0.5}
    keep(service, job_id, "rollout", 1, turn, stop_reason="turn_limit", **seat)
    keep(service, job_id, "rollout", 2, stop_reason="game_over", **seat)

    page.goto(f"/#/jobs/{job_id}/games")
    page.get_by_role("combobox", name="Stop reason").select_option("Turn limit")
    expect(page.locator(".episode")).to_have_count(1)
    call = f'look_up(item="<img", order={2**62 + 1})'
    expect(page.locator(".preview")).to_have_text(call)
    page.locator(".episode", has_text="episode 1, player 2 (Doctor) · advantage +0.5").click()
    expect(page.locator("dialog .facts")).to_contain_text("Stop reason: Turn limit")
    expect(page.locator("dialog .call")).to_have_text(call)
    expect(page.locator("dialog .conversation mark")).to_have_text(turn.reply)
    follow(page, "Show its group")
    expect(page.get_by_label("Step", exact=True)).to_have_value("1")
