"""The New job form: what can be written in it, and that it reaches the service as shown."""

import json
import re

import pytest
from playwright.sync_api import expect

from scrimmage.process.children import free_port
from scrimmage.schema.env import GameInfo, GameList
from tests.dashboard.browser import (
    MARKUP,
    becomes,
    button,
    cells,
    fits_a_phone,
    follow,
    is_accessible,
    shows_markup_as_text,
    upload,
)
from tests.dashboard.form import TEXT, field, jobs, says, start, unfold, write
from tests.dashboard.trainer import end

pytestmark = pytest.mark.slow

ROWS = f'"the text",intent\n"{MARKUP.replace(chr(34), chr(34) * 2)}",{{{{ 7 }}}}\n' + "".join(
    f"song {n},play\n" for n in range(200)
)
MATCH = {"type": "string_check", "input": "{{ sample.output_text }}", "operation": "eq"}


def test_every_setting_reaches_the_job_and_a_clone_is_the_same(page, service):
    page.goto("/#/new")
    field(page, "Name").fill("from the form")
    field(page, "Loss function").select_option("dapo")
    field(page, "KL weight").press_sequentially("0.010")
    expect(field(page, "KL weight")).to_have_value("0.010")
    unfold(page, "More settings")
    field(page, "Rank").fill("8")
    field(page, "Target modules").fill("[q_proj, up_proj]")
    field(page, "Stop").fill('["]", "a, b"]')
    field(page, "Chat template kwargs").fill('{"mood": "calm"}')
    made = start(page, service)
    assert (made["name"], made["training"]["loss"]["type"]) == ("from the form", "dapo")
    assert made["training"]["loss"]["kl"] == 0.01
    assert made["training"]["lora"] == {
        "rank": 8,
        "alpha": 32,
        "target_modules": ["q_proj", "up_proj"],
    }
    assert made["sampling"]["stop"] == ["]", "a, b"]
    assert made["sampling"]["chat_template_kwargs"] == {"mood": "calm"}

    follow(page, "Clone")
    expect(field(page, "Name")).to_have_value("from the form")
    expect(page.get_by_text("Other settings")).to_have_count(0)
    assert start(page, service) == made


def test_enter_starts_no_job_and_a_blank_name_is_none(page, service):
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    page.goto("/#/new")
    for label, text in (("Name", "   "), ("Steps", "3")):
        field(page, label).fill(text)
        field(page, label).press("Enter")
    field(page, "Steps").fill("4")
    made = start(page, service)
    assert (made["name"], made["training"]["steps"], len(posts)) == (None, 4, 1)
    expect(page.locator("h1")).to_have_text(jobs(service)[0]["id"])


def test_typing_an_id_in_the_closed_list_chooses_that_game_and_erases_nothing(page):
    page.goto("/#/new?game=wordle")
    game = field(page, "Game")
    unfold(page, "Game options")
    field(page, "Guesses").fill("9")
    game.press_sequentially("wordle")
    expect(game).to_have_value("wordle")
    expect(field(page, "Guesses")).to_have_value("9")
    page.reload()  # which ends the word that was being typed
    game.press_sequentially("wordle-v0")
    expect(game).to_have_value("Wordle-v0")

    page.get_by_text("Easy Countdown").click()
    page.reload()
    game.press_sequentially("wordle")
    expect(game).to_have_value("wordle")
    game.select_option("countdown")
    expect(field(page, "Max target")).to_have_value("30")


def test_valid_yaml_goes_back_to_the_form_and_comes_back_as_written(page, service):
    page.goto("/#/new")
    write(page, "game: [wordle\n")
    button(page, "Edit in the form").click()
    expect(page.locator(".outcome")).to_contain_text("isn't valid YAML")
    text = "# mine\ngame: wordle\ntraining:\n  learning_rate: 1e-4\n  loss: dapo\n"
    field(page, TEXT).fill(text)
    expect(page.locator(".outcome")).to_be_hidden()
    button(page, "Edit in the form").click()
    for label, value in {"Game": "wordle", "Learning rate": "0.0001", "Steps": ""}.items():
        expect(field(page, label)).to_have_value(value)
    expect(field(page, "Loss function")).to_have_value("dapo")
    button(page, "Edit as text").click()
    expect(field(page, TEXT)).to_have_value(text)

    field(page, TEXT).fill(
        "game: [wordle, countdown]\ntraining: {lora: null}\nvllm:\n  mode: colocate"
    )
    button(page, "Edit in the form").click()
    expect(field(page, "Task")).to_have_value("mixture")
    expect(field(page, "Trained weights")).to_have_value("full")
    field(page, "Games as JSON").fill('["wordle", {"id": "countdown", "weight": 2}]')
    made = start(page, service)
    assert [game["weight"] for game in made["game"]["mixture"]] == [1, 2]
    assert made["training"]["lora"] is None


def test_a_list_option_has_a_field(page, service):
    page.goto("/#/new?game=countdown")
    unfold(page, "Game options")
    field(page, "Numbers").fill("3, 4, 25")
    field(page, "Target").fill("103")
    assert start(page, service)["game"]["options"] == {"numbers": [3, 4, 25], "target": 103}
    follow(page, "Clone")
    expect(field(page, "Numbers")).to_have_value("[3, 4, 25]")


def test_dataset_size_counts_in_a_clone(page, service):
    in_trls_terms = service.submit(training={"dataset_size": 80, "gradient_accumulation_steps": 16})
    page.goto(f"/#/new?from={in_trls_terms}")
    expect(field(page, "Steps")).to_have_attribute("placeholder", "40")
    field(page, "Episodes in a group").fill("4")
    unfold(page, "More settings")
    field(page, "Dataset size").fill("160")
    training = start(page, service)["training"]
    assert (training["groups_per_step"], training["steps"]) == (4, 40)

    page.goto(f"/#/new?from={service.submit(training={'steps': 7})}")
    unfold(page, "More settings")
    size, steps = field(page, "Dataset size"), field(page, "Steps")
    size.fill("8")
    size.clear()
    expect(steps).to_have_value("7")
    size.fill("160")
    steps.fill("3")
    says(size, "ignored while Steps")
    steps.clear()
    assert start(page, service)["training"]["steps"] == 20


def test_an_evaluation_job_is_written_in_the_form_and_waits_for_its_player(page, service):
    source = service.start(game="tic-tac-toe", training={"keep_every": 2})
    page.goto("/#/new")
    field(page, "Game").select_option("tic-tac-toe")
    for kind, count in (("eval", 0), ("train", 1)):
        field(page, "Kind").select_option(kind)
        expect(field(page, "Steps")).to_have_count(count)
    expect(field(page, "Steps")).to_have_value("24")
    field(page, "Kind").select_option("eval")
    field(page, "Labels").fill("team=red\nnote = a=b, c")
    players = field(page, "Players")
    players.fill(f"{source}@2\nperfct")
    button(page, "Start the job").click()
    says(players, "Line 2: .*'perfect'")
    players.fill(f"{source}@2\nperfect\n")
    fits_a_phone(page)
    button(page, "Start the job").click()

    expect(page.locator(".title .badge")).to_have_text("Waiting")
    expect(page.locator(".labels a")).to_have_text(["team=red", "note=a=b, c"])
    expect(page.get_by_text("No leaderboard yet")).to_be_visible()
    expect(page.locator(".tabs a")).to_have_text(["Leaderboard", "Games", "Logs", "Details"])
    follow(page, "Clone")
    expect(players).to_have_value(f"{source}@2\nperfect")
    expect(page.get_by_text("Other settings")).to_have_count(0)
    page.go_back()
    page.locator(".notice.info").get_by_role("link", name=source).click()
    expect(page.locator("h1")).to_have_text(source)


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
    expect(field(page, "Steps")).to_have_value("9")
    field(page, "Keep weights every").clear()
    field(page, "Labels").fill("c=2")
    unfold(page, "More settings")
    field(page, "Token budget").fill("1024")
    made, given = start(page, service), service.job(source)["spec"]
    expect(page.locator(".page-head")).to_contain_text(f"continues {source}")
    del given["training"]["keep_every"]
    given["training"]["token_budget"] = 1024
    assert made == given | {"init_from": None, "resume_from": source, "labels": {"c": "2"}}

    # What a text leaves out is inherited, and the form mustn't take it for emptied.
    page.goto("/#/new")
    write(page, f"resume_from: {source}\ntraining: {{steps: 12}}")
    button(page, "Edit in the form").click()
    expect(field(page, "Learning rate")).to_have_value("0.5")
    assert start(page, service)["training"]["learning_rate"] == 0.5


def test_a_dataset_is_uploaded_previewed_graded_and_continued(page, service):
    page.goto("/#/new")
    task = field(page, "Task")
    expect(task.locator("option")).to_have_text(["A game", "A dataset", "A mixture"])
    task.select_option("A dataset")
    file, prompt, answer = (
        field(page, label) for label in ("Data file", "Prompt template", "Answer template")
    )
    says(file, r"Up to 1 GiB\.")
    field(page, "Steps").fill("-5")
    button(page, "Start the job").click()
    says(file, "^Upload a file")
    expect(page.locator(".outcome")).to_contain_text("fields: Data file, Steps.")
    field(page, "Steps").fill("5")
    upload(page, "data file", "torn.jsonl", '{"a": 1}\n{"a": \n')
    says(file, "torn.jsonl.*line 2")
    button(page, "Delete data file").click()
    button(page, "Delete the file").click()
    expect(file.locator("option")).to_have_text(["None"])

    upload(page, "data file", "rows.csv", ROWS)
    expect(page.locator(".first-rows th")).to_have_text(["the text", "intent"])
    prompt.fill("Name it: {{ item.intnt }}")
    says(prompt, "'intent'")
    prompt.fill("Name it: ")
    button(page, "the text").click()
    answer.focus()
    button(page, "intent").click()
    expect(page.locator(".first-rows td.answer").first).to_have_text("{{ 7 }}")
    becomes(lambda: cells(page.locator(".first-rows tbody tr"))[1:2], [["Name it: song 0", "play"]])
    shows_markup_as_text(page, ".first-rows .prompt")

    field(page, "Grade by").select_option("json")
    text = field(page, "Grader JSON")
    text.fill('{\n"type": multi}')
    button(page, "Start the job").click()
    says(text, "^It isn't valid JSON")
    part = MATCH | {"reference": "{{ item.intent }}"}
    grader = {"type": "multi", "graders": {"exact": part}, "calculate_output": "exact"}
    text.fill(json.dumps(grader).replace('"eq"', '"equals"'))
    says(text, r"^graders\.exact\.operation: ")
    text.fill(json.dumps(grader))
    upload(page, "test file", "test.csv", "the text,intent\nrain,weather\n")
    task.select_option("A game")
    task.select_option("A dataset")
    expect(page.locator(".first-rows")).to_be_visible()
    fits_a_phone(page)
    is_accessible(page)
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
    field(page, "Test file").select_option("")
    field(page, "Grade by").select_option("match")
    del made["grader"], made["dataset"]["test_file"]
    assert start(page, service) == made | {"resume_from": source}


def test_the_form_says_how_far_a_game_was_checked(page):
    """The listing is made up, since no game that is served should stay unsound."""
    listing = GameList(data=[GameInfo(id="luck", unsound=MARKUP, longest=101, checked="played")])
    page.route("**/v1/games", lambda route: route.fulfill(json=listing.model_dump(mode="json")))
    page.goto("/#/new?game=luck")
    expect(page.locator(".notice strong")).to_have_text(["Unsound game", "Long game"])
    unfold(page, "More settings")
    field(page, "Max turns").fill("101")
    expect(page.locator(".notice p")).to_have_text([MARKUP])


def test_a_clone_keeps_its_players_stages_and_new_settings(page, service):
    source = service.submit(
        game={"id": "SecretMafia-v0", "players": 7},
        curriculum=[{"options": {"players": 6}, "until": {"steps": 2}}],
        opponent={"name": "pool", "draw": "hardness", "pool_size": 1},
        training={"puzzle_sampling": "adaptive"},
        sampling={"max_turns": 1},
    )
    page.goto(f"/#/new?from={source}")
    expect(field(page, "Number of players")).to_have_value("7")
    unfold(page, "Curriculum")
    stages = field(page, "Stages as JSON")
    expect(stages).to_have_value(re.compile(":6"))
    written = stages.input_value()
    for text, problem in [
        ("{}", "a JSON list"),
        (written.replace(":6", ":1"), "0.options.players"),
    ]:
        stages.fill(text)
        button(page, "Start the job").click()
        says(stages, problem)
    stages.fill(written)
    assert start(page, service) == service.job(source)["spec"]
    expect(page.locator(".notice.warn", has_text="Long game")).to_contain_text("sampling.max_turns")


class TestWhereCodeIsAllowed:
    @pytest.fixture
    def service(self, make_service):
        nowhere = f"http://127.0.0.1:{free_port()}"
        listed = {"id": "lab/echo", "url": nowhere, "job_options": ["size", "rules"]}
        return make_service(allow_code=True, max_code_bytes=1500, openenv_servers=[listed])

    def test_a_game_is_uploaded(self, page, service):
        page.goto("/#/new")
        expect(page.locator("optgroup[label=lab] option")).to_have_text(["lab/echo"])
        field(page, "Game").select_option("lab/echo")
        unfold(page, "Game options")
        expect(page.get_by_text("It takes size, rules.")).to_be_visible()
        field(page, "Options as JSON").fill('{"colour": 1, "seed": 2}')
        button(page, "Start the job").click()
        says(field(page, "Options as JSON"), "colour: The operator.*seed: Each episode")

        field(page, "Task").select_option("Your own game")
        says(field(page, "Game file"), r"Up to 1,500 bytes\.")
        upload(page, "game file", "large.py", "#" * 2000)
        says(field(page, "Game file"), "^large.py is 2 kB, over the limit of 1,500 bytes")
        upload(page, "game file", "shop.py", "# No trainer runs it here.")
        chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
        upload(page, "warm-start file", "chats.jsonl", json.dumps({"messages": chat}))
        field(page, "Options as JSON").fill('{"size": 3}')
        made = start(page, service)
        files = {each["name"]: each["id"] for each in service.http.get("/v1/files").json()["data"]}
        assert made["game"] == {"id": "shop", "file": files["shop.py"], "options": {"size": 3}}
        assert made["warm_start"]["file"] == files["chats.jsonl"]
        follow(page, "Clone")
        assert start(page, service) == made
