"""Signing in and out, in one tab and in several."""

import pytest
from playwright.sync_api import expect

from tests.api.harness import KEYS
from tests.dashboard.browser import becomes, button, dashboard, fits_a_phone, is_accessible, sign_in

pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser, service):
    with dashboard(browser, service.url) as opened:
        yield opened


def another_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    return tab


def is_signed_in(tab, owner):
    expect(tab.locator(".owner")).to_have_text(f"Signed in as {owner}")


def has_forgotten(tab, owner):
    stored = "JSON.stringify([localStorage, sessionStorage])"
    becomes(lambda: KEYS[owner] in tab.evaluate(stored), False)


def test_a_key_sees_its_own_jobs_and_stays_out_of_addresses_and_off_the_disk(page, service):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    service.submit("ada", name="hers")
    his = service.submit("bo", name="his")
    page.goto("/")
    sign_in(page, "not-a-key")
    expect(page.get_by_text("That key isn't known here.")).to_be_visible()
    fits_a_phone(page)
    is_accessible(page)
    sign_in(page, KEYS["ada"])
    expect(page.locator("a.name")).to_have_text(["hers"])
    page.goto(f"/#/jobs/{his}")
    expect(page.get_by_text("No such job")).to_be_visible()
    assert not any(KEYS["ada"] in address for address in addresses)
    assert KEYS["ada"] not in page.evaluate("JSON.stringify(localStorage)")


@pytest.mark.parametrize("remember", [False, True])
def test_every_tab_follows_a_change_of_key_and_says_whose_it_is(page, service, remember):
    def sign_in_as(owner):
        page.get_by_label("Remember it").set_checked(remember)
        sign_in(page, KEYS[owner])

    hers = service.submit("ada", name="hers")
    page.goto("/")
    sign_in_as("ada")
    is_signed_in(page, "ada")
    job, form = another_tab(page, f"/#/jobs/{hers}"), another_tab(page, "/#/new")
    name = form.get_by_label("Name", exact=True)
    name.fill("her secret plan")
    button(job, "Cancel hers").click()
    expect(job.get_by_role("dialog")).to_be_visible()

    button(page, "Sign out").click()
    for tab in (page, job, form):
        expect(tab.locator("h1")).to_have_text("Sign in")
        has_forgotten(tab, "ada")
    expect(job.get_by_role("dialog")).to_have_count(0)

    sign_in_as("bo")
    for tab in (page, job, form):
        is_signed_in(tab, "bo")
    expect(job.get_by_text("No such job")).to_be_visible()
    expect(name).to_have_value("")
    button(form, "Start the job").click()
    form.wait_for_url("**/jobs/job-*")
    made = service.job(form.url.rpartition("/")[2])
    assert made["owner"] == "bo" and made["spec"]["name"] != "her secret plan"


def test_a_tab_that_was_away_during_a_sign_out_does_not_bring_the_key_back(page):
    page.goto("/")
    sign_in(page, KEYS["ada"])
    is_signed_in(page, "ada")
    away = another_tab(page, "/")
    is_signed_in(away, "ada")
    away.goto("/static/logo.svg")
    button(page, "Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    away.goto("/")
    expect(away.locator("h1")).to_have_text("Sign in")


def test_a_key_that_is_withdrawn_leads_to_signing_in(page):
    page.goto("/")
    sign_in(page, KEYS["ada"])
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    # A service reads its keys only when it starts, so from here on the key is one that it lacks.
    withdrawn = {"authorization": "Bearer withdrawn"}
    page.route("**/v1/**", lambda route: route.continue_(headers=withdrawn))
    expect(page.get_by_text("Your key no longer works.")).to_be_visible()
    page.unroute("**/v1/**")
    sign_in(page, KEYS["ada"])
    expect(page.get_by_text("No jobs yet")).to_be_visible()
