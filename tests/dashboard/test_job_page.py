"""A job's heading, overview, leaderboard, log and details."""

import re

import pytest
from playwright.sync_api import expect

from scrimmage.schema.events import Evaluated, GameStep, Totals, Warned
from scrimmage.schema.results import Difference, Gain, Input, Pairing, PlayerResult
from tests.api.harness import RESULT, step
from tests.api.long_job import evaluation, long_job
from tests.dashboard.browser import (
    DASH,
    MARKUP,
    MINUS,
    becomes,
    button,
    cells,
    fits_a_phone,
    follow,
    has_selected,
    is_accessible,
    shows_markup_as_text,
)
from tests.dashboard.trainer import end, finish, keep

pytestmark = pytest.mark.slow


def succeed_with(service, job_id, **fields):
    result = RESULT.model_copy(update=fields)
    service.run(job_id).result_file.put(result.model_dump_json().encode())
    end(service, job_id, status="succeeded")


def figure(page, label):
    return page.locator(".figure", has=page.get_by_text(label, exact=True))


def result_rows(page):
    return cells(page.locator(".result tbody tr"))


def test_the_headline_takes_both_figures_from_the_same_games(page, service):
    job_id = service.start(name="mine")
    service.write(job_id, step(1, win_rate=0.9, reward=0.91, invalid_rate=0.09))
    page.goto(f"/#/jobs/{job_id}")
    wins, reward = figure(page, "Win rate"), figure(page, "Reward")
    expect(wins).to_have_text("Win rate90%training, latest step")
    expect(reward).to_have_text("Reward0.919% invalid moves · training, latest step")
    expect(page.locator(".title .job-id")).to_have_text(job_id)

    service.write(job_id, Evaluated(evaluation=evaluation(1, win_rate=0.45, mean_reward=0.47)))
    expect(wins).to_have_text("Win rate45%40% to 60% · check at step 1")
    expect(reward).to_have_text("Reward0.4750% invalid moves · check at step 1")

    finish(service, job_id, {"base": 0, "warm_start": 38, "final": 25}, {0: 40, 2: 45})
    expect(page.locator(".title .badge")).to_have_text("Succeeded")
    expect(wins).to_have_text(re.compile("^Win rate25%.* · final test$"))
    expect(reward).to_have_text("Reward0.250% invalid moves · final test")
    ending = [
        ["Final (step 2)", "25%"],
        ["Gain over warm start What RL added", f"{MINUS}13 pts"],
        ["Gain over base model Warm start and RL together", "+25 pts"],
    ]
    becomes(lambda: [row[:2] for row in result_rows(page)[2:]], ending)
    expect(page.get_by_text("RL didn't help")).to_have_count(0)


def test_a_best_check_at_step_0_is_said_in_plain_words(page, service):
    job_id = service.start()
    finish(service, job_id, {"base": 0, "warm_start": 38, "final": 38}, {0: 40, 2: 30})
    page.goto(f"/#/jobs/{job_id}")
    notice = page.locator(".notice", has_text="RL didn't help")
    expect(notice).to_contain_text("This model has none of this job's RL in it")
    becomes(lambda: [row[0] for row in result_rows(page)[2:3]], ["Final (no RL added)"])
    expect(page.get_by_role("main")).not_to_contain_text("step 0")


def test_a_job_that_took_over_weights_is_credited_only_with_its_own_steps(page, service):
    inherited, own = "From earlier training, not this job", "What RL added"
    for start_step, checks, title, gain in [
        (2, {0: 40, 2: 50, 4: 45}, "RL didn't help", inherited),
        (4, {0: 40, 2: 50, 4: 45, 6: 45}, "RL didn't help", inherited),
        (2, {0: 40, 2: 50}, "No RL was done", inherited),
        (0, {0: 40, 2: 30}, "RL didn't help", own),  # with init_from
        (2, {0: 40, 2: 50, 4: 55}, None, own),
    ]:
        job_id = service.start()
        finish(service, job_id, {"warm_start": 38, "final": 48}, checks, start_step=start_step)
        page.goto(f"/#/jobs/{job_id}")
        expect(page.locator("h1")).to_have_text(job_id)
        expect(page.locator(".result td small")).to_have_text([gain])
        notice = page.locator(".notice", has_text="They keep any RL from earlier training")
        expect(notice.locator("strong")).to_have_text([title] if title else [])


def test_the_time_that_it_ran_leaves_out_a_pause(page, service, monkeypatch):
    monkeypatch.setattr(service, "skipped", 0)  # which sets the shared clock back afterwards
    job_id = service.start()
    service.write(job_id, step(1))
    service.round(skip=120)
    page.goto(f"/#/jobs/{job_id}")
    with page.expect_response("**/pause"):
        button(page, "Pause").click()
    service.round()
    expect(figure(page, "Steps")).to_contain_text("Paused, after running for 2 min")
    service.skipped += 3600
    with page.expect_response("**/resume"):
        button(page, "Resume").click()
    service.round()
    service.round(skip=180)
    service.succeed(job_id)
    expect(figure(page, "Steps")).to_contain_text("Ran for 5 min")


def test_a_job_is_cancelled_across_a_refresh_and_deleted(page, service):
    job_id = service.start(training={"steps": 9})
    page.goto(f"/#/jobs/{job_id}")
    button(page, "Cancel").click()
    service.write(job_id, step(1))
    service.round()
    expect(figure(page, "Steps")).to_contain_text("1 / 9")
    button(page, "Cancel the job").click()
    expect(page.locator(".title .badge")).to_have_text("Cancelling")
    service.round()
    button(page, "Delete").click()
    button(page, "Delete the job").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("No such job")).to_be_visible()


def test_a_damaged_job_is_shown_once_the_rate_limit_allows(page, service):
    job_id = service.succeed(service.start())
    service.run(job_id).job_file.put(b"{")
    page.clock.install()
    page.goto("/#/nowhere")
    expect(page.get_by_text("No such page")).to_be_visible()
    service.redis.flushdb()
    service.redis.set(counter := "scrimmage:requests:admin:0", 10**6, ex=600)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_text("requests a minute")).to_be_visible()
    service.redis.delete(counter)
    page.clock.fast_forward("10:00")
    expect(page.get_by_text("The job is damaged: job.json")).to_be_visible()
    expect(page.get_by_text("Damaged", exact=True)).to_be_visible()


def test_html_from_a_user_or_a_trainer_shows_as_text(page, service):
    job_id = service.start(name=MARKUP, labels={"note": MARKUP})
    service.attempt(job_id).log.write_text(MARKUP)
    service.write(job_id, step(1, reward_parts={MARKUP: 1}), Warned(code="x", message=MARKUP))
    end(service, job_id, status="failed", error=MARKUP)
    page.goto(f"/#/jobs/{job_id}")
    shows_markup_as_text(page, "h1", ".labels", ".notice.bad", ".notice.warn", ".legend")
    follow(page, "Read the log")
    shows_markup_as_text(page, ".log")
    follow(page, "Details")
    shows_markup_as_text(page, "td")


def test_the_log_follows_its_end_unless_the_reader_has_scrolled_back(page, service, monkeypatch):
    def say(line):
        with service.attempt(job_id).log.open("a") as file:
            file.write(f"{line}\n")

    monkeypatch.setattr(service, "skipped", 0)
    job_id = service.start()
    say("filler\n" * 200)
    page.goto(f"/#/jobs/{job_id}/logs")
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text("filler")
    say("followed")
    expect(log.get_by_text("followed")).to_be_in_viewport()

    log.get_by_text("followed").select_text()
    log.evaluate("log => log.scrollTo(0, 100)")
    say("unseen")
    expect(log).to_contain_text("unseen")
    service.kill(job_id)
    service.round(skip=60)
    attempt = page.get_by_label("Attempt")
    expect(attempt).to_have_value("1")
    expect(log).to_have_js_property("scrollTop", 100)
    has_selected(page, "followed")

    attempt.select_option("2")
    expect(page.get_by_text("No log yet")).to_be_visible()
    say("last words")
    service.succeed(job_id)
    expect(log).to_have_text("last words")


def test_a_leaderboard_appears_and_reads_each_pairing_from_both_sides(page, service):
    job_id = service.start(kind="eval", game="tic-tac-toe", players=["random", "perfect"])
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_text("No leaderboard yet")).to_be_visible()
    players = [
        PlayerResult(**dict(evaluation(0)), player=name, rating=rating, rating_ci=(850, 1200))
        for name, rating in ((MARKUP, 1100), ("random", 900))
    ]
    players[1].held_out, players[1].win_rate = False, 0.25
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
    for match, player, opponent in [(1, "random", "perfect"), (2, "base", "perfect")]:
        keep(service, job_id, "final", match, split="test", player=player, opponent=opponent)
    succeed_with(service, job_id, players=players, pairings=[pairing])

    expect(page.locator(".meeting.win")).to_have_text(f"65%12{DASH}2{DASH}6")
    expect(page.locator(".meeting.loss")).to_have_text(f"35%6{DASH}2{DASH}12")
    expect(page.get_by_role("row").filter(has=page.locator(".win"))).to_contain_text(MARKUP)
    expect(page.get_by_text("weren't held out from training for random.")).to_be_visible()
    standings = page.locator(".standings tbody tr")
    becomes(
        lambda: [(row[1], row[2], row[4]) for row in cells(standings)],
        [
            (MARKUP, "1100 (850 to 1200)", "50% (40% to 60%)"),
            ("random", "900 (850 to 1200)", "25% (40% to 60%)"),
        ],
    )
    expect(page.locator(".chart")).to_have_count(0)
    shows_markup_as_text(page, ".standings", ".head-to-head th")
    fits_a_phone(page)
    is_accessible(page)
    page.locator(".meeting.loss").click()
    expect(page.locator(".batch h2")).to_have_text(["random against perfect"])


def test_a_long_job_opens_on_a_small_part_of_its_data(page, service):
    job_id = long_job(service)
    answers = []
    page.on("response", lambda response: job_id in response.url and answers.append(response))
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_role("img", name="Win rate, to step 5,000")).to_be_visible()
    expect(page.get_by_text("Said once, long ago.")).to_be_visible()
    follow(page, "Games")
    expect(page.locator(".episode")).to_have_count(40)
    page.get_by_label("Outcome").select_option("draw")
    expect(page.get_by_text("None in the latest steps")).to_be_visible()

    # Polls repeat with the time that passes, so each address counts once.
    sizes = {answer.url: int(answer.headers["content-length"]) for answer in answers}
    assert sum(sizes.values()) < 200_000


def test_a_failed_grader_is_counted_and_the_data_is_named(page, service):
    job_id = service.start()
    tests = [evaluation(0, "base"), evaluation(1, "final", unscored=3)]
    service.write(job_id, step(1, totals=Totals(episodes=8, unscored_episodes=2)))
    change = Difference(difference=0.1, ci=(0, 0.2))
    changes = dict.fromkeys(["win_rate", "invalid_rate", "mean_score"], change)
    gain = Gain(**changes, mean_reward=Difference(difference=-0.9, ci=(-1, 0)), paired=False)
    inputs = {"dataset.file": Input(name=MARKUP, sha256="ab" * 32, size=1200)}
    succeed_with(service, job_id, evaluations=tests, gain={"final_over_base": gain}, inputs=inputs)

    page.goto(f"/#/jobs/{job_id}")
    last_two = [["0.50", "0"], ["0.50", "3"], [f"{MINUS}0.90", ""]]
    becomes(lambda: [row[-2:] for row in result_rows(page)], last_two)
    expect(page.get_by_text("2 training episodes unscored")).to_be_visible()
    expect(page.get_by_text("between separate samples")).to_be_visible()
    follow(page, "Details")
    named = [f"{MARKUP} dataset.file · 1.2 kB", "ab" * 32]
    becomes(lambda: cells(page.locator(".inputs tbody tr")), [named])
    button(page, f"Copy scrimmage chat {job_id}").click()
    has_selected(page, f"scrimmage chat {job_id}")
    fits_a_phone(page)


def test_stages_roles_stop_reasons_and_the_revision_are_shown(page, service):
    stages = [{"options": {"word_length": n}, "until": {"steps": 10}} for n in (3, 4)]
    job_id = service.start(game="wordle", curriculum=stages)
    role = GameStep(episodes=8, reward=0, win_rate=0.25, invalid_rate=0, mean_score=0)
    measures = {"by_role": {"Doctor": role}, "stop_reasons": {"turn_limit": 1}}
    service.write(job_id, *(step(n + 1, stage=n // 10, **measures) for n in range(30)))
    succeed_with(service, job_id, evaluations=[evaluation(30, "final")], revisions={"wordle": 3})

    page.goto(f"/#/jobs/{job_id}")
    marks = "Stage 1 from step 1. Stage 2 from step 11. Stage 3 from step 21"
    expect(page.get_by_label(f"Reward, to step 30. {marks}").locator("canvas")).to_be_visible()
    expect(page.locator(".chart", has_text="Win rate by role")).to_contain_text("Doctor 25%")
    expect(page.locator(".chart", has_text="Stop reasons")).to_contain_text("Turn limit 100%")
    expect(page.get_by_text("Played on revision 3 of wordle.")).to_be_visible()


def test_each_game_of_a_mixture_has_a_chart(page, service):
    job_id = service.start(game=["wordle", "countdown"])
    by_game = {name: evaluation(1) for name in ("wordle", "countdown")}
    service.write(job_id, step(1), Evaluated(evaluation=evaluation(1, by_game=by_game)))
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_role("img", name="Win rate in countdown, to step 1")).to_be_visible()
