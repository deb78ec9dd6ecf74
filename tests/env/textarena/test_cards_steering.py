"""Snake and Surround."""

import pytest

from tests.env.textarena.support import Table

both = pytest.mark.parametrize("game_id", ["Snake-v0", "Surround-v0"])


@both
def test_a_message_without_a_direction_is_invalid_and_then_a_forfeit(game_id):
    table = Table(game_id)
    position = table.play("[up]", "pardon?")
    assert (position.invalid, position.done, position.player) == (True, False, 1)
    table.play("pardon?")
    assert table.outcomes == ["win", "forfeit"]


@both
def test_either_seat_may_start_in_the_middle(game_id):
    middles = {Table(game_id, seed).state["board_state"].splitlines()[3][6] for seed in range(100)}
    assert {"0", "1"} <= middles


def test_each_snake_gets_the_stated_turns():
    table = Table("Snake-v0")
    table.state["apples"].clear()
    table.play(*(["[up]"] * 2 + ["[down]"] * 2) * 20)
    assert table.outcomes == ["draw", "draw"]


def test_apples_appear_only_on_free_cells():
    for seed in range(60):
        table = Table("Snake-v0", seed, players=9)
        while not table.done:
            apples, snakes = table.state["apples"], table.state["snakes"].values()
            assert len(set(apples)) == 2
            assert all(
                not snake.alive or set(apples).isdisjoint(snake.positions) for snake in snakes
            )
            scores, before = dict(table.state["scores"]), list(apples)
            table.play(table.scripted())
            for seat, snake in enumerate(snakes):
                assert table.state["scores"][seat] == scores[seat] or snake.head in before


def test_no_snake_looks_like_an_apple():
    table = Table("Snake-v0-large", players=15)
    assert table.state["board_state"].count("A") == len(table.state["apples"])
    assert "your head as B" in table.play(*["[up]"] * 10).observation
