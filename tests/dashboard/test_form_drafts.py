"""Nothing that is typed in the form is lost, and nobody else's key gets it."""

import pytest
from playwright.sync_api import expect

from tests.api.harness import KEYS
from tests.dashboard.browser import button, dashboard, fits_a_phone, follow, sign_in
from tests.dashboard.form import TEXT, field, jobs, start, unfold, write

pytestmark = pytest.mark.slow

YAML = "# by hand\ngame: wordle\ntraining: {steps: 3"


def test_a_draft_outlasts_a_preset_a_reload_and_back(page, service):
    def is_as_typed():
        for label, text in typed.items():
            expect(field(page, label)).to_have_value(text)

    typed = {"Name": "mine", "Steps": "77", "Learning rate": "3e-5", "Stages as JSON": '[{"opt'}
    page.goto("/#/new")
    unfold(page, "Curriculum")
    for label, text in typed.items():
        field(page, label).fill(text)
    page.reload()
    is_as_typed()
    follow(page, "Jobs")
    expect(page.locator("h1")).to_have_text("Jobs")
    page.go_back()
    is_as_typed()

    for preset in ("Easy Countdown", "Tournament"):
        page.get_by_text(preset, exact=True).click()
    expect(field(page, "Kind")).to_have_value("eval")
    field(page, "Players").fill("base")
    page.reload()
    fits_a_phone(page)
    button(page, "Undo").click()
    is_as_typed()
    button(page, "Redo").click()
    expect(field(page, "Players")).to_have_value("base")

    assert start(page, service)["name"] == "mine"
    page.go_back()
    expect(field(page, "Name")).to_have_value("")


def test_half_written_yaml_outlasts_them_too(page):
    page.goto("/#/new")
    write(page, YAML)
    page.get_by_text("Easy Countdown").click()
    expect(field(page, TEXT)).not_to_have_value(YAML)
    button(page, "Undo").click()
    page.reload()
    expect(field(page, TEXT)).to_have_value(YAML)
    button(page, "Start over").click()
    expect(field(page, "Steps")).to_have_value("24")
    button(page, "Undo").click()
    expect(field(page, TEXT)).to_have_value(YAML)

    follow(page, "Discard")
    follow(page, "New job")
    expect(field(page, "Steps")).to_have_value("24")
    button(page, "Undo").click()
    expect(field(page, TEXT)).to_have_value(YAML)


def test_a_draft_that_cannot_be_shown_does_not_lock_the_form(page):
    page.add_init_script("window.reportError = () => {}")  # the fault is expected
    page.goto("/#/new")
    field(page, "Name").fill("mine")
    page.evaluate("""() => {
      const key = Object.keys(sessionStorage).find((each) => each.includes("draft"));
      sessionStorage.setItem(key, '{"of": "another release"}');
    }""")
    page.reload()
    button(page, "Start over").click()
    expect(field(page, "Steps")).to_have_value("24")


def test_tabs_and_clones_have_drafts_of_their_own(page, service):
    page.goto("/#/new")
    field(page, "Name").fill("first")
    other = page.context.new_page()
    other.goto("/#/new")
    expect(field(other, "Name")).to_have_value("first")
    field(other, "Name").fill("second")
    page.goto(f"/#/new?from={service.submit(name='source')}")
    expect(field(page, "Name")).to_have_value("source")
    field(page, "Name").fill("clone")
    page.go_back()
    page.reload()
    expect(field(page, "Name")).to_have_value("first")
    page.go_forward()
    expect(field(page, "Name")).to_have_value("clone")


def test_a_draft_is_shown_and_sent_only_under_its_owners_key(browser, service):
    def become(name):
        button(page, "Sign out").click()
        sign_in(page, KEYS[name])

    with dashboard(browser, service.url, KEYS["ada"]) as page:
        page.goto("/#/new")
        field(page, "Name").fill("hers")
        become("bo")
        expect(field(page, "Name")).to_have_value("")
        start(page, service)
        assert [(job["owner"], job["spec"]["name"]) for job in jobs(service)] == [("bo", None)]
        follow(page, "New job")
        become("ada")
        expect(field(page, "Name")).to_have_value("hers")
