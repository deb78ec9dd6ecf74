import pytest

from tests.env.support import position, scripted_episode


def game(*guesses, secret=7, **settings):
    actions = [f"[{guess}]" for guess in guesses]
    return position("guess-the-number", actions, secret=secret, **settings)


def test_hints():
    assert [game(guess).observation for guess in (3, 12, 7)] == ["higher", "lower", "correct"]
    assert game(3, " 07 ").outcome == "win"


def test_exactly_the_stated_guesses_are_allowed():
    assert game(*range(11, 20), 7).outcome == "win"
    assert game(*range(11, 21)).outcome == "loss"
    assert game(1, "x", 2, guesses=3).outcome is None


@pytest.mark.parametrize("guess", ["number", 0, 21, -7, 7.5, 3, "9" * 5000], ids=range(7))
def test_a_second_invalid_move_in_a_row_forfeits(guess):
    assert game(3, guess).invalid
    assert not game(3, guess).done
    assert (game(3, guess, guess).outcome, game(3, guess, guess).score) == ("forfeit", 0)


def test_a_position_says_no_more_than_its_hints():
    assert game(10, 2, secret=3, script="random") == game(10, 2, secret=9, script="random")


def test_signals():
    assert game(10, 15).signals == {"repeated": 0, "contradicts": 1}
    assert game(10, 10).signals == {"repeated": 1, "contradicts": 0}


@pytest.mark.parametrize("first", [0, 13, 2**63 - 20])
def test_any_twenty_seeds_in_a_row_are_the_twenty_secrets(first):
    seeds = range(first, first + 20)
    played = [scripted_episode("guess-the-number", "bisect", seed=seed) for seed in seeds]
    assert len({end.puzzle for _, end in played}) == 20
    assert all(end.outcome == "win" and len(actions) <= 5 for actions, end in played)


def test_the_random_player_stays_in_the_remaining_range():
    moves = {game(4, 9, seed=seed, script="random").scripted_move for seed in range(60)}
    assert moves == {"[5]", "[6]", "[7]", "[8]"}
