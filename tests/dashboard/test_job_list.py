"""The list of jobs."""

from typing import get_args

import pytest
from playwright.sync_api import expect

from scrimmage.schema.api import Status
from tests.api.harness import step
from tests.dashboard.browser import (
    MARKUP,
    becomes,
    button,
    click_during_a_refresh,
    follow,
    is_accessible,
    shows_markup_as_text,
)
from tests.dashboard.trainer import end
from tests.support import wait_for

pytestmark = pytest.mark.slow


def test_every_status_has_a_tab_and_a_starting_job_is_in_one(page, service):
    job_id = service.start()
    assert service.job(job_id)["status"] == "starting"
    page.goto("/")
    follow(page, "Starting")
    expect(page.locator(".tabs [aria-current]")).to_have_text("Starting")
    expect(page.locator("a.name")).to_have_text([job_id])
    tabs = page.locator(".tabs a")
    becomes(lambda: {tab.lower() for tab in tabs.all_inner_texts()}, {"all", *get_args(Status)})

    service.ask(job_id, "cancel")
    service.round()
    expect(page.get_by_text("No starting jobs")).to_be_visible()


def test_the_id_stands_beside_a_name_and_in_place_of_a_blank_one(page, service):
    first, second, blank = (service.submit(name=name) for name in ("twin", "twin", "   "))
    page.goto("/")
    expect(page.locator("a.name")).to_have_text([blank, "twin", "twin"])
    expect(page.locator(".job-id")).to_have_text([second, first])
    page.goto(f"/#/compare?jobs={first},{blank}")
    expect(page.locator(".picks .job-id")).to_have_text([second, first])
    expect(page.locator(".results a.name")).to_have_text(["twin", blank])
    expect(page.locator(".results .job-id")).to_have_text([first])


def test_a_click_on_cancel_counts_though_a_refresh_moves_its_row(page, service):
    job_id = service.start(name="mine")
    page.goto("/")
    click_during_a_refresh(page, button(page, "Cancel mine"), lambda: service.start(name="newer"))
    expect(page.get_by_role("dialog")).to_have_accessible_name(f"Cancel mine ({job_id})?")
    expect(page.locator("a.name")).to_have_text(["newer", "mine"])
    is_accessible(page)
    button(page, "Cancel the job").click()
    expect(page.get_by_text("Cancelling")).to_be_visible()
    assert service.job(job_id)["pending"] == "cancel"


def test_refreshes_keep_the_focus_and_what_is_typed(page, service):
    waiting = service.submit(name="waiting")
    page.goto("/")
    expect(page.get_by_text("Queued, place 1")).to_be_visible()
    page.get_by_label("Label").fill("half=typ")
    button(page, "Pause waiting").click()
    expect(button(page, "Resume waiting")).to_be_focused()
    assert service.job(waiting)["status"] == "paused"
    service.submit(name="newer")
    expect(page.locator("a.name")).to_have_count(2)
    page.keyboard.press("Enter")
    wait_for(lambda: service.job(waiting)["status"] == "queued")
    expect(page.get_by_label("Label")).to_have_value("half=typ")


def test_an_outage_leaves_the_list_in_view_until_it_catches_up(page, service):
    service.submit(name="before")
    page.goto("/")
    expect(page.locator("a.name")).to_have_text(["before"])
    page.context.set_offline(True)
    expect(page.locator("#outage")).to_contain_text("can't be reached")
    service.submit(name="during")
    expect(page.locator("a.name")).to_have_text(["before"])
    page.context.set_offline(False)
    expect(page.locator("a.name")).to_have_text(["during", "before"])
    expect(page.locator("#outage")).to_be_hidden()


def test_html_in_a_name_a_label_or_an_error_shows_as_text(page, service):
    job_id = service.start(name=MARKUP, labels={"note": MARKUP})
    service.write(job_id, step(1))
    end(service, job_id, status="failed", error=MARKUP)
    page.goto("/")
    shows_markup_as_text(page, "a.name", ".clipped", ".labels")
    follow(page, f"note={MARKUP}")
    follow(page, "Compare as a sweep")
    shows_markup_as_text(page, "h1", ".sweep")
    page.goto(f"/#/compare?jobs={job_id}")
    shows_markup_as_text(page, ".picks", ".legend", ".results")
