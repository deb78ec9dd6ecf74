"""Card and dice games, and those of simultaneous choices."""

import re
from fractions import Fraction
from itertools import permutations

import pytest

from tests.env.textarena.support import Table

NONSENSE = "pardon?"


def chips(table):
    return list(table.state["player_chips"].values())


@pytest.mark.parametrize(
    ("moves", "pot"),
    [("check check", 2), ("bet call", 4), ("check bet call", 4)],
)
def test_kuhn_bets_go_into_the_pot(moves, pot):
    table = Table("KuhnPoker-v0")
    assert f"pot of {pot} chips" in table.play(*moves.split()).observation


def test_kuhn_is_worth_what_its_solution_says():
    jack, queen, king = range(3)
    # The chance of putting a chip in, after each history, in the equilibrium where nobody opens.
    wagers = {
        (): {},
        ("check",): {jack: Fraction(1, 3), king: 1},
        ("check", "bet"): {queen: Fraction(1, 3), king: 1},
    }

    def value(cards, history=()):
        if history not in wagers:
            table = Table("KuhnPoker-v0")
            table.env.max_rounds, opener = 1, table.player
            table.state["player_cards"] = {opener: cards[0], 1 - opener: cards[1]}
            table.play(*history)
            assert sum(chips(table)) == 0
            return chips(table)[opener]
        chance = wagers[history].get(cards[len(history) % 2], 0)
        wager, decline = ("call", "fold") if "bet" in history else ("bet", "check")
        branches = ((wager, chance), (decline, 1 - chance))
        return sum(p * value(cards, (*history, move)) for move, p in branches if p)

    assert Fraction(sum(map(value, permutations(range(3), 2))), 6) == Fraction(-1, 18)


@pytest.mark.parametrize(
    ("game_id", "opening"),
    [("KuhnPoker-v0", "round 4"), ("ColonelBlotto-v0", "Round 10"), ("LiarsDice-v0", "New round")],
)
def test_no_round_is_announced_after_the_last(game_id, opening):
    for seed in range(5):
        assert opening not in Table(game_id, seed).finish().observation.rpartition("calls!")[2]


@pytest.mark.parametrize(
    ("game_id", "first", "second"),
    [
        ("GameOfPureStrategy-v0", "[K]", "[2]"),
        ("ThreePlayerGOPS-v0", "[K]", "[2]"),
        ("HighSociety-v0", "[11]", "[1]"),
        ("ColonelBlotto-v0", "[A20]", "[B20]"),
        ("IteratedMatchingPennies-v0", "[heads]", "[tails]"),
        ("IteratedRockPaperScissors-v0", "[rock]", "[paper]"),
        ("IteratedTwoThirdsAverage-v0", "[0]", "[50]"),
        ("Snake-v0", "[up]", "[down]"),
        ("Surround-v0", "[up]", "[down]"),
    ],
)
def test_a_simultaneous_move_stays_hidden(game_id, first, second):
    one, other = Table(game_id).play(first), Table(game_id).play(NONSENSE, second)
    assert not one.invalid
    assert one.observation == other.observation


def test_a_gops_player_who_is_out_cannot_win():
    table = Table("ThreePlayerGOPS-v0")
    table.state["player_scores"][2] = 100
    table.play("[K]", "[Q]", NONSENSE, NONSENSE)
    assert (table.player, table.state["round"]) == (0, 1)
    assert not table.play("[K]").invalid
    table.finish()
    assert "win" in table.outcomes[:2]
    assert table.outcomes[2] == "forfeit"


def test_high_society_ends_when_every_bid_ties():
    table = Table("HighSociety-v0")
    table.play(*["[1]"] * 60)
    assert table.outcomes == ["draw", "draw"]


def test_high_society_is_scored_as_its_rules_say():
    table = Table("HighSociety-v0")
    assert "cash" not in table.position.observation
    for bid in range(2, 12):
        for _ in range(2):
            table.play(f"[{1 if table.player else bid}]")
    assert table.outcomes == ["win", "loss"]


def test_indian_poker_lets_the_poorer_player_call():
    table = Table("IndianPoker-v0")
    table.state.update(player_chips={0: 48, 1: 150}, player_cards={0: 12, 1: 0})
    assert "(cost 48)" in table.play("[bet 150]").observation
    assert "P0:98, P1:102" in table.play("[call]").observation


def test_indian_poker_forgets_the_last_rounds_checks():
    table = Table("IndianPoker-v0")
    table.play("[check]", "[check]", "[check]")
    assert table.state["current_round"] == 2


@pytest.mark.parametrize("answer", ["[call]", "[raise 5]"])
def test_indian_poker_ends_when_a_player_is_broke(answer):
    table = Table("IndianPoker-v0")
    table.state.update(player_chips={0: 150, 1: 48}, player_cards={0: 12, 1: 0})
    table.play("[bet 48]", answer)
    assert (table.outcomes, chips(table)) == (["win", "loss"], [200, 0])


@pytest.mark.parametrize(("quantity", "refused"), [(0, True), (1, False), (10, False), (11, True)])
def test_a_liars_bid_is_of_dice_in_play(quantity, refused):
    assert Table("LiarsDice-v0").play(f"[Bid: {quantity}, 6]").invalid == refused


def test_pig_ends_at_the_limit_that_it_states():
    table = Table("PigDice-v0-short")
    limit = int(re.search(r"(\d+) moves", table.position.observation)[1])
    assert not table.play(*["[hold]"] * (limit - 1)).done
    table.play("[hold]")
    assert table.outcomes == ["draw", "draw"]


@pytest.mark.parametrize("size", ["", "-large", "-extreme"])
def test_blottos_examples_are_legal(size):
    table = Table(f"ColonelBlotto-v0{size}")
    shown = table.position.observation + table.play(NONSENSE).observation
    (example,) = set(re.findall(r"\[A.*?\]", shown))
    assert not table.play(example).invalid


@pytest.mark.parametrize("players", [2, 3, 4])
def test_briscola_plays_every_point_and_the_most_win(players):
    for seed in range(3):
        table = Table("Briscola-v0", seed, players)
        table.finish()
        points = list(table.state["points_won"].values())
        assert sum(points) == 120
        assert [outcome != "loss" for outcome in table.outcomes] == [
            total == max(points) for total in points
        ]


def test_sixty_all_draws_at_briscola():
    table = Table("Briscola-v0")
    blanks = [card for card in table.env.deck if not card["points"]]
    table.state.update(deck=[], points_won={0: 60, 1: 60})
    for seat in range(2):
        table.state["players"][seat]["hand"] = [blanks[seat]]
    table.finish()
    assert table.outcomes == ["draw", "draw"]


def test_the_winner_of_a_briscola_trick_draws_first():
    table = Table("Briscola-v0")
    top = table.state["deck"][-1]
    while table.state["current_trick"] or table.player == table.state["trick_leader"] == 0:
        top = table.state["deck"][-1]
        table.play("[play 1]")
    assert top in table.state["players"][1]["hand"]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_golf_gives_everyone_else_a_last_turn(players):
    table = Table("Golf-v0", players=players)
    for slot in table.state["players"][0]["cards"][1:]:
        slot["revealed"] = True
    table.play("[draw]", "[swap 1 1]")
    for seat in range(1, players):
        assert (table.done, table.player) == (False, seat)
        table.play("[draw]", "[discard]")
    assert table.done


def test_golf_ends_without_a_card_being_drawn():
    table = Table("Golf-v0")
    table.play(*["[take]", "[swap 1 1]"] * 80)
    assert "Final scores" in table.position.observation


@pytest.mark.parametrize(
    ("values", "outcomes"),
    [([1, 2, 3, 4, 5, 6], ["draw", "draw"]), ([10, 10, 9, 10, 10, 10], ["loss", "win"])],
)
def test_golf_goes_to_the_lower_score_where_matched_columns_are_free(values, outcomes):
    table = Table("Golf-v0")
    for seat, hand in enumerate([[6, 5, 4, 3, 2, 1], values]):
        for slot, value in zip(table.state["players"][seat]["cards"], hand, strict=True):
            slot["card"] = {**slot["card"], "value": value}
    table.state["deck"].clear()
    table.play("[draw]")
    assert table.outcomes == outcomes


def test_golf_offers_only_what_it_accepts():
    refusal = Table("Golf-v0").play("[knock]")
    assert refusal.invalid
    assert "knock" not in refusal.observation


@pytest.mark.parametrize(
    "game_id", ["Briscola-v0", "Golf-v0", "Poker-v0-small", "LiarsDice-v0-small", "Snake-v0"]
)
@pytest.mark.parametrize("quitter", range(3))
def test_one_of_three_forfeits_alone(game_id, quitter):
    table = Table(game_id, players=3)
    while not table.done:
        table.play(NONSENSE if table.player == quitter else table.scripted())
    assert [outcome == "forfeit" for outcome in table.outcomes] == [
        seat == quitter for seat in range(3)
    ]
    assert {"win", "draw"} & set(table.outcomes)


@pytest.mark.parametrize("moves", [["[play]"], ["[discard]"], ["[draw]", "[draw]"]])
def test_spite_and_malice_refuses_half_moves_and_stalling(moves):
    assert Table("SpiteAndMalice-v0").play(*moves).invalid


def test_spite_and_malice_stops_at_the_winning_move():
    table = Table("SpiteAndMalice-v0")
    table.env.players[0].update(payoff=["A♠"], hand=["5♥"])
    table.play("[play A♠ 0] [discard 5♥ 0]")
    assert table.outcomes == ["win", "loss"]


@pytest.mark.parametrize(("left", "outcomes"), [(1, ["draw", "draw"]), (2, ["win", "loss"])])
def test_spite_and_malice_skips_a_stuck_player_and_ends_when_both_are(left, outcomes):
    table = Table("SpiteAndMalice-v0")
    table.env.deck.clear()
    table.env.players[0].update(payoff=["9♠"], hand=["5♥", "6♥"])
    table.env.players[1].update(payoff=["9♥"] * left, hand=[])
    position = table.play("[discard 5♥ 0]")
    assert position.player == 0
    assert "9♥ on top" in position.observation
    table.play("[discard 6♥ 0]")
    assert table.outcomes == outcomes
