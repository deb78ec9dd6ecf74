"""The catalogue of games."""

import re

import pytest
from playwright.sync_api import expect

from scrimmage.schema.env import GameInfo, GameList
from tests.dashboard.browser import MARKUP, becomes, cells, follow, shows_markup_as_text

pytestmark = pytest.mark.slow


def test_it_says_how_far_each_game_was_checked_and_keeps_the_search(page):
    """The listing is made up, since no game that is served should stay unsound."""
    checks = {"checked": "played", "random_score": 0.25, "random_win_rate": 0.2, "revision": 2}
    games = [
        GameInfo(id="table", players=3, player_counts=[3, 4, 5], corrections=[MARKUP], **checks),
        GameInfo(id="luck", unsound=MARKUP, **checks),
    ]
    listing = GameList(data=games).model_dump(mode="json")
    page.route("**/v1/games", lambda route: route.fulfill(json=listing))
    page.goto("/#/catalogue")
    rows = page.locator("tbody tr")
    table = ["table 1 correction", "3 to 5", "Played", "0.25", "20%", "2"]
    becomes(lambda: cells(rows)[:1], [table])
    becomes(lambda: [row[2] for row in cells(rows)], ["Played", "Unsound"])
    page.get_by_text("1 correction").click()
    shows_markup_as_text(page, ".corrections li", ".problem")
    page.get_by_label("Search").press_sequentially("LUC")
    expect(page.locator("a.name")).to_have_text(["luck"])

    follow(page, "luck")
    expect(page.locator("h1")).to_have_text("New job")
    expect(page).to_have_url(re.compile(r"#/new\?game=luck$"))
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("LUC")
