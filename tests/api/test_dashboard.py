"""The dashboard in headless Chromium, with trainers that the test plays by hand."""

import json
import re

import pytest
from playwright.sync_api import expect

from scrimmage.process.children import free_port
from scrimmage.schema.env import GameInfo, GameList, ToolCall
from scrimmage.schema.events import Evaluated, Finished, GameStep, Totals, Warned
from scrimmage.schema.play import GameState, GameTurn
from scrimmage.schema.results import Difference, Gain, Input, Pairing, PlayerResult, TurnText
from tests.api.browser import (
    MARKUP,
    button,
    cells,
    chromium,
    dashboard,
    fits_a_phone,
    follow,
    shows_markup_as_text,
    sign_in,
    upload,
)
from tests.api.harness import KEYS, RESULT, serving, step, transcript
from tests.api.long_job import evaluation, long_job
from tests.comparisons import leave_result
from tests.support import wait_for

pytestmark = pytest.mark.slow

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, service):
    with serving(service.app) as url, dashboard(browser, url) as opened:
        opened.goto("/")
        sign_in(opened, KEYS["admin"])
        expect(opened.get_by_text("No jobs yet")).to_be_visible()
        yield opened


def keep(service, job_id, stage, number, *turns, **fields):
    episode = transcript(stage, number, 0).model_copy(update={"turns": list(turns), **fields})
    service.attempt(job_id).episodes.mkdir(exist_ok=True)
    path = service.attempt(job_id).episodes / f"{number:07}-{stage}.jsonl"
    path.write_text(episode.model_dump_json() + "\n")


def end(service, job_id, **verdict):
    service.write(job_id, Finished(**verdict))
    service.set_state(job_id, "ended")
    service.round()


def test_a_damaged_job_is_shown_once_the_rate_limit_allows(page, service, redis):
    job_id = service.succeed(service.start())
    service.run(job_id).job_file.put(b"{")
    redis.flushall()
    redis.set("scrimmage:requests:admin:0", 10**6, ex=4)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_text("requests a minute")).to_be_visible()
    expect(page.get_by_text("The job is damaged: job.json")).to_be_visible()
    expect(page.get_by_text("Damaged", exact=True)).to_be_visible()


def test_html_from_a_model_or_a_user_shows_as_text(page, service):
    job_id = service.start(name=MARKUP, labels={"note": MARKUP})
    turn = TurnText(observation=MARKUP, move=MARKUP, invalid=False, signals={MARKUP: 1})
    keep(service, job_id, "rollout", 1, turn)
    keep(service, job_id, "base", 0, turn, split="test", game="wordle")
    service.attempt(job_id).log.write_text(MARKUP)
    service.write(job_id, step(1, reward_parts={MARKUP: 1}), Warned(code="x", message=MARKUP))
    end(service, job_id, status="failed", error=MARKUP)

    def shows(address, *selectors):
        page.goto(f"/#{address}")
        shows_markup_as_text(page, *selectors)

    shows("/", "a.name", ".clipped", ".labels")
    follow(page, f"note={MARKUP}")
    follow(page, "Compare as a sweep")
    shows_markup_as_text(page, "h1", ".sweep")
    shows(f"/compare?jobs={job_id}", ".picks", ".legend")
    shows(f"/jobs/{job_id}", "h1", ".notice.bad", ".notice.warn", ".legend")
    shows(f"/jobs/{job_id}/logs", ".log")
    shows(f"/jobs/{job_id}/details", "td")
    shows(f"/jobs/{job_id}/games", ".preview", ".board")
    page.locator(".episode").first.click()
    expect(page.locator("dialog .conversation mark")).to_have_text(MARKUP)
    expect(page.locator("dialog .from-game p")).to_have_text(MARKUP)


def test_a_reply_stays_text_and_one_that_breaks_off_is_not_built_on(page, service):
    """The tiny model writes no markup, and a real stream can't be made to fail at a set place."""
    job_id = service.start()
    service.checkpoint(job_id, 1)
    chunk = {"choices": [{"delta": {"reasoning": MARKUP, "content": MARKUP}}]}
    endings = [json.dumps({"error": {"message": MARKUP}}), None, "[DONE]"]
    asked = []

    def answer(route):
        asked.append(route.request.post_data_json)
        ending = "[DONE]" if job_id not in asked[-1]["model"] else endings.pop(0)
        route.fulfill(body="".join(f"data: {e}\r\n\r\n" for e in (json.dumps(chunk), ending) if e))

    page.route("**/chat/completions", answer)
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


def test_a_sweep_is_ranked_on_the_eval_split_and_only_the_best_shows_its_test(page, service):
    jobs = {}
    # The rate that is best on the test split isn't the best on the eval split.
    for rate, seed, wins, test in [(1, 0, 20, 91), (1, 1, 30, 93), (2, 0, 60, 41), (2, 1, 80, 47)]:
        fields = {"labels": {"sweep": "lr"}, "training": {"learning_rate": rate / 10}}
        jobs[wins] = job_id = service.start(name=f"wins {wins}", seed=seed, **fields)
        leave_result(service.run(job_id), wins, test)
        end(service, job_id, status="succeeded")
    service.submit(name="apart")

    page.goto("/#/?status=")
    expect(page.locator("a.name")).to_have_count(5)
    follow(page, "sweep=lr")
    expect(page.locator("td.wins b")).to_have_text(["80%", "60%", "30%", "20%"])
    expect(page.locator("a.name")).to_have_count(4)
    fits_a_phone(page)
    follow(page, "Compare as a sweep")
    first, second = cells(page.locator(".sweep tbody tr"))
    assert first[:3] == ["1", "0.2", "70% ± 14.1%"]
    assert second[:3] == ["2", "0.1", "25% ± 7.1%"]
    assert second[5].startswith(f"{MINUS}45 pts (")
    expect(page.locator(".best .value")).to_have_text(["wins 80", "70% ± 14.1%", "44% ± 4.2%"])
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("9[123]%"))
    fits_a_phone(page)
    page.get_by_label("Rank by").select_option("Score")
    expect(page.locator(".best .value").last).to_have_text("0.44 ± 0.04")

    page.goto(f"/#/compare?jobs={jobs[20]},{jobs[60]}")
    pair = page.get_by_role("row", name="wins 60 minus wins 20")
    expect(pair).to_contain_text(re.compile(r"\+40 pts \(\+3\d to \+[45]\d\)Wins more"))
    expect(page.locator(".best .value")).to_have_text(["wins 60", "60%", "41%"])
    expect(page.get_by_role("main")).not_to_contain_text("91%")
    fits_a_phone(page)

    page.goto("/#/sweep?label=sweep=other")
    expect(page.get_by_text("No job has this label")).to_be_visible()


def test_an_evaluation_job_is_written_in_the_form_and_waits_for_its_player(page, service):
    source = service.start(game="tic-tac-toe", training={"keep_every": 2})
    follow(page, "New job")
    page.get_by_label("Game", exact=True).select_option("tic-tac-toe")
    page.get_by_label("Kind").select_option("eval")
    expect(page.get_by_label("Learning rate")).to_have_count(0)
    page.get_by_label("Labels").fill("team=red\nnote = a=b, c")
    players = page.get_by_label("Players")
    players.fill(f"{source}@2\nperfct")
    button(page, "Start the job").click()
    expect(players).to_have_accessible_description(re.compile("Line 2: .*'perfect'"))
    players.fill(f"{source}@2\nperfect\n")
    fits_a_phone(page)
    button(page, "Start the job").click()

    expect(page.locator(".title .badge")).to_have_text("Waiting")
    expect(page.locator(".labels a")).to_have_text(["team=red", "note=a=b, c"])
    expect(page.get_by_text("No leaderboard yet")).to_be_visible()
    expect(page.locator(".tabs a")).to_have_text(["Leaderboard", "Games", "Logs", "Details"])
    follow(page, "Clone")
    expect(players).to_have_value(f"{source}@2\nperfect")
    page.go_back()
    page.locator(".notice.info").get_by_role("link", name=source).click()
    expect(page.locator("h1")).to_have_text(source)


def test_a_leaderboard_reads_each_pairing_from_both_sides(page, service):
    job_id = service.start(kind="eval", game="tic-tac-toe", players=["random", "perfect"])
    players = [
        PlayerResult(**dict(evaluation(0)), player=name, rating=rating, rating_ci=(900, 1200))
        for name, rating in ((MARKUP, 1100), ("random", 900))
    ]
    players[1].held_out = False
    counts = {"wins": 1, "draws": 2, "losses": 4, "forfeits": 8, "opponent_forfeits": 5}
    pairing = Pairing(
        match=1,
        player="random",
        opponent=MARKUP,
        episodes=20,
        points=0.35,
        points_ci=(0.2, 0.45),
        distinct_games=20,
        **counts,
    )
    result = RESULT.model_copy(update={"players": players, "pairings": [pairing]})
    service.run(job_id).result_file.put(result.model_dump_json().encode())
    end(service, job_id, status="succeeded")

    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".meeting.win")).to_have_text(f"65%12{DASH}2{DASH}6")
    expect(page.locator(".meeting.loss")).to_have_text(f"35%6{DASH}2{DASH}12")
    expect(page.get_by_role("row").filter(has=page.locator(".win"))).to_contain_text(MARKUP)
    expect(page.get_by_text("weren't held out from training for random.")).to_be_visible()
    shows_markup_as_text(page, ".standings", ".head-to-head th")


def test_a_failed_job_goes_on_with_what_the_form_shows(page, service):
    earlier = service.succeed(service.start())
    training = {"steps": 9, "keep_every": 2, "token_budget": 4096, "learning_rate": 0.5}
    source = service.start(init_from=earlier, labels={"a.b": "1", "c": "2"}, training=training)
    service.round()
    service.checkpoint(source, 4, keep=True)
    page.goto(f"/#/jobs/{source}")
    expect(page.locator(".title .badge")).to_have_text("Running")
    expect(page.get_by_role("link", name="Continue")).to_have_count(0)
    end(service, source, status="failed", error="Out of memory.")

    follow(page, "Continue")
    expect(page.get_by_label("Steps", exact=True)).to_have_value("9")
    page.get_by_label("Keep weights every").clear()
    page.get_by_label("Labels").fill("c=2")
    page.get_by_text("More settings").click()
    page.get_by_label("Token budget").fill("1024")
    button(page, "Start the job").click()
    expect(page.locator(".page-head")).to_contain_text(f"continues {source}")

    made, given, _ = (job["spec"] for job in service.http.get("/v1/jobs").json()["data"])
    del given["training"]["keep_every"]
    given["training"]["token_budget"] = 1024
    assert made == given | {"init_from": None, "resume_from": source, "labels": {"c": "2"}}


def test_a_long_job_opens_on_a_small_part_of_its_data(page, service):
    job_id = long_job(service)
    answers = []
    page.on("response", lambda response: job_id in response.url and answers.append(response))
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_role("img", name="Win rate, to step 5,000")).to_be_visible()
    expect(page.get_by_text("Said once, long ago.")).to_be_visible()
    follow(page, "Games")
    expect(page.locator(".episode")).to_have_count(32)
    page.get_by_label("Outcome").select_option("draw")
    expect(page.get_by_text("None in the latest steps")).to_be_visible()

    # Polls repeat with the time that passes, so each address counts once.
    sizes = {answer.url: int(answer.headers["content-length"]) for answer in answers}
    assert sum(sizes.values()) < 200_000


def test_a_seed_is_shown_before_and_after_as_tiles(page, service):
    job_id = service.start(game="wordle")
    seed = 2**62 + 1  # which a JavaScript number can't hold
    for stage, number, move, played, marks in [
        ("base", 0, "[apple] or rather [crane]<think>[pains]</think>", "[crane]", "X G G Y X"),
        ("final", 9, "[ t r a i n ]", "[train]", "G G G G G\n t r a i n"),
    ]:
        turn = TurnText(observation="Guess.", move=move, invalid=False, played=played)
        facts = {"game": "wordle", "split": "test", "seed": seed, "final_observation": marks}
        keep(service, job_id, stage, number, turn, **facts)
    page.goto(f"/#/jobs/{job_id}/before-after")

    expect(page.locator(".side-by-side h2")).to_have_text(["Base model", "Final, step 9"])
    expect(page.locator(".guess")).to_have_text(["crane", "train"])
    expect(page.locator(".guess").first.locator(".right")).to_have_text(["r", "a"])
    expect(page.locator(".guess").first.locator(".near")).to_have_text(["n"])


def test_errors_stand_beside_their_fields_and_lose_nothing(page, service):
    follow(page, "New job")
    page.get_by_label("Name", exact=True).fill("kept")
    page.get_by_label("Game", exact=True).select_option("wordle")
    steps = page.get_by_label("Steps", exact=True)
    steps.fill("many")
    button(page, "Start the job").click()
    expect(steps).to_be_focused()
    expect(steps).to_have_accessible_description(re.compile("valid integer"))

    steps.fill("7")
    page.get_by_text("Game options").click()
    page.get_by_label("Secret").fill("toolong")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Secret")).to_have_accessible_description(re.compile("5 letters"))
    expect(steps).not_to_have_attribute("aria-invalid", "true")

    button(page, "Edit as text").click()
    text = page.get_by_label("The job, as YAML or JSON")
    assert json.loads(text.input_value())["training"]["steps"] == 7
    text.fill(text.input_value().replace("toolong", "train"))
    button(page, "Start the job").click()
    expect(page.locator("h1")).to_have_text("kept")

    follow(page, "Clone")
    button(page, "Start the job").click()
    expect(page.locator("h1")).to_have_text("kept")
    clone, first = service.http.get("/v1/jobs").json()["data"]
    assert clone["spec"] == first["spec"]
    assert first["spec"]["game"] == {"id": "wordle", "options": {"secret": "train"}}


def test_jobs_are_paused_resumed_and_compared(page, service):
    mixture = service.start(name="both", game=["wordle", "countdown"])
    by_game = {name: evaluation(1) for name in ("wordle", "countdown")}
    service.write(
        mixture, step(1, win_rate=0.25), Evaluated(evaluation=evaluation(1, by_game=by_game))
    )
    other = service.start(name="other", training={"learning_rate": 0.5})
    service.write(other, step(1, win_rate=0.75))
    waiting = service.submit(name="waiting")

    expect(page.get_by_text("Queued, place 1")).to_be_visible()
    button(page, "Pause waiting").click()
    expect(button(page, "Resume waiting")).to_be_focused()
    assert service.job(waiting)["status"] == "paused"
    page.keyboard.press("Enter")
    wait_for(lambda: service.job(waiting)["status"] == "queued")

    follow(page, "both")
    expect(page.get_by_role("img", name="Win rate in countdown, to step 1")).to_be_visible()
    page.get_by_role("main").get_by_role("link", name="Compare").click()
    page.get_by_role("checkbox", name="other").check()
    expect(page.locator(".legend span")).to_have_text(["both 25%", "other 75%"])
    expect(page.get_by_role("row", name="training.learning_rate")).to_contain_text("0.5")


def test_a_key_sees_its_own_jobs_and_stays_out_of_addresses(page, service):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    service.submit("ada", name="hers")
    his = service.submit("bo", name="his")
    button(page, "Sign out").click()
    sign_in(page, "not-a-key")
    expect(page.get_by_text("That key isn't known here.")).to_be_visible()
    sign_in(page, KEYS["ada"])
    expect(page.locator("a.name")).to_have_text(["hers"])

    page.context.set_offline(True)
    expect(page.locator("#outage")).to_contain_text("can't be reached")
    page.context.set_offline(False)
    expect(page.locator("#outage")).to_be_hidden()

    page.goto(f"/#/jobs/{his}")
    expect(page.get_by_text("No such job")).to_be_visible()
    assert not any(KEYS["ada"] in address for address in addresses)
    assert page.evaluate("localStorage.length") == 0


ROWS = f'"the text",intent\n"{MARKUP.replace(chr(34), chr(34) * 2)}",{{{{ 7 }}}}\n' + "".join(
    f"song {n},play\n" for n in range(200)
)
MATCH = {"type": "string_check", "input": "{{ sample.output_text }}", "operation": "eq"}


def start(page, service):
    """Submits the form, and gives the settings that the service kept."""
    button(page, "Start the job").click()
    expect(page.locator(".tabs")).to_be_visible()
    return service.job(page.url.rpartition("/")[2])["spec"]


def test_a_dataset_is_uploaded_previewed_graded_and_continued(page, service):
    follow(page, "New job")
    task = page.get_by_label("Task")
    expect(task.locator("option")).to_have_text(["A game", "A dataset"])
    task.select_option("A dataset")
    file, prompt, answer = (
        page.get_by_label(label, exact=True)
        for label in ("Data file", "Prompt template", "Answer template")
    )
    button(page, "Start the job").click()
    expect(file).to_have_accessible_description(re.compile("^Upload a file"))
    upload(page, "data file", "torn.jsonl", '{"a": 1}\n{"a": \n')
    expect(file).to_have_accessible_description(re.compile("torn.jsonl.*line 2", re.I))
    button(page, "Delete data file").click()
    button(page, "Delete the file").click()
    expect(file.locator("option")).to_have_text(["None"])

    upload(page, "data file", "rows.csv", ROWS)
    expect(page.locator(".first-rows th")).to_have_text(["the text", "intent"])
    prompt.fill("Name it: {{ item.intnt }}")
    expect(prompt).to_have_accessible_description(re.compile("'intent'"))
    prompt.fill("Name it: ")
    button(page, "the text").click()
    answer.focus()
    button(page, "intent").click()
    expect(page.locator(".first-rows td.answer").first).to_have_text("{{ 7 }}")
    assert cells(page.locator(".first-rows tbody tr"))[1] == ["Name it: song 0", "play"]
    shows_markup_as_text(page, ".first-rows .prompt")

    page.get_by_label("Grade by").select_option("json")
    text = page.get_by_label("Grader JSON")
    text.fill('{\n"type": multi}')
    button(page, "Start the job").click()
    expect(text).to_have_accessible_description(re.compile("^It isn't valid JSON"))
    part = MATCH | {"reference": "{{ item.intent }}"}
    grader = {"type": "multi", "graders": {"exact": part}, "calculate_output": "exact"}
    text.fill(json.dumps(grader).replace('"eq"', '"equals"'))
    button(page, "Start the job").click()
    expect(text).to_have_accessible_description(re.compile(r"^graders\.exact\.operation: "))
    text.fill(json.dumps(grader))
    upload(page, "test file", "test.csv", "the text,intent\nrain,weather\n")
    fits_a_phone(page)
    made = start(page, service)

    files = {each["name"]: each["id"] for each in service.http.get("/v1/files").json()["data"]}
    assert made["dataset"] == {
        "file": files.pop("rows.csv"),
        "test_file": files.pop("test.csv"),
        "prompt": 'Name it: {{ item["the text"] }}',
        "answer": "{{ item.intent }}",
    }
    assert (files, made["grader"]["graders"]["exact"]["operation"]) == ({}, "eq")
    source = page.url.rpartition("/")[2]
    service.round()
    service.checkpoint(source, 2)
    end(service, source, status="failed", error="Out of memory.")

    follow(page, "Clone")
    button(page, "Edit as text").click()
    button(page, "Edit in the form").click()
    assert start(page, service) == made
    page.goto(f"/#/new?resume={source}")
    page.get_by_label("Test file", exact=True).select_option("")
    page.get_by_label("Grade by").select_option("match")
    del made["grader"], made["dataset"]["test_file"]
    assert start(page, service) == made | {"resume_from": source}


def test_a_grade_stands_beside_its_reply_and_a_failed_grader_is_counted(page, service):
    file = service.http.post("/v1/files?name=rows.csv", content=ROWS).json()["id"]
    dataset = {"file": file, "prompt": "{{ item['the text'] }}", "answer": "{{ item.intent }}"}
    job_id = service.start(game="dataset", dataset=dataset)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "assistant", "content": MARKUP}]
    parts = {"name": 0.5, MARKUP: 0}
    turn = TurnText(messages=chat, observation="Who?", move=MARKUP, invalid=False, signals=parts)
    ending = "Grade: 0.25, which fails.\nReference: Ada\nLovelace"
    facts = {"game": "dataset", "outcome": "loss", "score": 0.25, "final_observation": ending}
    keep(service, job_id, "rollout", 1, turn, **facts)
    tests = [evaluation(0, "base"), evaluation(1, "final", unscored=3)]
    totals = Totals(episodes=8, unscored_episodes=2)
    service.write(job_id, step(1, totals=totals), *(Evaluated(evaluation=each) for each in tests))
    change = Difference(difference=0.1, ci=(0, 0.2))
    changes = dict.fromkeys(["win_rate", "invalid_rate", "mean_score"], change)
    gain = Gain(**changes, mean_reward=Difference(difference=-0.9, ci=(-1, 0)), paired=False)
    inputs = {"dataset.file": Input(name=MARKUP, sha256="ab" * 32, size=1200)}
    found = {"evaluations": tests, "gain": {"final_over_base": gain}, "inputs": inputs}
    service.run(job_id).result_file.put(RESULT.model_copy(update=found).model_dump_json().encode())
    end(service, job_id, status="succeeded")

    page.goto(f"/#/jobs/{job_id}")
    last_two = [row[-2:] for row in cells(page.locator(".result tbody tr"))]
    assert last_two == [["0.50", "0"], ["0.50", "3"], [f"{MINUS}0.90", ""]]
    expect(page.get_by_text("2 training episodes unscored")).to_be_visible()
    expect(page.get_by_text("between separate samples")).to_be_visible()
    assert "Play" not in page.locator(".tabs a").all_inner_texts()
    follow(page, "Details")
    assert cells(page.locator(".inputs tbody tr")) == [
        [f"{MARKUP} dataset.file · 1.2 kB", "ab" * 32]
    ]

    follow(page, "Games")
    reply, grade = page.locator(".episode .reply p"), page.locator(".episode .grade")
    expect(grade).to_have_text(f"Fail0.25name 0.50{MARKUP} 0.00")
    left, right = reply.bounding_box(), grade.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    fits_a_phone(page)
    reply.click()
    shown = ["Be brief.", MARKUP, "Who?", MARKUP, "Ada Lovelace"]
    expect(page.locator("dialog .graded p")).to_have_text(shown)
    shows_markup_as_text(page, "dialog mark", "dialog .grade")


class TestWhereCodeIsAllowed:
    @pytest.fixture
    def service(self, make_service):
        nowhere = f"http://127.0.0.1:{free_port()}"
        listed = {"id": "lab/echo", "url": nowhere, "job_options": ["size", "rules"]}
        return make_service(allow_code=True, max_code_bytes=1024, openenv_servers=[listed])

    def test_a_game_is_uploaded_and_its_tool_calls_are_shown(self, page, service):
        follow(page, "New job")
        expect(page.locator("optgroup[label=lab] option")).to_have_text(["lab/echo"])
        page.get_by_label("Game", exact=True).select_option("lab/echo")
        page.get_by_text("Game options").click()
        expect(page.get_by_text("It takes size, rules.")).to_be_visible()
        page.get_by_label("Task").select_option("Your own game")
        file = page.get_by_label("Game file", exact=True)
        upload(page, "game file", "large.py", "#" * 2000)
        expect(file).to_have_accessible_description(re.compile("^large.py is 2 kB"))
        upload(page, "game file", "shop.py", "# No trainer runs it here.")
        chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
        upload(page, "warm-start file", "chats.jsonl", json.dumps({"messages": chat}))
        page.get_by_label("Options as JSON").fill('{"size": 3}')
        made = start(page, service)
        files = {each["name"]: each["id"] for each in service.http.get("/v1/files").json()["data"]}
        assert made["game"] == {"id": "shop", "file": files["shop.py"], "options": {"size": 3}}
        assert made["warm_start"]["file"] == files["chats.jsonl"]
        expect(page.get_by_role("link", name="Playground")).to_be_visible()
        expect(page.get_by_role("link", name="Play", exact=True)).to_have_count(0)

        job_id = page.url.rpartition("/")[2]
        service.round()
        move = ToolCall(name="look_up", arguments={"item": MARKUP[:4], "order": 2**62 + 1}).move
        turn = TurnText(observation="Shop.", move=move, reply=f"<call>{move}", invalid=False)
        keep(service, job_id, "rollout", 1, turn, game="shop")
        follow(page, "Games")
        call = f'look_up(item="<img", order={2**62 + 1})'
        page.locator(".preview", has_text=call).click()
        expect(page.locator("dialog .call")).to_have_text(call)
        expect(page.locator("dialog .conversation mark")).to_have_text(turn.reply)
        page.keyboard.press("Escape")
        follow(page, "Clone")
        assert start(page, service) == made


def test_the_catalogue_and_the_form_say_how_far_a_game_was_checked(page):
    """The listing is made up, since no game that is served should stay unsound."""
    checks = {"checked": "played", "random_score": 0.25, "random_win_rate": 0.2, "revision": 2}
    games = [
        GameInfo(id="table", players=3, player_counts=[3, 4, 5], corrections=[MARKUP], **checks),
        GameInfo(id="luck", unsound=MARKUP, longest=101, **checks),
    ]
    listing = GameList(data=games).model_dump(mode="json")
    page.route("**/v1/games", lambda route: route.fulfill(json=listing))
    follow(page, "Catalogue")
    table, luck = cells(page.locator("tbody tr"))
    assert table == ["table 1 correction", "3 to 5", "Played", "0.25", "20%", "2"]
    assert luck[2] == "Unsound"
    page.get_by_text("1 correction").click()
    shows_markup_as_text(page, ".corrections li", ".problem")
    fits_a_phone(page)
    page.get_by_label("Search").fill("LUC")
    expect(page.locator("a.name")).to_have_text(["luck"])

    follow(page, "luck")
    expect(page.locator(".notice strong")).to_have_text(["Unsound game", "Long game"])
    page.get_by_text("More settings", exact=True).click()
    page.get_by_label("Max turns").fill("101")
    expect(page.locator(".notice p")).to_have_text([MARKUP])


def test_a_clone_keeps_its_players_stages_and_new_settings(page, service):
    stages = [{"options": {"players": 6}, "until": {"steps": 2}}]
    source = service.submit(
        game={"id": "SecretMafia-v0", "players": 7},
        curriculum=stages,
        opponent={"name": "pool", "draw": "hardness", "pool_size": 1},
        training={"puzzle_sampling": "adaptive"},
        sampling={"max_turns": 1},
    )
    page.goto(f"/#/new?from={source}")
    expect(page.get_by_label("Number of players")).to_have_value("7")
    page.get_by_text("Curriculum", exact=True).click()
    field = page.get_by_label("Stages as JSON")
    written = field.input_value()
    for text, problem in [
        ("{}", "a JSON list"),
        (written.replace(":6", ":1"), "0.options.players"),
    ]:
        field.fill(text)
        button(page, "Start the job").click()
        expect(page.locator("[data-path=curriculum] .problem")).to_contain_text(problem)
    field.fill(written)
    button(page, "Start the job").click()
    page.wait_for_url("**/jobs/job-*")
    expect(page.locator(".notice.warn", has_text="Long game")).to_contain_text("sampling.max_turns")
    assert service.job(page.url.rpartition("/")[2])["spec"] == service.job(source)["spec"]

    service.round()
    service.checkpoint(source, 1)
    page.goto(f"/#/jobs/{source}/play")
    expect(page.get_by_label("Your seat").locator("option")).to_have_count(7)
    expect(page.get_by_label("Your seat")).to_have_value("0")
    # The sampler that would play is tested with the route, in test_play.py.
    turn = {"by": "model", "observation": "Night.", "move": "[0]", "played": None, "invalid": False}
    turns, roles = [GameTurn(seat=seat, **turn) for seat in (1, 2, 1)], [None, "Mafia", "Doctor"]
    over = GameState(
        players=7, actions=[], turns=turns, observation="", done=True, outcome="loss", roles=roles
    )
    page.route("**/v1/play", lambda route: route.fulfill(json=over.model_dump()))
    button(page, "New game").click()
    expect(page.get_by_text("You lost")).to_be_visible()
    expect(page.locator(".card", has_text="The model as").locator("header")).to_have_text(
        ["The model as player 1Mafia", "The model as player 2Doctor"]
    )


def test_stages_roles_stop_reasons_and_the_revision_are_shown(page, service):
    stages = [{"options": {"word_length": n}, "until": {"steps": 10}} for n in (3, 4)]
    job_id = service.start(game="wordle", curriculum=stages)
    role = GameStep(episodes=8, reward=0, win_rate=0.25, invalid_rate=0, mean_score=0)
    measures = {"by_role": {"Doctor": role}, "stop_reasons": {"turn_limit": 1}}
    service.write(job_id, *(step(n + 1, stage=n // 10, **measures) for n in range(30)))
    service.write(job_id, Evaluated(evaluation=evaluation(30, "final")))
    seat = {"seat": 2, "role": "Doctor", "opponent": "self", "episode": 0, "advantage": 0.5}
    keep(service, job_id, "rollout", 1, stop_reason="turn_limit", **seat)
    keep(service, job_id, "rollout", 2, stop_reason="game_over", **seat)
    result = RESULT.model_copy(update={"revisions": {"wordle": 3}})
    service.run(job_id).result_file.put(result.model_dump_json().encode())
    end(service, job_id, status="succeeded")

    page.goto(f"/#/jobs/{job_id}")
    marks = "Stage 1 from step 1. Stage 2 from step 11. Stage 3 from step 21"
    expect(page.get_by_label(f"Reward, to step 30. {marks}").locator("canvas")).to_be_visible()
    expect(page.locator(".chart", has_text="Win rate by role")).to_contain_text("Doctor 25%")
    expect(page.locator(".chart", has_text="Stop reasons")).to_contain_text("Turn limit 100%")
    expect(page.get_by_text("Played on revision 3 of wordle.")).to_be_visible()

    follow(page, "Games")
    page.get_by_role("combobox", name="Stop reason").select_option("Turn limit")
    expect(page.locator(".episode")).to_have_count(1)
    page.locator(".episode", has_text="episode 1, player 2 (Doctor) · advantage +0.5").click()
    expect(page.locator("dialog .facts")).to_contain_text("Stop reason: Turn limit")
