"""What the tests of the New job form share."""

import re

from playwright.sync_api import expect

from tests.dashboard.browser import button

TEXT = "The job, as YAML or JSON"


def field(page, label):
    return page.get_by_label(label, exact=True)


def unfold(page, title):
    page.locator("details:not([open]) > summary", has_text=title).click()


def start(page, service, words="Start the job"):
    """Submits the form, and gives the settings that the service kept."""
    button(page, words).click()
    page.wait_for_url("**/jobs/job-*")
    return service.job(page.url.rpartition("/")[2])["spec"]


def write(page, text):
    button(page, "Edit as text").click()
    field(page, TEXT).fill(text)


def says(control, pattern):
    expect(control).to_have_accessible_description(re.compile(pattern))


def jobs(service):
    """Oldest first."""
    return service.http.get("/v1/jobs").json()["data"][::-1]
