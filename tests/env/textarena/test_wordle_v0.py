import pytest

from tests.env.textarena.support import Table


def table(secret):
    table = Table("Wordle-v0")
    table.state["secret_word"] = secret
    return table


def test_a_note_after_the_guess_does_not_hide_it():
    position = table("crane").play("[crane], which I hope is [G G G G G]")
    assert (position.played, position.outcome) == ("[crane]", "win")


def test_a_loss_reports_the_score_that_it_gets():
    guesses = ["[crank]", "[moist]", "[build]", "[fight]", "[jumpy]", "[blood]"]
    position = table("crane").play(*guesses[:-1], "[light]")
    assert (position.outcome, position.score) == ("loss", 0)
    position = table("crane").play(*guesses[::-1])
    assert position.score == 0.8
    assert "The last one scores 80%. The secret word was crane." in position.observation


def test_a_win_on_the_last_guess_is_told_as_one():
    position = table("crane").play("[crank]", "[moist]", "[build]", "[fight]", "[jumpy]", "[crane]")
    assert position.outcome == "win"
    assert "out of guesses" not in position.observation


@pytest.mark.parametrize("game_id", ["Wordle-v0", "Wordle-v0-long", "Wordle-v0-hardcore"])
def test_every_secret_can_be_guessed(game_id):
    env = Table(game_id).env
    assert env.word_list
    assert [word for word in env.word_list if not (word.islower() and env._check_word(word))] == []


def test_the_solver_finds_every_secret_from_one_opening():
    secrets = Table("Wordle-v0").env.word_list
    assert len(secrets) == 156
    assert len({table(secret).scripted("solver") for secret in secrets}) == 1
    assert {table(secret).finish("solver").outcome for secret in secrets} == {"win"}
