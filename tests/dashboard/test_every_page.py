"""What holds for each page: it fits a phone, and axe finds no serious fault on it."""

import pytest
from playwright.sync_api import expect

from scrimmage.schema.events import Warned
from scrimmage.schema.results import PlayerResult, TurnText
from tests.api.harness import KEYS, RESULT, step
from tests.api.long_job import evaluation
from tests.dashboard.browser import PHONE, dashboard, fits_a_phone, is_accessible
from tests.dashboard.trainer import end, finish, keep

pytestmark = pytest.mark.slow

UNBROKEN = "w" * 60
# Each address, and something that it shows once it has loaded.
PAGES = {
    "/": ".job-list a.name",
    "/?status=paused&label=sweep=lr": ".job-list .state h2",
    "/new": "form select",
    "/catalogue?search=wordle": ".catalogue a.name",
    "/compare?jobs={done},{running},{failed}": ".chart canvas",
    "/sweep?label=sweep=lr": ".sweep td",
    "/jobs/{done}": ".chart canvas",
    "/jobs/{done}/games": ".episode",
    "/jobs/{done}/before-after": ".guess",
    "/jobs/{done}/details": "td",
    "/jobs/{running}/checkpoints": ".checkpoints tbody tr",
    "/jobs/{running}/playground": "textarea",
    "/jobs/{running}/play": "select",
    "/jobs/{failed}/logs": ".log",
    "/jobs/{tournament}": ".standings tbody tr",
    "/nowhere": ".state h2",
}


@pytest.fixture(scope="module")
def seeded(make_service):
    """A service with a job of each kind, whose names have nowhere to break."""
    service = make_service()
    shared = {"game": "wordle", "name": UNBROKEN, "labels": {"sweep": "lr", "note": UNBROKEN}}
    jobs = {
        name: service.start(**shared, training={"learning_rate": rate, "keep_every": 2})
        for name, rate in (("done", 0.1), ("running", 0.2), ("failed", 0.3))
    }
    turn = TurnText(observation="Guess.", move="[crane]", invalid=False, played="[crane]")
    for job_id in jobs.values():
        service.write(job_id, step(1), step(2), Warned(code="collapse", message=UNBROKEN))
        service.attempt(job_id).log.write_text(UNBROKEN * 3)
        for stage, number, split in (
            ("base", 0, "test"),
            ("final", 2, "test"),
            ("rollout", 1, "train"),
        ):
            facts = {"game": "wordle", "split": split, "final_observation": "X G G Y X"}
            keep(service, job_id, stage, number, turn, **facts)
    service.checkpoint(jobs["running"], 2, keep=True)
    finish(service, jobs["done"], {"base": 0, "warm_start": 38, "final": 55}, {0: 40, 2: 60})
    end(service, jobs["failed"], status="failed", error=UNBROKEN)

    names = ["random", "perfect"]
    tournament = service.start(kind="eval", game="tic-tac-toe", players=names)
    players = [PlayerResult(**dict(evaluation(0)), player=name) for name in names]
    result = RESULT.model_copy(update={"players": players})
    service.run(tournament).result_file.put(result.model_dump_json().encode())
    end(service, tournament, status="succeeded")
    service.submit(name="queued")
    return service.url, jobs | {"tournament": tournament}


@pytest.fixture(scope="module")
def phone(browser, seeded):
    """One tab for all the pages, which loads the dashboard and axe once."""
    with dashboard(browser, seeded[0], KEYS["admin"], quick_polls=False, viewport=PHONE) as opened:
        yield opened


@pytest.mark.parametrize("address", PAGES)
def test_it_fits_a_phone_and_has_no_serious_fault(phone, seeded, address):
    phone.goto("/#/elsewhere")
    expect(phone.get_by_text("No such page")).to_be_visible()
    phone.goto("/#" + address.format(**seeded[1]))
    expect(phone.get_by_role("main").locator(PAGES[address]).first).to_be_visible()
    expect(phone.locator(".loading")).to_have_count(0)
    fits_a_phone(phone)
    is_accessible(phone)
