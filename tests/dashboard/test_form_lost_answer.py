"""Behind a proxy that loses a submission's answer, the page finds out and makes no second job."""

import pytest
from playwright.sync_api import expect

from tests.api.harness import KEYS
from tests.dashboard.browser import becomes, button, dashboard, fits_a_phone, is_accessible
from tests.dashboard.form import field, jobs, says, start
from tests.dashboard.proxy import proxy_to

pytestmark = pytest.mark.slow

UNSURE, QUEUED = "Can't tell whether the job was queued", "The job was queued"


@pytest.fixture
def proxy(service):
    with proxy_to(service.url) as started:
        yield started


@pytest.fixture
def page(browser, proxy):
    with dashboard(browser, proxy.url, KEYS["ada"]) as opened:
        opened.goto("/#/new")
        field(opened, "Name").fill("first")
        yield opened


def names(service):
    return [job["spec"]["name"] for job in jobs(service)]


def shows(page, *titles):
    expect(page.locator(".outcome strong")).to_have_text(list(titles))


def another_tab(page):
    other = page.context.new_page()
    other.goto("/#/new")
    field(other, "Name").fill("other")
    return other


def test_the_page_finds_the_job_whose_answer_was_lost(page, proxy, service):
    faults = ["lost", "torn", "504"]
    for proxy.fault in faults:
        page.goto("/#/new")
        field(page, "Name").fill(proxy.fault)
        assert start(page, service)["name"] == proxy.fault
    assert names(service) == faults


def test_an_edit_and_a_retry_after_a_reload_make_a_second_job_only_knowingly(page, proxy, service):
    proxy.fault, proxy.hides_jobs = "504", True
    button(page, "Start the job").click()
    shows(page, UNSURE)
    proxy.fault = None
    page.reload()
    shows(page, UNSURE)
    field(page, "Name").fill("edited")
    with page.expect_response(lambda response: response.status == 409):
        button(page, "Start the job").click()
    shows(page, UNSURE)

    proxy.hides_jobs = False
    shows(page, QUEUED)
    [first] = jobs(service)
    expect(page.get_by_role("link", name=f"first ({first['id']})")).to_be_visible()
    fits_a_phone(page)
    is_accessible(page)
    start(page, service, "Start a second job")
    assert names(service) == ["first", "edited"]


def test_a_submission_that_arrives_after_its_retry_makes_no_job(page, proxy, service):
    proxy.fault = "504 first"
    button(page, "Start the job").click()
    expect(page.locator(".outcome")).to_contain_text("no such job so far")
    proxy.fault = None
    field(page, "Steps").fill("-5")
    button(page, "Start the job").click()
    says(field(page, "Steps"), "greater than")
    shows(page, UNSURE, "This version wasn't queued")

    page.get_by_text("Easy Countdown").click()
    field(page, "Name").fill("edited")
    start(page, service)
    assert proxy.held.pop()()[0] == 409
    assert names(service) == ["edited"]


def test_a_job_that_is_queued_after_the_page_was_left_is_named_on_return(page, proxy, service):
    proxy.fault = "504 first"
    button(page, "Start the job").click()
    shows(page, UNSURE)
    context = page.context
    page.close()
    assert proxy.held.pop()()[0] == 201

    page = context.new_page()
    page.goto("/#/new")
    shows(page, QUEUED)
    page.get_by_role("link", name="first (").click()
    expect(page.locator("h1")).to_have_text("first")
    page.go_back()
    expect(field(page, "Name")).to_have_value("")
    shows(page)


def test_another_tabs_job_is_not_taken_for_this_ones(page, proxy, service):
    proxy.fault = "504 first"
    button(page, "Start the job").click()
    shows(page, UNSURE)
    proxy.fault = None
    other = another_tab(page)
    start(other, service)

    expect(page.locator(".outcome")).to_contain_text("settings of another try")
    start(page, service, "Start a second job")
    assert names(service) == ["other", "first"]


def test_a_tab_that_was_already_open_finds_out_before_it_starts_a_job(page, proxy, service):
    other = another_tab(page)
    proxy.fault, proxy.hides_jobs = "504", True
    button(page, "Start the job").click()
    shows(page, UNSURE)
    shows(other, UNSURE)
    expect(other.locator(".outcome")).to_contain_text("in another tab")

    proxy.fault = None
    with other.expect_response(lambda response: response.status == 409):
        button(other, "Start the job").click()
    assert names(service) == ["first"]
    page.close()
    proxy.hides_jobs = False
    shows(other, QUEUED)
    start(other, service, "Start a second job")
    assert names(service) == ["first", "other"]


def held_submission(page):
    held = []
    page.route("**/v1/jobs", lambda route: held.append(route), times=1)
    button(page, "Start the job").click()
    becomes(lambda: page.evaluate("1") and len(held), 1)  # routes are handled only during a call
    return held[0]


def test_a_submission_that_is_answered_leaves_the_other_tabs_free(page, service):
    other = another_tab(page)
    held = held_submission(page)
    shows(other, UNSURE)
    held.continue_()
    expect(page.locator("h1")).to_have_text("first")
    shows(other)
    start(other, service)
    assert names(service) == ["first", "other"]


@pytest.mark.parametrize("second_is_lost", [False, True])
def test_a_refusal_settles_only_its_own_submission(page, proxy, service, second_is_lost):
    other = another_tab(page)
    field(page, "Steps").fill("-5")
    field(other, "Steps").fill("5" if second_is_lost else "-6")
    first = held_submission(page)
    shows(other, UNSURE)
    second = held_submission(other)
    first.continue_()
    says(field(page, "Steps"), "greater")
    expect(page.locator(".outcome")).to_contain_text("in another tab")

    if second_is_lost:
        proxy.fault, proxy.hides_jobs = "504", True
        second.continue_()
        expect(other.locator(".outcome")).to_contain_text("504")
        other.close()
        proxy.hides_jobs = False
        shows(another_tab(page), QUEUED)
        assert names(service) == ["other"]
    else:
        second.continue_()
        for tab in (other, page):
            shows(tab, "The job wasn't queued")
