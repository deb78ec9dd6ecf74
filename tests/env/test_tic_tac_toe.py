import pytest

from scrimmage_env.games.tic_tac_toe import CELLS, has_line, values
from tests.env.support import position, scripted_episode


def game(cells, **settings):
    return position("tic-tac-toe", [f"[{cell}]" for cell in cells], **settings)


@pytest.mark.parametrize(
    ("cells", "outcomes"),
    [
        ("14253", ["win", "loss"]),
        ("132597", ["loss", "win"]),
        ("123546879", ["draw", "draw"]),
        ("123456879", ["win", "loss"]),
        ("555", ["win", "forfeit"]),
        ("00", ["forfeit", "win"]),
    ],
)
def test_endings(cells, outcomes):
    assert not game(cells[:-1]).done
    assert [seat.outcome for seat in game(cells).seats] == outcomes


def test_each_player_is_told_the_rules_once_and_then_only_what_is_new():
    assert ["You are X" in game("").observation, "You are O" in game("5").observation] == [True] * 2
    assert (game("51").player, game("51").observation) == (0, "O: 1. Free: 2346789")
    assert (game("55").player, game("55").invalid) == (1, True)
    assert game("551").observation == game("51").observation


def test_a_blunder_is_a_move_that_gives_away_the_best_result():
    assert [game(cells).signals["blunder"] for cells in ("5", "51", "52")] == [0, 0, 1]


def test_no_line_of_play_beats_the_perfect_player():
    seen = set()

    def explore(mine, theirs, perfect):
        if (mine, theirs, perfect) in seen:
            return
        seen.add((mine, theirs, perfect))
        worth = values(mine, theirs)
        for cell in worth:
            if perfect and worth[cell] < max(worth.values()):
                continue
            if has_line(mine | {cell}):
                assert perfect
            else:
                explore(theirs, mine | {cell}, not perfect)

    for perfect in (True, False):
        explore(frozenset(), frozenset(), perfect)
    assert len(seen) > 1000
    ends = {scripted_episode("tic-tac-toe", "perfect", seed=n)[1].outcome for n in range(20)}
    assert ends == {"draw"}


def test_the_random_player_takes_any_free_cell():
    moves = {game("51", seed=seed, script="random").scripted_move for seed in range(80)}
    assert moves == {f"[{cell}]" for cell in CELLS if cell not in "51"}
