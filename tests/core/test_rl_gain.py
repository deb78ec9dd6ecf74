"""Every report says first what RL added, and says so when it added nothing."""

import pytest

from scrimmage.cli.comparison_table import show_comparison
from scrimmage.cli.display import console, show_result
from scrimmage.local.export.model_card import model_card
from scrimmage.run_folder import StoredJob
from scrimmage.runs.comparison.entries import Entry
from scrimmage.runs.comparison.table import compare
from scrimmage.runs.rl_gain import rl_gain
from scrimmage.runs.scorecards import gains
from scrimmage.schema.merge_report import MergeReport
from scrimmage.spec import JobSpec
from tests.comparisons import finished, scorecard

SPEC = JobSpec.parse({"game": "wordle"})


def result(checks, warm_start=38, final=25, steps=3):
    """`checks` are the wins on the eval split, by step. The base model wins nothing."""
    best = max(checks, key=checks.get, default=0)
    cards = [scorecard(0, "base", 0)]
    cards += [] if warm_start is None else [scorecard(warm_start, "warm_start", 0)]
    cards += [scorecard(wins, step=step) for step, wins in checks.items()]
    cards += [scorecard(final, "final", best)]
    fields = {"evaluations": [card.summary for card in cards], "gain": gains(cards)}
    return finished(0)[1].model_copy(update=fields | {"best_step": best, "steps": steps})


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
