"""Random games on a board, judged after every move by referees that share no code with them."""

from itertools import product
from math import dist

import numpy as np
import pytest

from tests.env.textarena.support import Table

GOES_ON, DRAW = "goes on", "draw"


def has_line(owned, length):
    rows, columns = np.nonzero(owned)
    cells = set(zip(rows.tolist(), columns.tolist(), strict=True))
    return any(
        all((row + n * down, column + n * right) in cells for n in range(length))
        for row, column in cells
        for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
    )


def merged(sets):
    groups = []
    for squares in map(set, sets):
        touching = [group for group in groups if group & squares]
        groups = [group for group in groups if group not in touching] + [squares.union(*touching)]
    return groups


def components(owned, reach):
    """Squares are neighbours at a distance of at most `reach`."""
    cells = [tuple(cell) for cell in np.argwhere(owned).tolist()]
    return merged({other for other in cells if dist(cell, other) <= reach} for cell in cells)


def has_road(owned):
    spans = (len(set(axis)) for group in components(owned, 1) for axis in zip(*group, strict=True))
    return len(owned) in spans


def in_a_row(length, marks, empty="", winner=lambda mover: mover):
    def judge(table, mover):
        board = np.array(table.state["board"])
        if any(has_line(board == mark, length) for mark in marks[mover]):
            return winner(mover)
        return GOES_ON if (board == empty).any() else DRAW

    return judge


def ultimate(table, mover):
    boards = np.array(table.state["board"])
    won = np.array([has_line(board == "OX"[mover], 3) for board in boards])
    if has_line(won.reshape(3, 3), 3):
        return mover
    return GOES_ON if (boards == " ").any() else DRAW


def simple_tak(table, mover):
    board = np.array(table.state["board"])
    if has_road(board == "OX"[mover]):
        return mover
    return GOES_ON if (board == "").any() else DRAW


def tak(table, mover):
    tops = np.array([[stack[-1] if stack else "" for stack in row] for row in table.env.board])
    for player in (mover, 1 - mover):
        if has_road(np.isin(tops, [f"F{player}", f"C{player}"])):
            return player
    placed = sum(piece[1] == str(mover) for row in table.env.board for s in row for piece in s)
    if (tops == "").any() and placed < table.env.stones + table.env.capstones:
        return GOES_ON
    lead = (tops == "F0").sum() - (tops == "F1").sum()
    return int(lead < 0) if lead else DRAW


def lines_of_action(table, mover):
    board = np.array(table.state["board"])
    for player in (mover, 1 - mover):
        if len(components(board == "OX"[player], 1.5)) == 1:
            return player
    return DRAW if table.state["halfmove_clock"] == 60 else GOES_ON


def quantum(table, mover):
    """Tries every way to give each mark a square: a mark is classical if its group has a cycle."""
    board, moves = np.array(table.state["board"]), [move[2:] for move in table.state["move_log"]]
    numbers = np.full((3, 3), -1)
    for group in merged(moves):
        marks = [number for number, move in enumerate(moves) if move[0] in group]
        if len(marks) == len(group):
            ways = [way for way in product(*(moves[n] for n in marks)) if set(way) == group]
            symbols = ["OX"[number % 2] for number in marks]
            shown = [way for way in ways if [board[square] for square in way] == symbols]
            assert shown
            for square in group:
                numbers[square] = table.env._numbers[square]
            assert any([numbers[square] for square in way] == marks for way in shown)
    if (numbers < 0).sum() == 1:
        numbers[numbers < 0] = 8
    assert ((numbers >= 0) == (board != "")).all()
    for last in range(9):
        if has_line((numbers <= last) & (board == "OX"[last % 2]), 3):
            return last % 2
    return GOES_ON if (board == "").any() else DRAW


@pytest.mark.parametrize(
    ("game_id", "games", "judge"),
    [
        ("TicTacToe-v0", 40, in_a_row(3, "OX")),
        ("ReverseTicTacToe-v0", 40, in_a_row(3, "OX", winner=lambda mover: 1 - mover)),
        ("WildTicTacToe-v0", 40, in_a_row(3, ["OX", "OX"])),
        ("ThreePlayerTicTacToe-v0", 25, in_a_row(4, "ABC")),
        ("ConnectFour-v0", 25, in_a_row(4, "XO", empty=".")),
        ("UltimateTicTacToe-v0", 5, ultimate),
        ("QuantumTicTacToe-v0", 60, quantum),
        ("SimpleTak-v0", 25, simple_tak),
        ("Tak-v0", 25, tak),
        ("LinesOfAction-v0", 6, lines_of_action),
    ],
)
def test_the_referee_agrees_after_every_move(game_id, games, judge):
    verdicts = set()
    for seed in range(games):
        table, verdict = Table(game_id, seed), GOES_ON
        table.rng.seed(seed)  # with these draws, every seat wins a game
        while verdict == GOES_ON:
            mover = table.player
            assert not table.play(table.scripted()).invalid
            verdict = judge(table, mover)
            assert table.done == (verdict != GOES_ON)
        seats = range(len(table.outcomes))
        expected = ["draw" if verdict == DRAW else ("loss", "win")[s == verdict] for s in seats]
        assert table.outcomes == expected
        verdicts.add(verdict)
    assert verdicts >= set(seats)


@pytest.mark.parametrize("game_id", ["Nim-v0", "Nim-v0-medium", "Nim-v0-large"])
def test_nim_is_won_by_the_player_who_keeps_the_nim_sum_at_zero(game_id):
    for seed in range(10):
        table = Table(game_id, seed)
        while not table.done:
            piles = np.array(table.state["piles"])
            surplus = piles - (piles ^ np.bitwise_xor.reduce(piles))
            best = f"[{surplus.argmax()} {surplus.max()}]"
            assert not table.play(table.scripted() if table.player else best).invalid
        assert table.outcomes == ["win", "loss"]


def test_othello_scores_as_open_spiel_does():
    # Black's and White's discs in OpenSpiel 2.0.2, after the same choices among the sorted moves.
    recorded = [(12, 52), (27, 37), (26, 38), (44, 20), (40, 24), (20, 44), (35, 29), (17, 47)]
    for seed, (black, white) in enumerate(recorded):
        table = Table("Othello-v0", seed)
        table.rng.seed(seed)  # as when the scores were recorded
        table.finish()
        assert (table.state["black_count"], table.state["white_count"]) == (black, white)
        assert table.outcomes == (["win", "loss"] if black > white else ["loss", "win"])
