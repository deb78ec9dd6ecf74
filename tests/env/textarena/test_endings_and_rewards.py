"""What blind play earns, and that an ending agrees with what the player did."""

import re

import pytest

from tests.env.textarena.support import Table


def test_ten_near_misses_earn_nothing_at_guess_the_number():
    table = Table("GuessTheNumber-v0")
    secret = table.state["game_number"]
    nearest = sorted(range(1, 21), key=lambda number: abs(number - secret))[1:11]
    end = table.play(*[f"[{number}]" for number in reversed(nearest)])
    assert (end.outcome, end.score) == ("loss", 0)


@pytest.mark.parametrize(
    ("last_moves", "ending"),
    [
        (["[down]"], "You fell into a hole! Game over."),
        (["[left]", "[right]"] * 48, "You reached the turn limit! Game over."),
    ],
)
def test_getting_close_earns_nothing_on_the_frozen_lake(last_moves, ending):
    table = Table("FrozenLake-v0")
    table.state["grid"] = [list(row) for row in ("    ", "    ", "   H", "   G")]
    end = table.play("[right]", "[right]", "[right]", "[down]", *last_moves)
    assert (end.outcome, end.score) == ("loss", 0)
    assert end.observation.endswith(ending)


@pytest.mark.parametrize(
    ("cards", "outcome", "score"),
    [("AAA99", "win", 1), ("AKKKK", "win", 1), ("AAK99", "loss", 0.5), ("AA999", "loss", 0.4)],
)
def test_beating_the_dealer_wins_at_blackjack(cards, outcome, score):
    table = Table("Blackjack-v0")
    for card in cards:
        table.state.update(player_hand=["K♠", f"{card}♥"], dealer_hand=["Q♠", "Q♥"])
        table.play("[Stand]")
    assert (table.outcomes, table.scores) == ([outcome], [score])


def test_guessing_zero_never_loses_two_thirds_of_the_average_so_jobs_are_warned():
    table = Table("IteratedTwoThirdsAverage-v0")
    while not table.done:
        table.play("[0]", table.scripted())
    assert table.outcomes == ["win", "loss"]
    assert table.match.game.entry.unsound


def test_the_then_of_a_hard_logic_clue_is_not_always_true():
    truths = set()
    for seed in range(10):
        env = Table("LogicPuzzle-v0-hard", seed).env
        rows = [row for grid in env.game_board_solution.values() for row in grid.items()]
        owner = {item: row for row, marks in rows for item in marks if marks[item] == "O"}
        for one, other in re.findall(r"then (\w+) goes with (\w+)", " ".join(env.clues)):
            truths.add(owner.get(one, one) == owner.get(other, other))
    assert truths == {True, False}


@pytest.mark.parametrize("game_id", ["Bandit-v0", "FifteenPuzzle-v0"])
def test_a_move_in_capitals_is_played(game_id):
    table = Table(game_id)
    assert not table.play(table.scripted().upper()).invalid


def test_the_bandits_prompt_shows_a_legal_move():
    table = Table("Bandit-v0")
    assert not table.play(re.search(r"\[\w+\]", table.seen(0))[0]).invalid


def test_a_pass_with_a_long_s_does_not_crash_the_letter_auction():
    assert Table("LetterAuction-v0").play("[pa\N{LATIN SMALL LETTER LONG S}s]").player == 1
