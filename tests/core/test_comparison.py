import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from scrimmage.cli.main import app
from scrimmage.errors import ScrimmageError
from scrimmage.run_folder import RunFolder, StoredJob
from scrimmage.runs.comparison.entries import MAX_PAIRED_EPISODES, Entry
from scrimmage.runs.comparison.table import compare
from scrimmage.runs.scorecards import SCORECARDS_FILE, gains, keep_best_seeds
from scrimmage.schema.events import Evaluated, Finished, Started
from scrimmage.spec import JobSpec
from tests.comparisons import finished, leave_result, scorecard


def spec(rate=1e-5, **fields):
    return JobSpec.parse({"game": "wordle", "training": {"learning_rate": rate}} | fields)


def job(name, wins, test=0, summary=None, **fields):
    cards, result = finished(wins, test, **summary or {})
    by_seed = cards[2].by_seed
    return Entry(name, spec(name=name, **fields), "succeeded", result=result, by_seed=by_seed)


def ids(comparison):
    return [[job.id for job in group.jobs] for group in comparison.groups]


def says(comparison, words):
    return any(words in note for note in comparison.notes)


@pytest.fixture
def sweep():
    """The test split would choose the lowest rate, and the best single job has the highest."""
    return [
        job("low-0", 10, test=97, rate=1e-5, seed=0),
        job("low-1", 12, test=93, rate=1e-5, seed=1),
        job("mid-0", 58, test=54, rate=1e-4, seed=0),
        job("mid-1", 62, test=50, rate=1e-4, seed=1),
        job("high-0", 80, test=83, rate=1e-3, seed=0),
        job("high-1", 20, test=87, rate=1e-3, seed=1),
    ]


def test_seeds_are_grouped_and_ranked_by_their_mean_on_the_eval_split(sweep):
    found = compare(sweep)
    assert found.settings == ["training.learning_rate"]
    assert ids(found) == [["mid-0", "mid-1"], ["high-0", "high-1"], ["low-0", "low-1"]]
    assert [group.rank for group in found.groups] == [1, 2, 3]
    wins = found.groups[0].figures.win_rate
    assert (wins.mean, wins.sd) == pytest.approx((0.6, 0.04 / 2**0.5))
    assert (found.best.job, found.best.provisional) == ("mid-1", False)
    assert (found.best.test.win_rate.mean, found.best.job_test.win_rate) == (0.52, 0.5)


def test_no_other_groups_test_figure_reaches_the_answer(sweep):
    others = [
        replace(entry, result=finished(int(100 * entry.evaluation.win_rate + 0.5), 33)[1])
        if "mid" not in entry.id
        else entry
        for entry in sweep
    ]
    assert compare(others) == compare(sweep)


def test_an_interval_allows_for_the_variation_between_training_seeds(sweep):
    found = compare(sweep)
    unsteady, steady = (group.difference for group in found.groups[1:])
    assert (unsteady.covers, unsteady.episodes) == ("training", 100)
    assert unsteady.win_rate.difference == pytest.approx(-0.1)
    assert unsteady.win_rate.ci == (-1, 1)
    assert steady.win_rate.ci[0] < steady.win_rate.difference == pytest.approx(-0.49)
    assert steady.win_rate.ci[1] < -0.35
    assert says(found, "includes 0 for 1 of the 2")


def test_jobs_are_paired_seed_by_seed():
    """Both win 10 more than the first: one on top of its wins, and one on other seeds."""
    found = compare([job("a", 40), job("b", 50, rate=1e-4), job("c", range(50, 100), rate=1e-3)])
    same, other = (pair.difference for pair in found.pairs[:2])
    assert [(pair.job, pair.other) for pair in found.pairs] == [("b", "a"), ("c", "a"), ("c", "b")]
    assert same.win_rate.difference == other.win_rate.difference == pytest.approx(0.1)
    assert other.win_rate.ci[0] < 0 < same.win_rate.ci[0]
    assert same.covers == "episodes"
    assert says(found, "Another training seed could change the order")
    assert [group.rank for group in found.groups] == [1, 1, 3]


def test_only_the_seeds_that_both_played_are_paired():
    lost = job("b", 50, rate=1e-4)
    lost = replace(lost, by_seed={seed: lost.by_seed[seed] for seed in range(20, 100)})
    paired = compare([job("a", 40), lost]).pairs[0].difference
    assert (paired.episodes, paired.win_rate.difference) == (80, 10 / 80)


def test_reward_weights_cant_buy_a_rank():
    rich = job("rich", 10, summary={"mean_reward": 50, "mean_score": 0.9}, rewards={"score": 50})
    found = compare([rich, job("plain", 20)])
    assert (found.settings, found.best.job) == (["rewards.score"], "plain")
    assert compare([rich, job("plain", 20)], "mean_score").best.job == "rich"


def test_equal_wins_are_ranked_by_score():
    scores = [job(f"{n}", 0, summary={"mean_score": n / 10}, rate=n / 10) for n in (1, 3, 2)]
    assert ids(compare(scores)) == [["3"], ["2"], ["1"]]


@pytest.mark.parametrize(
    ("setting", "ours", "theirs"),
    [
        ("game", {}, {"game": "tictactoe"}),
        ("game", {}, {"game": {"id": "wordle", "options": {"guesses": 3}}}),
        ("evaluation.episodes", {}, {"evaluation": {"episodes": 64}}),
        ("evaluation.temperature", {}, {"summary": {"temperature": 0}}),
        (
            "evaluation.opponent",
            {"summary": {"opponent": "random"}},
            {"summary": {"opponent": "x"}},
        ),
        ("model", *({"summary": {"opponent": "base"}, "model": name} for name in "ab")),
        (
            "sampling.max_tokens_per_turn",
            *(
                {
                    "summary": {"opponent": "job-0123456789ab@5"},
                    "evaluation": {"opponent": "job-0123456789ab@5"},
                    "sampling": {"max_tokens_per_turn": tokens},
                }
                for tokens in (8, 9)
            ),
        ),
    ],
)
def test_unlike_evaluations_are_neither_ranked_together_nor_paired(setting, ours, theirs):
    found = compare([job("a", 10, **ours), job("b", 90, rate=1e-4, **theirs)])
    assert [(g.conditions, g.rank, g.difference) for g in found.groups] == [
        (0, 1, None),
        (1, 1, None),
    ]
    assert (found.best, found.pairs[0].difference) == (None, None)
    assert found.pairs[0].note == f"Their evaluations differ in {setting}."
    assert says(found, f"differ in {setting}.")


def test_models_and_prompts_can_be_compared_against_a_script():
    against = {"summary": {"opponent": "random"}}
    other = {"model": "b", "sampling": {"prompt": "Win."}, "evaluation": {"opponent": "random"}}
    found = compare([job("a", 10, **against), job("b", 90, **against, **other)])
    assert found.best.job == "b"
    assert found.conditions == ["128 games of wordle against random at temperature 1"]


def test_how_a_job_was_written_or_labelled_is_no_difference():
    written = {"loss": {"type": "centered", "clip_low": 0.5}, "learning_rate": 0.00001}
    found = compare([job("a", 1), job("b", 2, seed=1, training=written, labels={"k": 1})])
    assert (found.settings, ids(found)) == ([], [["a", "b"]])
    losses = [job(name, 1, training={"loss": name}) for name in ("centered", "dr_grpo")]
    assert compare(losses).settings == ["training.loss.type"]
    full = compare([job("a", 1), job("b", 2, training={"lora": None})])
    assert [group.settings["training.lora.rank"] for group in full.groups] == [None, 16]


@pytest.mark.parametrize("status", ["queued", "running", "paused", "unfinished"])
def test_the_test_split_stays_unread_until_every_job_has_ended(sweep, status):
    so_far = [scorecard(wins, stage).summary for wins, stage in [(99, "base"), (5, "train")]]
    found = compare([*sweep, Entry("late", spec(1e-2), status, so_far=so_far)])
    assert found.best.model_dump() == {
        "group": 0,
        "job": "mid-1",
        "provisional": True,
        "test": None,
        "job_test": None,
    }
    assert found.groups[-1].figures.win_rate.mean == 0.05


def test_every_job_is_shown_for_what_it_is(sweep):
    lucky = [scorecard(99).summary]
    extra = [
        Entry("failed", spec(1e-4, seed=2), "failed", "It diverged.\nTraceback", so_far=lucky),
        Entry("cancelled", spec(0.5), "cancelled", so_far=lucky),
        Entry("damaged", spec(game="unknown"), "damaged", "No job.json."),
        Entry("eval", spec(kind="eval", players=["base"], training={}), "running"),
        job("again", 99, rate=1e-4, seed=0),
    ]
    found = compare([*sweep, *extra, sweep[0]])
    jobs = [job for group in found.groups for job in group.jobs]
    assert len(jobs) == 11
    assert {job.id: job.note for job in jobs if not job.counted} == {
        "failed": "It diverged.",
        "cancelled": "It didn't finish.",
        "damaged": "No job.json.",
        "eval": "It is an eval job, whose own result ranks its players.",
        "again": "It repeats the settings and the seed of mid-0.",
    }
    assert (found.settings, found.best) == (compare(sweep).settings, compare(sweep).best)
    assert says(found, "may flatter it")
    assert not found.pairs


def test_jobs_with_nothing_to_show_have_no_best():
    untrained = job("a", 1)
    untrained = replace(untrained, result=untrained.result.model_copy(update={"evaluations": []}))
    found = compare([untrained, Entry("b", spec(1e-4), "queued")])
    assert (found.best, found.conditions, ids(found)) == (None, [], [["a"], ["b"]])
    assert found.pairs[0].note == "b has no figure on the eval split."


def test_a_run_keeps_the_seeds_of_its_best_step_and_pairs_only_its_tests():
    cards, _ = finished(50)
    keep_best_seeds(cards, 2)
    assert [bool(card.by_seed) for card in cards] == [True, False, True, False, True]
    assert list(gains(cards)) == ["final_over_base"]


def folder(path, wins=None, test=0, **fields):
    run = RunFolder(path)
    run.write_job(StoredJob(id="job-0123456789ab", spec=spec(**fields)))
    if wins is not None:
        leave_result(run, wins, test)
    return run


def scrimmage_compare(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False).stdout


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_run_folders_are_compared_with_no_service(here):
    folder(here / "a", 20, test=97, sampling={"prompt": "[red]Win\x1b[2J"})
    folder(here / "b", 50, test=44)
    printed = scrimmage_compare("a", "b")
    assert "-30 pts (-38, -20)" in printed
    assert "b on the test split: wins 44.0% (35% to 54%)" in printed
    assert "[red]Win\\x1b[2J" in printed
    assert "97" not in printed


def test_folders_that_didnt_finish_say_how_far_they_came(here):
    folder(here / "old", 20)
    (here / "old/attempts/1" / SCORECARDS_FILE).write_text("[{")
    folder(here / "new", 30, rate=0.1)
    folder(here / "broken", 20, rate=0.2).result_file.put(b"{")
    failure = Finished(status="failed", error="Out of memory.")
    folder(here / "failed", rate=0.3).attempt(1).append(failure)
    again = folder(here / "again", rate=0.4)
    for step, wins in [(1, 10), (2, 90)]:
        again.attempt(1).append(Evaluated(evaluation=scorecard(wins, step=step).summary))
    again.attempt(1).append(failure)
    again.attempt(2).append(Started(step=1))

    found = json.loads(scrimmage_compare("old", "new", "broken", "failed", "again", "--json"))
    jobs = {job["id"]: job for group in found["groups"] for job in group["jobs"]}
    assert [(name, job["status"]) for name, job in jobs.items()] == [
        ("new", "succeeded"),
        ("old", "succeeded"),
        ("again", "unfinished"),
        ("failed", "failed"),
        ("broken", "damaged"),
    ]
    assert jobs["again"]["evaluation"]["win_rate"] == 0.1
    assert "Pairing needs" in found["pairs"][0]["note"]
    printed = scrimmage_compare("new", "broken", "failed", "again")
    assert "failed isn't counted. Out of memory." in printed
    assert "Best so far" in printed


def test_too_many_episodes_are_ranked_but_not_paired(here):
    for seed in range(3):
        episodes = {"episodes": MAX_PAIRED_EPISODES // 2}
        folder(here / str(seed), 10 * seed, rate=0.1 + seed / 10, evaluation=episodes)
    assert json.loads(scrimmage_compare("0", "1", "--json"))["pairs"][0]["difference"]
    found = json.loads(scrimmage_compare("0", "1", "2", "--json"))
    assert (found["best"]["job"], found["pairs"][0]["difference"]) == ("2", None)
    assert "over 200,000 episodes" in found["pairs"][0]["note"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Name jobs or run folders"),
        (["a", "--label", "k=v"], "Name jobs or run folders"),
        (["a", "nowhere"], "neither a run folder"),
        (["a", "a/job.json"], "neither a run folder"),
        (["a", "a@2"], "scrimmage eval"),
        (["a", "job-0123456789ab"], "download job-0123456789ab --all"),
        (["a", "--by", "score"], "Did you mean 'mean_score'"),
        ([str(n) for n in range(65)], "may have 64 jobs"),
    ],
)
def test_what_cant_be_compared_is_refused_with_advice(here, arguments, advice):
    folder(here / "a", 1)
    with pytest.raises(ScrimmageError, match=advice):
        scrimmage_compare(*arguments)


def test_runs_on_different_revisions_of_a_game_are_ranked_apart():
    runs = [job(name, 10, seed=seed) for seed, name in enumerate("abc")]
    runs[1].result.revisions = {"wordle": 1}
    assert ids(compare(runs)) == [["a", "b", "c"]]

    runs[2].result.revisions = {"wordle": 2}
    running = Entry("d", spec(seed=3), "running", so_far=[scorecard(5).summary])
    found = compare([*runs, running])
    assert (ids(found), found.best) == ([["a", "b"], ["c", "d"]], None)
    assert [words.rpartition(", on ")[2] for words in found.conditions] == [
        "revision 1 of wordle",
        "revision 2 of wordle",
    ]
    assert says(found, "differ in the revision of wordle")
    assert [(pair.other, pair.job) for pair in found.pairs if pair.difference] == [("a", "b")]
