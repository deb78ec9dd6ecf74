import pytest

from scrimmage.remote.adapters import slots_needed
from scrimmage_trainer.job.warm_start import scripted_games
from scrimmage_trainer.rollout.evaluate import evaluate
from scrimmage_trainer.rollout.groups import GroupQueue
from scrimmage_trainer.rollout.players import Matchup, Model, Script
from scrimmage_trainer.rollout.pool import draw_member
from scrimmage_trainer.rollout.rewards import reward_parts
from tests.support import tiny_job, wait_for
from tests.tiny_model import tiny_tokenizer
from tests.trainer.checkpoints import latest_checkpoint
from tests.trainer.helpers import events_of, says
from tests.trainer.in_process import new_run, run_job, transcripts_of

GAME = "tic-tac-toe"


async def test_the_learner_sees_and_trains_on_its_own_side_only(make_runner):
    runner = make_runner(game=GAME)
    runner.model_policy = lambda *_, **__: says(runner, "my plan is [1]", "oops", "[2]", "[9]")
    matchup = Matchup(GAME, 1, Model("self", "any"))
    played = await runner.play("train", 0, says(runner, "[4]", "[5]", "[6]"), matchup)

    assert (played.won, played.score, played.invalid_rate) == (True, 1, 0)
    assert [turn.observation[-20:] for turn in played.turns] == [
        "X: 1. Free: 23456789",
        "X: 2. Free: 356789",
        "X: 9. Free: 3678",
    ]
    decode = tiny_tokenizer().decode
    trained = [token for token, bit in zip(played.ids, played.loss_mask, strict=True) if bit]
    assert decode(trained) == "[4]<|im_end|>[5]<|im_end|>[6]<|im_end|>"
    assert "You are O" in decode(played.ids)
    assert not any(secret in decode(played.ids) for secret in ("You are X", "plan", "oops"))


async def test_wins_by_the_opponents_forfeit_are_counted_and_paid_apart(make_runner, tiny_model):
    """The random base model makes no valid move, so as X it forfeits before O has a turn."""
    evaluation = {"episodes": 4, "opponent": "base"}
    runner = make_runner(game=GAME, evaluation=evaluation, rewards={"opponent_forfeit": 0.25})
    card, games = await evaluate(runner, Script("perfect"), "script", 0, int)
    summary = card.summary
    assert (summary.win_rate, summary.opponent_forfeit_rate, summary.opponent) == (0, 1, "base")
    assert [(game.seat, len(game.turns)) for game in games] == [(0, 1), (1, 0)] * 2
    assert (games[0].reward_parts["win"], games[0].reward_parts["opponent_forfeit"]) == (0, 0.25)

    own = await runner.play(
        "train", 0, says(runner, "no", "no"), Matchup(GAME, 1, Script("random"))
    )
    assert (own.outcome, own.opponent_forfeited) == ("forfeit", False)
    assert reward_parts(own, runner.spec.rewards)["forfeit"] < 0


async def test_two_scripts_each_play_their_own_seat(make_runner):
    runner = make_runner(game=GAME, warm_start={"episodes": 40, "script": "perfect"})
    games = await scripted_games(runner)
    assert ["You are O" in game.turns[0].observation for game in games] == [False, True] * 20
    assert not any(turn.signals["blunder"] for game in games for turn in game.turns)
    assert sum(game.won for game in games) > 25  # against itself it could only draw


@pytest.mark.parametrize(("beside", "imitated"), [(GAME, 2), ("countdown", 4)])
async def test_a_script_that_named_another_games_player_leaves_textarena_out(
    make_runner, beside, imitated
):
    warm_start = {"episodes": 4, "script": "random"}
    runner = make_runner(game=[beside, "Nim-v0"], warm_start=warm_start)
    assert len(await scripted_games(runner)) == imitated


@pytest.mark.parametrize("opponent", ["self", "base", "pool", "perfect"])
async def test_a_group_shares_its_seat_and_opponent(make_runner, tiny_model, opponent):
    runner = make_runner(game=GAME, opponent=opponent, training={"groups_per_step": 4})
    asked = []

    def model_policy(model, temperature, randomness, top_logprobs=0, affinity=""):
        asked.append((affinity, model))

        async def first_free_cell(prompt, position):
            free = position.observation.rpartition("Free: ")[2]
            fumbles = randomness[1] == 0 and "You are" in position.observation
            return await says(runner, "oops" if fumbles else f"[{free[0]}]")(prompt, position)

        return first_free_cell

    runner.model_policy = model_policy
    queue = GroupQueue(runner, 0, 0, 0, print)
    await queue.use("now", 0, {0: "old", 10: "newer"} if opponent == "pool" else {})
    groups = await queue.next_step()
    await queue.close()

    assert [group.matchup.seat for group in groups] == [0, 1, 0, 1]
    expected = {"self": ["now"] * 4, "base": [tiny_model] * 4, "perfect": ["now"] * 4}
    expected["pool"] = ["old", "old", "newer", "newer"]
    for group, rival in zip(groups, expected[opponent], strict=True):
        assert len({episode.turns[0].observation for episode in group.trajectories}) == 1
        affinity = runner.affinity(GAME, "train", group.seed)
        assert {model for route, model in asked if route == affinity} == {"now", rival}


def test_a_pool_stays_on_the_sampler_and_survives_a_resume(
    tmp_path, tiny_model, env_url, sampler, monkeypatch
):
    job = tiny_job(
        tiny_model,
        game=GAME,
        opponent={"name": "pool", "pool_size": 2, "pool_every": 2, "draw": "hardness"},
        warm_start={"episodes": 96},
        training={"steps": 5, "max_staleness": 0, "checkpoint_every": 100},
        evaluation={"every": 100, "episodes": 4, "script": "perfect", "base": False},
    )
    run = new_run(tmp_path, job)
    stored, published = run.read_job(), {}

    def stop_at_3(attempt, event):
        def on_sampler():
            folders = sampler.adapters_dir.glob(f"{stored.id}-{attempt.folder.number}-v*")
            return {int(folder.name.rpartition("v")[2]) for folder in folders}

        if event.type == "step":
            # Adapters are uploaded, and released, beside the training.
            wait_for(lambda: event.step in on_sampler())
            published[event.step] = on_sampler()
            attempt.stop_requested = event.step == 3

    assert run_job(run, env_url, sampler, stop_at_3) != 0
    (checkpoint,) = run.path.glob("attempts/1/checkpoints/*")
    assert {path.name for path in checkpoint.glob("adapter-*")} == {
        f"adapter-{step}" for step in (0, 2, 3)
    }
    saved, drawn_by = latest_checkpoint(run).state.pool_points, []

    def watched(members, points, rng):
        drawn_by.append(dict(points))
        return draw_member(members, points, rng)

    monkeypatch.setattr("scrimmage_trainer.rollout.groups.draw_member", watched)
    assert run_job(run, env_url, sampler, stop_at_3) == 0
    assert saved
    assert drawn_by[0] == saved != drawn_by[-1]

    assert published[3] >= {0, 2, 3}
    assert published[5] - {3} == {2, 4, 5}
    assert max(map(len, published.values())) < slots_needed(stored.spec)
    assert not list(sampler.adapters_dir.glob(f"{stored.id}-*"))
    met = {game.step: game.opponent for game in transcripts_of(run, "rollout")}
    assert (met[1], met[4] in ("step 0", "step 2")) == ("step 0", True)
    assert events_of(run, "step")[-1].logprob_gap < 1e-3
    result = run.read_result()
    assert {evaluation.opponent for evaluation in result.evaluations} == {"random"}
    assert {"final_over_script", "final_over_warm_start"} <= result.gain.keys()
