"""What a job plays next: its curriculum's stages, its harder puzzles, its harder opponents."""

import json
import re
from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from scrimmage.errors import JobError
from scrimmage.local.sources import bring_named, read_job
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.scorecards import Scorecard
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.env import GameInfo
from scrimmage.schema.results import EvaluationResult
from scrimmage.spec import JobSpec
from scrimmage.spec.games import Task
from scrimmage.spec.resume import with_source_settings
from scrimmage_trainer.job.carry_over import carry_over
from scrimmage_trainer.job.curriculum import Curriculum
from scrimmage_trainer.job.feedback import record_hardness
from scrimmage_trainer.job.revisions import note_revisions
from scrimmage_trainer.rollout import puzzle_sampling
from scrimmage_trainer.rollout.baselines import peers_among
from scrimmage_trainer.rollout.groups import Group, GroupQueue, Plan
from scrimmage_trainer.rollout.players import Matchup, Model, Script
from scrimmage_trainer.rollout.pool import draw_member
from scrimmage_trainer.storage.run_state import RunState, StageProgress
from tests.env.support import require_nltk_data
from tests.support import tiny_job
from tests.trainer.checkpoints import checkpoint_folders, latest_checkpoint
from tests.trainer.helpers import BABBLE, events_of, says, trajectory, turn
from tests.trainer.in_process import new_run, run_job, transcripts_of

NUMBER = "guess-the-number"


def stage(until, **options):
    return {"options": options, "until": until}


def job(*stages, **fields):
    return JobSpec.parse({"game": "wordle", "curriculum": list(stages)} | fields)


def group(*outcomes, puzzle=None, member=None):
    episodes = [[trajectory(turn(), outcome=outcome)] for outcome in outcomes]
    matchup = Matchup("any", 0, Model("step", "any", member))
    rewards = [float(outcome == "win") for outcome in outcomes]
    return Group(0, 0, 0, matchup, episodes, rewards, [], puzzle)


def card(stage, step, reward=0.0):
    summary = EvaluationResult.model_construct(stage=stage, step=step, mean_reward=reward)
    return Scorecard.model_construct(summary=summary)


SHORT = stage({"win_rate": 0.5, "steps": 10, "window": 3}, word_length=3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"game": ["wordle", "countdown"]}, "not a mixture"),
        ({"game": None, "dataset": {"file": "rows.jsonl", "answer": "a"}}, "dataset has no opt"),
        ({"curriculum": [stage({}, word_length=3)]}, "never end"),
        ({"curriculum": [stage({"step": 1}, word_length=3)]}, "Did you mean 'steps'"),
        ({"kind": "eval", "players": ["base"]}, "trains nothing"),
        ({"opponent": {"name": "pool", "train_seats": "all"}}, "Only in self-play"),
        ({"opponent": {"draw": "hardness"}}, "Only a pool"),
        ({"game": {"id": "a", "players": 3, "options": {"players": 4}}}, "differ"),
    ],
)
def test_settings_that_cant_work_are_refused(fields, message):
    with pytest.raises(JobError, match=message):
        job(SHORT, **fields)


def test_a_stage_ends_on_a_full_window_of_wins_or_on_its_own_steps():
    state = RunState()
    curriculum = Curriculum(job(SHORT, SHORT), state)
    curriculum.see([group("loss", "loss")] * 9 + [group("win", "win")])
    assert curriculum.why_over() is None
    curriculum.see([group("win", "loss")])
    assert curriculum.why_over() == "win_rate"

    state.step = 4
    curriculum.advance("win_rate")
    curriculum.see([group("win", "win")] * 2)
    state.step = 13
    assert curriculum.why_over() is None
    state.step = 14
    assert curriculum.why_over() == "steps"

    curriculum.advance("steps")
    curriculum.see([group("win", "win")] * 9)
    assert (curriculum.why_over(), curriculum.event().options) == (None, {})


def test_patience_counts_from_the_last_stage():
    cards = [card("train", step, -step) for step in range(5)]
    state = RunState(scorecards=cards, curriculum=StageProgress(stage=1, began=3))
    assert state.evaluations_without_gain == 1


async def test_a_stage_is_played_with_its_options_and_a_won_one_needs_no_step(make_runner):
    easy = stage({"win_rate": 0.9, "window": 6}, secret=7)
    runner = make_runner(game={"id": NUMBER, "options": {"guesses": 1}}, curriculum=[easy])
    runner.model_policy = lambda *_: says(runner, "[7]")
    queue = GroupQueue(runner, 0, 0, 0, print, Plan(stage=0))
    await queue.use("now", 0)
    groups = await queue.next_step(Curriculum(runner.spec, RunState()).is_won)
    await queue.close()
    assert [all(episode.won for episode in its.trajectories) for its in groups] == [True] * 6

    tested = runner.matchup(Task(NUMBER, 0), Script("random"))
    played = [await runner.play("test", seed, says(runner, "[7]"), tested) for seed in range(3)]
    assert len({episode.puzzle for episode in played}) == 3


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (1, 3, [0.5])),
        ({"curriculum": [SHORT, stage({"steps": 99}, word_length=3)]}, (1, 3, [0.5])),
        ({"game": {"options": {"guesses": 9}}}, (1, 3, [])),
        ({"curriculum": [stage({"steps": 5}, word_length=4)]}, (0, 8, [])),
        ({"game": "countdown"}, (0, 8, [])),
    ],
)
def test_a_job_that_goes_on_keeps_its_stage_if_it_keeps_its_stages(changes, expected):
    source = job(SHORT, SHORT)
    spec = JobSpec.parse(with_source_settings(changes, source))
    theirs = RunState(step=8, curriculum=StageProgress(stage=1, began=3, win_rates=[0.5]))
    origin = SimpleNamespace(spec=source, seen=SeenPuzzles(), inputs={})
    ours = carry_over(theirs, origin, spec).curriculum
    assert (ours.stage, ours.began, ours.win_rates) == expected
    assert bool(spec.curriculum) == (spec.game.id == "wordle")


@pytest.mark.parametrize(
    ("before", "now", "changed"),
    [({"g": 2}, 2, False), ({"g": 1}, 2, True), ({}, 1, False), ({}, 2, True)],
)
def test_scores_under_other_rules_are_earned_again(before, now, changed):
    cards = [card("base", 0), card("train", 0), card("train", 2, 1), card("train", 4)]
    state = RunState(step=5, scorecards=cards, revisions=before)
    warnings, game = [], GameInfo(id="g", revision=now)
    note_revisions(state, {"g": game}, ["g"], lambda code, _: warnings.append(code))
    assert state.revisions == {"g": now}
    again = (["game_revised"], 0, [("base", 0), ("train", 2)]) if changed else ([], 4, [])
    assert (warnings, len(state.scorecards), state.pending_evaluations) == again


def test_an_episode_that_never_told_its_roles_is_compared_with_its_seat():
    def compared(*roles):
        sides = [SimpleNamespace(seat=0, role=role) for role in roles]
        return [peers.rewards for peers in peers_among(sides, range(len(roles)))]

    assert compared("Mafia", None, "Mafia") == [[0, 1, 2]]
    assert compared("Mafia", "Doctor", "Mafia", "Doctor") == [[0, 2], [1, 3]]


async def test_puzzles_that_are_always_won_or_lost_come_up_less_but_still_do(make_runner):
    training = {"puzzle_sampling": "adaptive", "num_generations": 2, "steps": 99}
    training |= {"groups_per_step": 5, "max_staleness": 0}
    runner = make_runner(game={"id": NUMBER, "options": {"guesses": 1}}, training=training)
    secrets = {}
    for seed in range(20):
        told = await runner.play("train", seed, says(runner, "[1]"))
        secrets[seed] = 1 if told.won else int(re.findall(r"\d+", told.final_observation)[-1])

    def model_policy(_, __, draws, *___):
        secret = secrets[draws[0] % 20]
        wins = [True, False, draws[1] == 0, False][secret % 4]
        return says(runner, f"[{secret if wins else secret % 20 + 1}]")

    runner.model_policy = model_policy
    state, played = RunState(), Counter()
    queue = GroupQueue(runner, 0, 0, 0, print, Plan(puzzle_streaks=state.puzzle_streaks))
    for step in range(16):
        await queue.use("now", step)
        groups = await queue.next_step()
        record_hardness(runner.spec, state, groups)
        played.update(secrets[its.seed % 20] % 4 for its in groups if step >= 6)
    await queue.close()
    assert played[2] == 50
    assert all(0 < played[kind] < 20 for kind in (0, 1, 3))


async def test_the_trainer_leaves_unsaid_what_submission_said_of_adaptive_sampling(make_runner):
    training = {"puzzle_sampling": "adaptive", "num_generations": 2}
    runner, warned = make_runner(game="tic-tac-toe", training=training), []
    queue = GroupQueue(runner, 0, 0, 0, lambda code, _: warned.append(code), Plan())
    assert await queue._puzzle(0, Matchup("tic-tac-toe")) is None
    assert warned == []


async def test_a_textarena_puzzle_is_known_by_its_secret_before_it_is_played(make_runner):
    require_nltk_data()
    runner = make_runner(game="Wordle-v0", warm_start={"episodes": 0})
    named = set()
    for seed in range(20):
        solved = await runner.play("train", seed, Script("solver"))
        named.add((solved.turns[-1].move, await runner.puzzle(seed, Matchup("Wordle-v0"))))
    secrets, puzzles = map(set, zip(*named, strict=True))
    assert 1 < len(secrets) == len(puzzles) == len(named) < 20


def test_a_streak_ends_at_once_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(puzzle_sampling, "MAX_PUZZLES", 2)
    state, won, lost = RunState(), ("win", "win"), ("loss", "forfeit")
    seen = [("a", won)] * 9 + [("b", won), ("b", won), ("b", lost), ("c", won)]
    record_hardness(job(), state, [group(*outcomes, puzzle=name) for name, outcomes in seen])
    assert state.puzzle_streaks == {"a": 3, "b": -1}
    record_hardness(job(), state, [group("win", "loss", puzzle="a")])
    assert state.puzzle_streaks == {"b": -1}


def test_a_pool_member_is_met_less_as_it_is_beaten():
    spec = job(opponent={"name": "pool", "pool_size": 3, "pool_every": 1, "draw": "hardness"})
    state = RunState(step=3, pool_points={0: 0.9})
    record_hardness(
        spec, state, [group("win", "win", member=1), group("loss", "loss", member=2)] * 30
    )
    assert state.pool_points.keys() == {1, 2}
    rng = Random(0)
    drawn = Counter(draw_member([1, 2, 3], state.pool_points, rng) for _ in range(1000))
    assert 0 < drawn[1] < 50 < 150 < drawn[3] < 300 < drawn[2]


async def test_the_queue_draws_the_hard_member(make_runner):
    opponent = {"name": "pool", "draw": "hardness"}
    runner = make_runner(game="tic-tac-toe", opponent=opponent, training={"groups_per_step": 6})
    runner.model_policy = lambda _, __, draws, *___, **____: (
        says(runner, "[1]", "[2]", "[3]")
        if draws[0] == "opponent"
        else says(runner, *["[4]"] * draws[1], "no", "no")
    )
    queue = GroupQueue(runner, 0, 0, 0, print, Plan(pool_points={0: 1.0, 10: 0.0}))
    await queue.use("now", 0, {0: "beaten", 10: "hard"})
    groups = await queue.next_step()
    await queue.close()
    assert [its.matchup.pool_member for its in groups] == [10] * 6


@pytest.mark.slow
def test_a_curriculum_survives_a_restart_and_goes_on(tmp_path, tiny_model, env_url, sampler):
    easy = [{"word_length": 3, "secret": "cat"}, {"word_length": 4}]
    stages = [
        stage({"steps": steps}, **options) for steps, options in zip((2, 3), easy, strict=True)
    ]
    fields = tiny_job(tiny_model, **BABBLE, game="wordle", curriculum=stages)
    fields["training"] |= {"steps": 4, "puzzle_sampling": "adaptive"}
    fields["evaluation"] = {"every": 1, "episodes": 2, "patience": 1, "base": False}
    run = new_run(tmp_path / "first", fields)

    def stop_at_3(attempt, event):
        attempt.stop_requested |= event.type == "step" and event.step == 3

    def begun(run):
        return [(e.stage, e.step, e.reason, e.options) for e in events_of(run, "stage")]

    assert run_job(run, env_url, sampler, stop_at_3) != 0
    streaks = latest_checkpoint(run).state.puzzle_streaks
    assert run_job(run, env_url, sampler) == 0
    assert [event.step for event in events_of(run, "started")] == [0, 3]
    assert begun(run) == [(0, 0, None, easy[0]), (1, 2, "steps", easy[1])]
    assert [event.stage for event in events_of(run, "step")] == [0, 0, 1, 1]
    assert set() < streaks.keys() < latest_checkpoint(run).state.puzzle_streaks.keys()
    for game in transcripts_of(run, "rollout"):
        assert f"my {3 + game.curriculum_stage}-letter" in game.turns[0].observation
    assert all("my 5-letter" in game.turns[0].observation for game in transcripts_of(run, "final"))
    warnings = {event.code: event.message for event in events_of(run, "warning")}
    assert "stage 2 of 3" in warnings["curriculum_unfinished"]
    # A fixed secret could be any split's.
    assert not any(evaluation.held_out for evaluation in run.read_result().evaluations)

    more, spec = (
        RunFolder(tmp_path / "more"),
        read_job({"resume_from": str(run.path), "training": {"steps": 6}}),
    )
    more.write_job(StoredJob(id=new_job_id(), spec=spec))
    bring_named(spec, more)
    assert run_job(more, env_url, sampler) == 0
    assert [(event.step, event.stage) for event in events_of(more, "step")] == [(5, 1), (6, 2)]
    assert begun(more) == [(1, 2, "steps", easy[1]), (2, 5, "steps", {})]


COIN = """
from scrimmage_env import Game, GameOptions, Reply

class CoinOptions(GameOptions):
    sure: int = 0

class Coin(Game):
    Options = CoinOptions

    def start(self, options, split, seed):
        self.sure = options.sure
        return Reply("Say anything.")

    def step(self, move):
        return Reply("Done.", "win" if self.sure or len(move) % 2 else "loss")
"""


@pytest.mark.slow
def test_stages_that_are_always_won_end_and_the_job_goes_on(tmp_path, tiny_model, sampler):
    (tmp_path / "coin.py").write_text(COIN)
    stages = [stage({"win_rate": 0.9, "window": 4}, sure=1), stage({"steps": 50}, sure=2)]
    fields = tiny_job(tiny_model, **BABBLE, game={"file": str(tmp_path / "coin.py")})
    fields |= {"curriculum": stages, "rewards": {}, "evaluation": {"episodes": 0}}
    fields["training"] |= {"steps": 1, "max_tied_groups": 12}
    run = new_run(tmp_path / "run", fields)
    Inputs(run.inputs).gather(run.read_job().spec)
    assert run_job(run, None, sampler) == 0, events_of(run, "finished")
    assert [event.reason for event in events_of(run, "stage")] == [None, "win_rate", "tied_groups"]
    assert [event.stage for event in events_of(run, "step")] == [2]
    assert run.read_result().stop_reason == "completed"


@pytest.mark.slow
def test_a_job_whose_game_is_revised_scores_again(tmp_path, tiny_model, env_url, sampler):
    fields = tiny_job(tiny_model, **BABBLE, evaluation={"every": 1, "episodes": 2})
    run = new_run(tmp_path, fields)

    def stop_at_2(attempt, event):
        attempt.stop_requested |= event.type == "step" and event.step == 2

    assert run_job(run, env_url, sampler, stop_at_2) != 0
    file = checkpoint_folders(run)[-1] / "state.json"
    state = json.loads(file.read_text())
    revisions, state["revisions"] = state["revisions"], {NUMBER: 0}
    file.write_text(json.dumps(state, separators=(",", ":")))
    assert run_job(run, env_url, sampler) == 0, events_of(run, "finished")

    assert "game_revised" in {event.code for event in events_of(run, "warning")}
    again = [event.evaluation for event in events_of(run, "evaluation") if event.attempt == 2]
    result = run.read_result()
    assert (result.evaluations, result.revisions) == (again, revisions)
    assert "final_over_base" in result.gain
