import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.schema.results import EvaluationResult
from scrimmage_trainer.episode import Completion, Trajectory, Turn
from scrimmage_trainer.errors import UnscoredError
from scrimmage_trainer.rollout.diagnosis import (
    WINDOW,
    diagnose_gap,
    diagnose_groups,
    diagnose_overfitting,
)
from scrimmage_trainer.rollout.early_stop import GroupWatch
from scrimmage_trainer.rollout.played import Played
from tests.support import tiny_job
from tests.trainer.helpers import events_of
from tests.trainer.in_process import new_run, run_job, transcripts_of


def episode(*moves, outcome="loss", invalid=False, cut_off=False, **rest):
    replies = (Completion(list(move.encode()), [], cut_off=cut_off) for move in moves)
    turns = [Turn("", [], r, move, invalid, {}) for r, move in zip(replies, moves, strict=True)]
    return Trajectory(turns, "", outcome, 0, **rest)


def wordy(*turns):
    """Each turn is what the model wrote, and the move that the game found in it."""
    played = [
        Turn("", [], Completion([1], []), text, not move, {}, played=move) for text, move in turns
    ]
    return Trajectory(played, "", "loss", 0)


def pair(rewards=(0, 1), **settings):
    return Played([episode("a", "b", **settings), episode("a", "c", **settings)], rewards)


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (pair(), {}),
        (pair((1, 1), outcome="win"), {}),
        (pair((1, 1), outcome="draw"), {}),
        (pair(cut_off=True), {}),
        (Played([episode("a", outcome="win")] * 2, (1, 1)), {}),
        (pair((0, 0)), {"tied_groups": "signals in rewards"}),
        (pair((0, 0), invalid=True), {"tied_groups": "warm_start.episodes"}),
        (pair((0, 0), outcome="win", opponent_forfeited=True), {"tied_groups": "set opponent"}),
        (pair(cut_off=True, invalid=True), {"cut_off": "sampling.max_tokens_per_turn"}),
        (pair(stop_reason="token_limit"), {"out_of_tokens": "sampling.max_tokens_per_episode"}),
        (Played([episode(*"aaa"), episode(*"aab")], (0, 1)), {"collapse": "'a' was 83%"}),
    ],
)
def test_groups(group, expected):
    found = dict(diagnose_groups("wordle", [group] * WINDOW))
    assert found.keys() == expected.keys()
    assert all(words in found[code] for code, words in expected.items())


@pytest.mark.parametrize(
    ("turns", "collapsed"),
    [
        (lambda n: [(f"After {n} thoughts: [9]", "[9]")], True),
        (lambda n: [(f"9{n}9", None), (f"[9]{n}", "[9]")], True),
        (lambda n: [("I give up", None)], True),
        (lambda n: [("[9]", "[9]"), (f"[{n}]", f"[{n}]")], False),
        (lambda n: [(f"junk {n}", "[9]" if n < 3 else None)], False),
    ],
    ids=["in new words", "after junk", "no move", "a fixed opening", "too few to tell"],
)
def test_collapse_is_judged_by_the_moves_that_the_game_read(turns, collapsed):
    groups = [Played([wordy(*turns(n)), wordy(*turns(n + WINDOW))], (0, 1)) for n in range(WINDOW)]
    assert ("collapse" in dict(diagnose_groups("guess-the-number", groups))) == collapsed


def test_a_bad_stretch_is_warned_of_as_soon_as_it_fills_enough_of_any_window():
    """Groups 11 to 22 tie, which is too few of either the first 16 or the second."""
    warned = []
    watch = GroupWatch(128, lambda code, _: warned.append((code, number)))
    for number in range(1, 2 * WINDOW + 1):
        group = pair((0, 0) if 11 <= number <= 22 else (0, 1))
        watch.see("wordle", group.episodes, group.rewards, [])
    assert warned[0] == ("tied_groups", 22)


def test_a_grader_that_fails_on_wrong_replies_solves_nothing():
    watch, won = GroupWatch(128, print), [episode("a", outcome="win")] * 2
    with pytest.raises(ScrimmageError, match=r"in 33 of them the grader failed\. KeyError"):
        for n in range(128):
            watch.see("dataset", won, [1, 1], [UnscoredError("KeyError")] * (n % 2))


def test_only_a_gap_beyond_rounding_is_reported():
    assert [len(list(diagnose_gap(gap))) for gap in (None, 0.02, 0.3)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("last", "slope", "warns"), [(0.5, 1, True), (0.75, 1, False), (0.5, -1, False)]
)
def test_overfitting_is_a_fall_beyond_noise_while_training_rises(last, slope, warns):
    evaluations = [
        EvaluationResult.model_construct(step=step, mean_reward=reward, reward_error=0.04)
        for step, reward in [(0, 0.2), (10, 0.8), (20, last)]
    ]
    found = dict(diagnose_overfitting(evaluations, {n: slope * n / 20 for n in range(1, 21)}))
    assert ("evaluation.patience" in found.get("overfitting", "")) == warns


@pytest.mark.slow
def test_a_real_run_that_collapses_says_so(tmp_path, tiny_model, env_url, sampler):
    """The warm start teaches any number, and the rewards then favour the highest that loses.

    No two numbers earn the same, so training goes on until one is left, however the dice fall.
    """
    job = tiny_job(
        tiny_model,
        game={"id": "guess-the-number", "options": {"guesses": 1, "secret": 20}},
        rewards={"win": -2, "score": 1, "invalid": -1},
        training={"steps": 600, "learning_rate": 2e-4, "max_staleness": 0, "checkpoint_every": 600},
        evaluation={"episodes": 0},
    )
    run = new_run(tmp_path, job)

    def stop_once_told(attempt, event):
        attempt.stop_requested |= event.type == "warning" and event.code == "collapse"

    run_job(run, env_url, sampler, stop_once_told)
    warnings = {warning.code: warning.message for warning in events_of(run, "warning")}
    assert "Lower training.learning_rate" in warnings["collapse"]
    assert len({game.turns[0].played for game in transcripts_of(run, "rollout")[:8]}) > 1
