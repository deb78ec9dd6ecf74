"""Compare, and sweeps."""

import re

import pytest
from playwright.sync_api import expect

from scrimmage.schema.events import Evaluated
from tests.api.harness import step
from tests.api.long_job import evaluation
from tests.dashboard.browser import MINUS, becomes, cells, click_during_a_refresh, follow
from tests.dashboard.trainer import finish

pytestmark = pytest.mark.slow

# Where a chart has pixels in the first line's colour, as shares of its width.
INK = """canvas => {
  const swatch = canvas.closest(".chart").querySelector(".legend i");
  const colour = getComputedStyle(swatch).backgroundColor;
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let at = 0; at < data.length; at += 4)
    if (data[at + 3] && `rgb(${data.slice(at, at + 3).join(", ")})` === colour)
      found.push(((at / 4) % width) / width);
  return found;
}"""


def test_what_rl_added_comes_first(page, service):
    hurt, idle = (service.start(name=name, labels={"sweep": "rl"}) for name in ("hurt", "idle"))
    finish(service, hurt, {"base": 0, "warm_start": 38, "final": 25}, checks={0: 40, 2: 45})
    finish(service, idle, {"base": 0, "warm_start": 38, "final": 38}, checks={0: 40, 2: 30})
    first = page.locator(".figure").first
    lost = re.compile(
        rf"^What RL added, on the test split{MINUS}13 pts \(.+\)hurt \(job-\w+\) won 38% "
        r"of test games after the warm start, and 25% in the end\.$"
    )

    page.goto(f"/#/compare?jobs={hurt}")
    expect(first).to_have_text(lost)
    expect(page.get_by_role("main")).not_to_contain_text("+25")
    page.get_by_role("checkbox", name="idle").check()
    expect(page.locator(".results tbody tr")).to_have_count(2)
    expect(page.locator(".results th").nth(1)).to_have_text("RL added (eval)")
    rows = page.locator(".results tbody tr")
    becomes(lambda: [row[1:3] for row in cells(rows)], [["+5 pts", "40%"], ["0 pts", "40%"]])
    expect(rows.last.locator("td").first).to_contain_text("RL didn't help")

    page.goto("/#/sweep?label=sweep=rl")
    expect(page.locator("h1")).to_have_text("sweep=rl")
    expect(page.locator(".sweep th.figures-cell").first).to_have_text("RL added (eval)")


def test_a_sweep_is_ranked_on_the_eval_split_and_only_the_best_shows_its_test(page, service):
    jobs = {}
    # The rate that is best on the test split isn't the best on the eval split.
    for rate, seed, wins, test in [(1, 0, 20, 91), (1, 1, 30, 93), (2, 0, 60, 41), (2, 1, 80, 47)]:
        fields = {"labels": {"sweep": "lr"}, "training": {"learning_rate": rate / 10}}
        jobs[wins] = job_id = service.start(name=f"wins {wins}", seed=seed, **fields)
        finish(service, job_id, {"base": 11, "final": test}, checks={0: 10, 2: wins})
    service.submit(name="apart")

    page.goto("/#/?status=")
    expect(page.locator("a.name")).to_have_count(5)
    follow(page, "sweep=lr")
    expect(page.locator("a.name")).to_have_count(4)
    expect(page.locator("td.wins b")).to_have_text(["80%", "60%", "30%", "20%"])
    follow(page, "Compare as a sweep")
    rows = page.locator(".sweep tbody tr")
    becomes(
        lambda: [row[:4] for row in cells(rows)],
        [["1", "0.2", "+60 pts", "70% ± 14.1%"], ["2", "0.1", "+15 pts", "25% ± 7.1%"]],
    )
    expect(rows.last.locator("td").nth(6)).to_have_text(re.compile(rf"^{MINUS}45 pts\s*\("))
    best = page.locator(".best .value")
    expect(best).to_have_text(
        [re.compile(r"^\+36 pts"), f"wins 80 {jobs[80]}", "70% ± 14.1%", "44% ± 4.2%"]
    )
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("9[123]%"))
    page.get_by_label("Rank by").select_option("Score")
    expect(best.last).to_have_text("0.44 ± 0.04")

    page.goto(f"/#/compare?jobs={jobs[20]},{jobs[60]}")
    pair = page.get_by_role("row", name=f"wins 60 {jobs[60]} minus wins 20 {jobs[20]}")
    expect(pair).to_contain_text(re.compile(r"\+40 pts \(\+3\d to \+[45]\d\)Wins more"))
    expect(best).to_have_text([re.compile(r"^\+30 pts"), f"wins 60 {jobs[60]}", "60%", "41%"])
    expect(page.get_by_role("main")).not_to_contain_text(re.compile(r"91%|\+80 pts"))

    page.goto("/#/sweep?label=sweep=other")
    expect(page.get_by_text("No job has this label")).to_be_visible()


def test_each_tick_counts_though_the_list_moves_or_the_last_is_still_loading(page, service):
    one = service.start(name="one")
    other = service.start(name="other", training={"learning_rate": 0.5})
    service.write(one, step(1, win_rate=0.25))
    service.write(other, step(1, win_rate=0.75))
    page.goto("/#/compare")
    boxes = page.get_by_role("checkbox")
    expect(boxes).to_have_count(2)
    page.route("**/v1/comparison?*", lambda route: None)
    with page.expect_request("**/v1/comparison?*"):
        box = page.get_by_role("checkbox", name=f"one {one}")
        click_during_a_refresh(page, box, lambda: service.submit(name="newer"))
    expect(boxes).to_have_count(3)
    page.get_by_role("checkbox", name="other").check()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    page.unroute("**/v1/comparison?*")

    legend = page.locator(".legend span")
    expect(legend).to_have_text([f"one ({one}) 25%", f"other ({other}) 75%"])
    expect(page.get_by_role("row", name="training.learning_rate")).to_contain_text("0.5")
    service.write(one, step(2, win_rate=0.5))
    expect(legend.first).to_have_text(f"one ({one}) 50%")
    page.go_back()
    expect(legend).to_have_count(1)
    expect(page.get_by_role("checkbox", name="other")).not_to_be_checked()


@pytest.mark.parametrize("measure", ["win_rate", "checks"])
def test_a_chart_with_one_point_draws_it(page, service, measure):
    job_id = service.start()
    service.write(job_id, step(1), Evaluated(evaluation=evaluation(0)))
    page.goto(f"/#/compare?jobs={job_id}&measure={measure}")
    canvas = page.locator(".chart canvas")
    expect(canvas).to_be_visible()
    # Step 0 is at the left end of the axis, and step 1 at the right.
    tenth = 0 if measure == "checks" else 9
    becomes(lambda: {int(x * 10) for x in canvas.evaluate(INK)}, {tenth})
