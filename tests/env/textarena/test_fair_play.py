"""What play without skill earns, and whether a game says what it does."""

import re
from statistics import fmean

import pytest

from tests.env.textarena.support import Table, game_class


@pytest.mark.parametrize(("game_id", "most"), [("PegJump-v0", 0.4), ("Sudoku-v0-medium", 0.2)])
def test_random_legal_moves_earn_little(game_id, most):
    assert fmean(Table(game_id, seed).finish().score for seed in range(6)) < most


def test_the_sudokus_that_any_legal_move_solves_are_unsound():
    assert Table("Sudoku-v0-very-easy").finish().outcome == "win"
    levels = ("-very-easy", "-easy", "", "-medium")
    marked = [bool(game_class(f"Sudoku-v0{level}").entry.unsound) for level in levels]
    assert marked == [True, True, False, False]


def test_a_silent_trader_draws_so_the_game_is_unsound():
    table = Table("SimpleNegotiation-v0")
    while not table.done:
        table.play(table.scripted() if table.player else "")
    assert table.outcomes == ["draw", "draw"]
    assert "silent" in table.match.game.entry.unsound


def test_length_gives_the_truth_away_so_the_game_is_unsound():
    table = Table("TruthAndDeception-v0")
    longer_is_true = fmean(
        len(pair["facts"][pair["correct_fact"]]) > min(map(len, pair["facts"].values()))
        for pair in table.env.facts_data
    )
    assert longer_is_true == pytest.approx(2 / 3, abs=0.05)
    assert "two thirds" in table.match.game.entry.unsound


def test_an_unfinished_ladder_is_told_the_true_share_of_its_letters():
    table = Table("WordLadder-v0")
    start, target = table.env.start_word, table.env.target_word
    share = fmean(map(str.__eq__, start, target))
    end = table.play(*[table.scripted(), f"[{start}]"] * 50)
    assert share > end.score == 0
    assert f"shares {share:.0%} of its letters" in end.observation


@pytest.mark.parametrize("game_id", ["Minesweeper-v0-small", "Minesweeper-v0"])
def test_minesweepers_examples_are_on_the_board(game_id):
    examples = re.findall(r"\[\d \d\]", Table(game_id).position.observation)
    assert {Table(game_id).play(example).invalid for example in examples} == {False}


def test_white_is_shown_its_own_moves_and_what_navy_said():
    shown = Table("SantoriniBaseFixed-v0").play("Not [N2B3A3A2], but [N1C2B1A1]").observation
    assert "[Player 0] Not (N2B3A3A2), but [N1C2B1A1]" in shown
    assert set(re.findall(r"\[(\w)", shown.partition("Valid moves:")[2])) == {"W"}


def test_four_flats_across_a_row_win_tak():
    table = Table("Tak-v0")
    table.play(*(f"[place () {{({n % 2},{n // 2}): [F{n % 2}]}}]" for n in range(7)))
    assert table.outcomes == ["win", "loss"]
