"""Three players or more, and self-play that trains every seat, on the real env."""

import re
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from scrimmage.remote.adapters import ADAPTER_WEIGHTS
from scrimmage.runs.weights import resolve
from scrimmage.schema.env import GameInfo, Position
from scrimmage.schema.events import Totals
from scrimmage_env import Game, Reply
from scrimmage_env.runtime.match import Match
from scrimmage_trainer.episode import Player, play_seats
from scrimmage_trainer.job.feedback import samples
from scrimmage_trainer.job.step_metrics import counts, step_event, step_transcripts
from scrimmage_trainer.learner import Learner
from scrimmage_trainer.rollout.early_stop import NothingLeftToLearnError
from scrimmage_trainer.rollout.evaluate import evaluate
from scrimmage_trainer.rollout.groups import GroupQueue
from scrimmage_trainer.rollout.played import Played
from scrimmage_trainer.rollout.players import Matchup, Model, Script
from scrimmage_trainer.rollout.pool import record_points
from scrimmage_trainer.rollout.rewards import reward_parts
from scrimmage_trainer.rollout.scores import Scored, scorecard
from scrimmage_trainer.samples import Update
from tests.support import tiny_job
from tests.tiny_model import tiny_tokenizer
from tests.trainer.helpers import BABBLE, events_of, says
from tests.trainer.in_process import new_run, run_job, transcripts_of

THREE, MAFIA = "ThreePlayerTicTacToe-v0", "SecretMafia-v0"
# Seat 0 fills the top row, unless it ends on 20. Then seat 1 fills the second.
ROWS = [["[0]", "[1]", "[2]", "[3]"], ["[5]", "[6]", "[7]", "[8]"], ["[10]", "[11]", "[12]"]]
MISSED = ["[0]", "[1]", "[2]", "[20]"]


@pytest.fixture
def make_runner(make_runner):
    return partial(make_runner, warm_start={"episodes": 0})


async def play(runner, *moves, seed=0):
    policies = {seat: says(runner, *its) for seat, its in enumerate(moves)}
    return await runner.play_seats("train", seed, policies, Matchup(runner.spec.game.id))


def endings(sides):
    return [(side.outcome, side.won, side.stop_reason) for side in sides]


async def first_step(runner, pool=None):
    queue = GroupQueue(runner, 0, 0, 0, print)
    try:
        await queue.use("now", 0, pool)
        return await queue.next_step()
    finally:
        await queue.close()


async def test_each_seat_is_compared_with_itself_and_a_tied_one_is_left_out(make_runner):
    runner = make_runner(game=THREE, training={"groups_per_step": 1})
    drawn = []

    def model_policy(model, temperature, randomness, top_logprobs, affinity):
        drawn.append(randomness)
        _, episode, seat = randomness
        return says(runner, *(MISSED if (episode, seat) == (0, 0) else ROWS[seat]))

    runner.model_policy = model_policy
    groups = await first_step(runner)
    assert len(set(drawn)) == len(drawn)

    # Against one baseline for all, seat 0's wins would get 1.4, and seat 2 would be trained too.
    high, low = 3**0.5, 3**-0.5
    batch = samples(runner.spec, 0, groups)
    assert [sample.trajectory.seat for sample in batch] == [0] * 4 + [1] * 4
    expected = [-high, low, low, low, high, -low, -low, -low]
    assert [sample.advantage for sample in batch] == pytest.approx(expected)

    update = Update(0, 0, 0, 0, 0, 0, None, 0, None)
    totals = counts(1, groups, update)
    assert (totals.episodes, totals.turns, totals.tied_groups) == (4, 41, 0)
    event = step_event(runner.spec, 1, groups, update, {}, Totals())
    assert (event.win_rate, event.stop_reasons) == (pytest.approx(1 / 3), {"game_over": 1})
    rates = {role: part.win_rate for role, part in event.by_role.items()}
    assert rates == {"seat 0": 0.75, "seat 1": 0.25, "seat 2": 0}
    kept = {(g.episode, g.seat): g.advantage for g in step_transcripts(runner.spec, 1, groups)}
    assert list(kept) == [(episode, seat) for episode in range(4) for seat in range(3)]
    by_seat = [kept[episode, seat] for seat in range(3) for episode in range(4)]
    assert by_seat == pytest.approx(expected + [0] * 4)


async def test_seats_that_differ_only_from_each_other_are_a_tie(make_runner):
    runner = make_runner(game=THREE, training={"max_tied_groups": 2, "groups_per_step": 1})
    runner.model_policy = lambda _, __, draws, *___: says(runner, *ROWS[draws[2]])
    with pytest.raises(NothingLeftToLearnError, match="converged"):
        await first_step(runner)


async def test_a_win_that_a_forfeit_gave_is_no_win(make_runner):
    runner = make_runner(game=THREE)
    sides = await play(runner, ROWS[0], ["no", "no"], ROWS[2])
    given = ("win", False, "opponent_forfeit")
    assert endings(sides) == [given, ("forfeit", False, "invalid_moves"), given]
    assert not sides[2].turns


class Round(Game):
    """The env ends a user's game for three at a forfeit, with a draw for the rest."""

    players, retries = 3, 0

    def start(self, options, split, seed):
        return Reply("Go on.")

    def step(self, move):
        return Reply("Go on.", invalid=move == "no", player=1)


class RoundSession(Match):
    async def start(self):
        return Position(**self.position)

    async def move(self, action):
        self.play(action)
        return await self.start()


async def test_a_draw_that_a_forfeit_gave_is_no_draw(make_runner):
    runner = make_runner(game=THREE)
    seated = {at: Player(says(runner, "no" if at else "yes"), runner.chat) for at in range(3)}
    side = (await play_seats(RoundSession(Round(), Round.Options(), "train", 0), seated))[0]
    assert (side.outcome, side.stop_reason) == ("draw", "opponent_forfeit")

    # A job whose groups all tied so would stop as if it had converged.
    assert not Played([side, side], [0, 0]).held
    paid = reward_parts(side, {"draw": 1, "opponent_forfeit": 1})
    assert paid == {"draw": 0, "opponent_forfeit": 1}
    scored, games = {0: Scored.of(side, THREE, "base", {})}, {THREE: GameInfo(id=THREE)}
    summary = scorecard(runner.spec, games, "final", 0, scored).summary
    assert (summary.draw_rate, summary.opponent_forfeit_rate) == (0, 1)
    record_points(points := {0: 1.0}, 0, [side])
    assert points == {0: 1.0}


@pytest.mark.parametrize("game", [THREE, "tic-tac-toe"])
async def test_no_seat_gains_by_lasting_until_the_turn_limit(make_runner, game):
    runner = make_runner(game=game, sampling={"max_turns": 1})
    moves = [["[1]"], ["[2]"], ["[3]"]][: runner.games[game].players]
    assert set(endings(await play(runner, *moves))) == {("forfeit", False, "turn_limit")}


def mafia_player(runner, seat, out=None):
    """It signs all that it thinks and says, and votes for the lowest number that it may."""

    async def policy(prompt, position):
        if out == "token_limit":
            return None
        news = tiny_tokenizer().decode(prompt)
        asked = re.findall(r"(Discuss for|Valid|protect:|investigate:)(.*)", news)[-1]
        words = "talk" if asked[0] == "Discuss for" else re.search(r"\[\d+\]", asked[1])[0]
        when = "night" if "targets" in asked[1] or asked[0].endswith(":") else "day"
        reply = "pardon?" if out else f"<think>thought-{seat}</think>{when}-{seat} {words}"
        return await says(runner, reply)(prompt, position)

    return policy


async def play_mafia(runner, out=None):
    policies = {
        seat: mafia_player(runner, seat, (out or {}).get(seat))
        for seat in range(runner.games[MAFIA].players)
    }
    return await runner.play_seats("train", 0, policies, Matchup(MAFIA))


async def test_no_seat_holds_what_is_hidden_from_it(make_runner):
    runner = make_runner(game={"id": MAFIA, "players": 7})
    sides = await play_mafia(runner)
    mafia = {side.seat for side in sides if side.role == "Mafia"}
    assert (len(sides), len(mafia), {side.stop_reason for side in sides}) == (7, 2, {"game_over"})
    decode, heard_at_night = tiny_tokenizer().decode, set()
    for side in (side for side in sides if side.turns):
        text = decode(side.ids)
        trained = decode(
            [token for token, bit in zip(side.ids, side.loss_mask, strict=True) if bit]
        )

        def signers(kind, text=text):
            return {int(seat) for seat in re.findall(rf"{kind}-(\d)", text)}

        assert re.findall(r"Your role: (\w+)", text) == [side.role]
        assert signers("thought") == signers(r"\w+", trained) == {side.seat}
        assert signers("night") <= (mafia if side.seat in mafia else {side.seat})
        assert ("Your teammates" in text) == (side.seat in mafia)
        assert ("a Mafia member" in text) <= (side.role == "Detective")
        assert len(signers("day")) != 1
        heard_at_night |= signers("night") - {side.seat}
    assert heard_at_night


@pytest.mark.parametrize("reason", ["invalid_moves", "token_limit"])
async def test_one_player_going_out_leaves_the_others_a_real_game(make_runner, reason):
    runner = make_runner(game={"id": MAFIA, "players": 7})
    villager = max(side.seat for side in await play_mafia(runner) if side.role == "Villager")
    sides = await play_mafia(runner, {villager: reason})
    out = sides.pop(villager)
    assert (out.outcome, out.stop_reason, out.role) == ("forfeit", reason, "Villager")
    assert set(endings(sides)) == {("win", True, "game_over"), ("loss", False, "game_over")}


async def test_a_forfeit_that_settles_the_game_only_later_leaves_a_real_win(make_runner):
    """The manual warns of this. The Doctor dies at dawn with the victim, leaving two on two."""
    runner = make_runner(game=MAFIA)
    doctor = next(side.seat for side in await play_mafia(runner) if side.role == "Doctor")
    sides = await play_mafia(runner, {doctor: "invalid_moves"})
    winners = [(side.role, len(side.turns)) for side in sides if side.won]
    assert winners == [("Mafia", 1)] * 2


async def test_an_opponent_fills_the_other_seats_and_the_learners_goes_round(make_runner):
    runner = make_runner(game=THREE, evaluation={"episodes": 6, "opponent": "random"})
    card, games = await evaluate(runner, Script("random"), "script", 0, int)
    assert [game.seat for game in games] == [0, 1, 2] * 2
    assert all(f"You are Player {game.seat}" in game.turns[0].observation for game in games)
    assert (card.summary.stop_reasons, card.summary.invalid_rate) == ({"game_over": 1}, 0)

    drawn = []
    runner.model_policy = lambda _, __, draws, **___: (
        drawn.append(draws) or says(runner, *ROWS[draws[-1]])
    )
    played = await runner.play(
        "train", 4, says(runner, *ROWS[1]), Matchup(THREE, 1, Model("base", "any"))
    )
    assert (played.seat, played.outcome) == (1, "loss")
    assert drawn == [("opponent", "train", 4, 0), ("opponent", "train", 4, 2)]


@pytest.mark.parametrize(
    ("opponent", "rivals"),
    [
        ("self", ["now"] * 4),
        ("pool", ["old", "old", "new", "new"]),
        ({"name": "self", "train_seats": "all"}, None),
    ],
)
async def test_a_game_for_two_trains_one_seat_unless_asked(make_runner, opponent, rivals):
    """With the seeds, seats, opponents and random draws that older job files rely on."""
    training = {"steps": 1, "groups_per_step": 4, "num_generations": 2}
    runner = make_runner(game="tic-tac-toe", opponent=opponent, training=training)
    asked = set()

    def model_policy(model, temperature, draws, top_logprobs=0, affinity=""):
        asked.add((model, draws))
        fumbles = iter([draws[1] == 0])

        async def policy(prompt, position):
            free = re.findall(r"Free: (\d)", tiny_tokenizer().decode(prompt))[-1]
            return await says(runner, "oops" if next(fumbles, 0) else f"[{free}]")(prompt, position)

        return policy

    runner.model_policy = model_policy
    groups = await first_step(runner, {0: "old", 10: "new"} if opponent == "pool" else {})
    trained = [sample.trajectory.seat for sample in samples(runner.spec, 0, groups)]
    assert trained == [0, 0, 1, 1] * (2 if rivals else 4)
    if rivals:
        learners = {("now", (seed, episode)) for seed in range(4) for episode in range(2)}
        assert asked == learners | {(r, ("opponent", "train", n)) for n, r in enumerate(rivals)}


@pytest.mark.slow
@pytest.mark.parametrize(("game", "players"), [(THREE, 3), (MAFIA, 6)])
def test_every_seat_trains(tmp_path, tiny_model, env_url, sampler, monkeypatch, game, players):
    trained, step = set(), Learner.step

    def watched(learner, batch, *rest):
        trained.update(sample.trajectory.seat for sample in batch if sample.advantage)
        return step(learner, batch, *rest)

    monkeypatch.setattr(Learner, "step", watched)
    # A random model would forfeit the board game before the later seats had moved.
    taught = {"episodes": 24, "script": "random", "batch_size": 1} if game == THREE else {}
    job = tiny_job(tiny_model, **BABBLE, game=game)
    job["warm_start"] |= taught
    job["training"] |= {"steps": 2, "groups_per_step": 3, "keep_every": 1}
    job["sampling"] |= {"max_turns": 2}
    job["evaluation"] = {"episodes": players, "every": 2, "opponent": "random", "base": False}
    run = new_run(tmp_path, job)
    assert run_job(run, env_url, sampler) == 0, events_of(run, "finished")

    assert trained == set(range(players))
    first, last = (load_file(resolve(run, at).path / ADAPTER_WEIGHTS) for at in (1, 2))
    assert not any(torch.equal(first[name], last[name]) for name in first if "lora_B" in name)
    assert {game.seat for game in transcripts_of(run, "final")} == set(range(players))
    roles = {role for event in events_of(run, "step") for role in event.by_role}
    assert roles >= ({"Mafia", "Doctor"} if game == MAFIA else {"seat 0", "seat 1", "seat 2"})
    assert run.read_result().revisions.keys() == {game}
