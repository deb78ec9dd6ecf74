"""A job's problems are shown all at once, each where it can be put right, until it has been."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    MARKUP,
    button,
    fits_a_phone,
    follow,
    is_accessible,
    shows_markup_as_text,
)
from tests.dashboard.form import TEXT, field, jobs, says, start, unfold, write

pytestmark = pytest.mark.slow


def test_all_problems_stand_beside_their_fields_until_each_is_corrected(page, service):
    page.goto("/#/new?game=wordle")
    steps, guesses = field(page, "Steps"), field(page, "Guesses")
    thinking, marked = field(page, "Max thinking tokens"), page.locator("[aria-invalid]")
    steps.fill("-5")
    for title, control, text in [("Game options", guesses, "9999"), ("More", thinking, "300")]:
        unfold(page, title)
        control.fill(text)
        page.locator("summary", has_text=title).click()
    button(page, "Start the job").click()
    expect(steps).to_be_focused()
    says(steps, "greater than or equal to 0")
    says(guesses, "less than or equal to 30")
    says(thinking, "no room for a move")
    expect(guesses).to_be_visible()
    fits_a_phone(page)
    is_accessible(page)

    steps.fill("many")
    says(steps, "whole number")
    steps.fill("7")
    guesses.fill("9")
    expect(marked).to_have_count(1)
    field(page, "Tokens per turn").fill("400")  # the other way to put it right
    expect(marked).to_have_count(0)
    expect(page.locator(".outcome")).to_be_hidden()
    assert jobs(service) == []
    assert start(page, service)["game"]["options"] == {"guesses": 9}


def test_problems_are_kept_with_the_draft_until_they_are_corrected(page):
    page.goto("/#/new")
    steps, rate = field(page, "Steps"), field(page, "Learning rate")
    marked = page.locator("[aria-invalid]")
    steps.fill("-5")
    rate.fill("-1")
    button(page, "Start the job").click()
    expect(marked).to_have_count(2)

    # With no answer to a check, the marks can only have been kept.
    page.route("**/v1/jobs/check", lambda route: route.abort())
    page.reload()
    says(steps, "greater than or equal to 0")
    expect(page.locator(".outcome")).to_contain_text("The job wasn't queued")
    expect(steps).not_to_be_focused()
    steps.fill("5")
    follow(page, "Jobs")
    expect(marked).to_have_count(0)
    page.go_back()
    expect(marked).to_have_count(1)
    page.unroute("**/v1/jobs/check")
    rate.fill("0.1")
    expect(marked).to_have_count(0)
    page.reload()
    expect(rate).to_have_value("0.1")
    expect(page.locator(".outcome")).to_be_hidden()


def test_a_kept_problem_goes_if_the_service_no_longer_has_it(page):
    page.route("**/v1/jobs", lambda route: route.fulfill(status=429), times=1)
    page.goto("/#/new")
    field(page, "Name").fill("old")
    button(page, "Start the job").click()
    expect(page.locator(".outcome")).to_contain_text("status 429")
    other = page.context.new_page()
    other.goto("/#/new")
    field(other, "Name").fill("newer work")
    other.close()
    with page.expect_response("**/v1/jobs/check"):
        page.reload()
    expect(page.locator(".outcome")).to_be_hidden()

    # Nothing was typed here, so that check has left the other tab's draft as the latest.
    other = page.context.new_page()
    other.goto("/#/new")
    expect(field(other, "Name")).to_have_value("newer work")


def test_a_failure_to_read_the_text_is_not_kept(page):
    page.goto("/#/new")
    write(page, "game: wordle\n")
    page.route("**/v1/jobs/parse", lambda route: route.abort(), times=1)
    button(page, "Edit in the form").click()
    expect(page.locator(".outcome")).to_contain_text("can't be read")
    page.reload()
    expect(button(page, "Edit in the form")).to_be_visible()
    expect(page.locator(".outcome")).to_be_hidden()


def test_unknown_keys_and_settings_that_do_not_apply_are_corrected_in_the_form(page, service):
    page.goto("/#/new")
    write(
        page,
        "game: {id: wordle, options: {guesess: 9}}\n"
        "training: {stepz: 5, lora: 3}\n"
        "evaluation.every: 2\n"
        "opponent: pool\n"
        "players: [base]\n"
        f"'{MARKUP}': 1\n",
    )
    button(page, "Start the job").click()
    expect(page.locator(".outcome")).to_contain_text("game.options.guesess: No such option")
    expect(page.locator(".outcome")).to_contain_text("training.stepz: Unknown key")
    button(page, "Edit in the form").click()
    expect(page.locator("[aria-invalid]")).to_have_count(7)
    says(field(page, "opponent"), "for one player")
    shows_markup_as_text(page, ".field label")
    fits_a_phone(page)
    is_accessible(page)

    for path in ("game.options.guesses", "training.steps", "evaluation.every"):
        button(page, f"Move to {path}").click()
    for path in ("training.lora", "opponent", "players", MARKUP):
        button(page, f"Remove {path}").click()
    expect(page.locator(".outcome")).to_be_hidden()
    made = start(page, service)
    assert made["game"]["options"] == {"guesses": 9}
    assert (made["training"]["steps"], made["evaluation"]["every"]) == (5, 2)


def test_the_problems_of_a_text_clear_as_it_is_corrected(page):
    page.goto("/#/new")
    write(page, "game: wordel\nseed: -1")
    button(page, "Start the job").click()
    outcome = page.locator(".outcome")
    expect(outcome).to_be_focused()
    expect(outcome).to_contain_text("seed: ")
    field(page, TEXT).fill("game: wordel")
    expect(outcome).not_to_contain_text("seed: ")
    expect(outcome).to_contain_text("game.id: ")
    field(page, TEXT).fill("game: wordle")
    expect(outcome).to_be_hidden()
