import pytest

from tests.env.textarena.support import Table


@pytest.mark.parametrize("seed", range(4))
def test_naming_both_facts_is_a_guess_at_the_last(seed):
    table = Table("TruthAndDeception-v0", seed)
    table.play(*["Hello."] * 5, "Not [Fact 1]. I choose [Fact 2]")
    assert table.outcomes[1] == ("win" if table.state["fact2"]["is_correct"] else "loss")
    assert "(correct)" not in table.seen(1)
    assert "conversation with the other player for 5 turns" in table.seen(1)
    assert [seat.role for seat in table.position.seats] == ["Deceiver", "Guesser"]


def test_pairs_of_facts_with_no_right_answer_are_left_out():
    pairs = Table("TruthAndDeception-v0").env.facts_data
    assert len(pairs) == 260 - 6
    assert "Mauna Kea" not in str(pairs)


def conclave():
    table = Table("CharacterConclave-v0")
    table.play(*[""] * 30)
    assert (table.state["phase"], table.player) == ("voting", 2)  # the last speaker votes first
    return table


@pytest.mark.parametrize(
    ("votes", "outcomes"),
    [
        (["[0]", "[1]", "[2]"], ["draw", "draw", "draw"]),
        (["[1]", "Not [2] but [player 1]", "[2]"], ["loss", "win", "loss"]),
        (["[2]", "[2]", "[2]", "[0]"], ["win", "loss", "forfeit"]),
        (["?"] * 4, ["forfeit", "win", "forfeit"]),
    ],
)
def test_the_conclave_is_won_by_the_most_votes(votes, outcomes):
    table = conclave()
    table.play(*votes)
    assert table.outcomes == outcomes


def test_the_conclave_s_votes_are_secret():
    assert conclave().play("[1]").observation == conclave().play("[0]").observation


def test_a_speech_is_cut_at_the_budget():
    table = Table("CharacterConclave-v0")
    assert table.play("a" * 900 + "b" * 101).observation.endswith("a" + "b" * 100)
    assert "You have 900 characters left." in table.play("Hi", "Hi").observation
    assert table.player == 1
