"""Every report says first what RL added, and says so when it added nothing."""

import re

import pytest

from scrimmage.cli.comparison_table import show_comparison
from scrimmage.cli.display import console, show_result
from scrimmage.local.export.model_card import model_card
from scrimmage.run_folder import StoredJob
from scrimmage.runs.comparison.entries import Entry
from scrimmage.runs.comparison.table import compare
from scrimmage.runs.rl_gain import no_rl_note, rl_gain
from scrimmage.runs.scorecards import gains
from scrimmage.schema.merge_report import MergeReport
from scrimmage.spec import JobSpec
from tests.comparisons import finished, scorecard

SPEC = JobSpec.parse({"game": "wordle"})


def result(checks, warm_start=38, final=25, steps=3, start_step=None):
    """`checks` are the wins on the eval split, by step. The base model wins nothing."""
    best = max(checks, key=checks.get, default=0)
    cards = [scorecard(0, "base", 0)]
    cards += [] if warm_start is None else [scorecard(warm_start, "warm_start", 0)]
    cards += [scorecard(wins, step=step) for step, wins in checks.items()]
    cards += [scorecard(final, "final", best)]
    fields = {"evaluations": [card.summary for card in cards], "gain": gains(cards)}
    fields |= {"best_step": best, "steps": steps, "start_step": start_step}
    return finished(0)[1].model_copy(update=fields)


def printed(show, *arguments):
    with console.capture() as capture:
        show(*arguments)
    return capture.get()


def comparison(found):
    return compare([Entry("a", SPEC, "succeeded", result=found)])


def card(found):
    report = MergeReport(dtype="float32", tokens=1, largest_gap=0, versions={})
    return model_card(StoredJob(id="a", spec=SPEC), found, report, found.best_step)


REPORTS = {
    "result": lambda found: printed(show_result, found),
    "compare": lambda found: printed(show_comparison, comparison(found)),
    "card": card,
}


@pytest.mark.parametrize("report", REPORTS)
def test_what_rl_added_comes_before_the_final_figure(report):
    text = REPORTS[report](result({0: 30, 2: 35}))
    added = "What RL added to the warm start on the test split: -13.0 points"
    assert text.index(added) < text.index("25.0%")
    if report != "compare":
        assert text.lower().index("over warm start") < text.lower().index("over base")


@pytest.mark.parametrize(("report", "gain"), [("result", "-13 pts ("), ("compare", "+5.0 pts")])
def test_a_change_in_a_rate_is_given_in_points(report, gain):
    text = REPORTS[report](result({0: 30, 2: 35}))
    assert gain in text
    assert not re.search(r"[+-][\d.]+%", text)


@pytest.mark.parametrize("report", REPORTS)
def test_a_best_step_of_0_is_said_in_plain_words(report):
    text = REPORTS[report](result({0: 30, 2: 20}, final=38))
    assert "RL didn't help" in text
    assert "step 0" not in text
    assert "What RL added" not in text


@pytest.mark.parametrize("report", ["result", "card"])
def test_a_warm_start_alone_is_not_credited_to_rl(report):
    text = REPORTS[report](result({}, warm_start=None, steps=0))
    assert "No step of RL was taken" in text
    assert "What RL added" not in text


@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.parametrize(
    ("checks", "start_step"),
    [({0: 30, 6: 20}, 0), ({4: 30, 6: 20}, 4), ({0: 10, 2: 30, 4: 25, 6: 20}, 4)],
    ids=["init_from", "resumed with new scores", "resumed with its source's scores"],
)
def test_a_job_is_not_credited_with_the_rl_that_it_took_over(report, checks, start_step):
    text = REPORTS[report](result(checks, steps=6, start_step=start_step))
    assert "This job's RL didn't help" in text
    assert "keep any RL from earlier training" in text
    assert "on the test split: -13.0 points" not in text


def test_only_the_steps_after_its_start_are_a_jobs_own():
    helped = result({0: 10, 4: 20, 5: 30}, steps=5, start_step=4)
    assert (no_rl_note(helped), rl_gain(helped).over) == (None, "warm_start")
    assert "took no step" in no_rl_note(result({0: 10, 4: 20}, steps=4, start_step=4))


def test_the_base_model_is_the_start_only_of_a_job_that_began_as_it():
    assert rl_gain(result({0: 0, 2: 35}, warm_start=None)).over == "base"
    assert rl_gain(result({1: 30, 2: 35}, warm_start=None)) is None


def test_each_compared_job_has_its_own_start_on_the_eval_split():
    found = comparison(result({0: 30, 2: 35}))
    (job,) = found.groups[0].jobs
    assert (job.before_rl.win_rate, job.rl_added) == pytest.approx((0.3, 0.05))
    assert any("too high" in note for note in found.notes)

    start, worse = scorecard(30, step=0).summary, scorecard(20).summary
    for so_far, added in [([start], None), ([start, worse], 0)]:
        (job,) = compare([Entry("a", SPEC, "running", so_far=so_far)]).groups[0].jobs
        assert (job.rl_added, bool(job.rl_note)) == (added, added == 0)
