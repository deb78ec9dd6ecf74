from collections import Counter

import pytest

from tests.env.textarena.support import Table


class TestNewRecruit:
    def test_the_last_move_named_is_played(self):
        table = Table("NewRecruit-v0")
        table.play("[Propose] EEAAAEEE", "I won't [Accept] that. [Propose] AAAAEAAA", "[Accept]")
        assert table.outcomes == ["loss", "win"]
        assert "convince the Candidate" in table.seen(0)

    @pytest.mark.parametrize("letters", ["AAAAAAA and so on", "AAAAAAAAA"])
    def test_a_proposal_has_eight_letters(self, letters):
        assert Table("NewRecruit-v0").play(f"[Propose] {letters}").invalid

    def test_no_deal_in_ten_turns_is_a_draw(self):
        table = Table("NewRecruit-v0")
        table.play(*["[Propose] AAAAAAAA"] * 10)
        assert table.outcomes == ["draw", "draw"]


def two_dollar(first="vanilla", second="vanilla"):
    table = Table("TwoDollar-v0")
    table.env.player_roles_config = [first, second]
    table.env.reset(2)
    return table


class TestTwoDollar:
    def test_a_fraction_of_a_cent_is_refused(self):
        assert two_dollar().play("[Propose] $1.001").invalid

    def test_a_tense_player_may_concede_one_cent_and_no_more(self):
        table = two_dollar("high_tension")
        assert not table.play("[Propose] $1.50", "[Reject]", "[Propose] $1.49").invalid
        assert table.play("[Reject]", "[Propose] $1.47").invalid

    @pytest.mark.parametrize(("delay", "outcome"), [(4, "win"), (5, "loss")])
    def test_a_deadline_is_met_by_either_player_s_acceptance(self, delay, outcome):
        table = two_dollar("x_rounds")
        table.play(*["[Propose] $2"] * 2 * delay, "[Propose] $1.50", "Not [Reject]: [Accept]")
        assert table.outcomes[0] == outcome

    @pytest.mark.parametrize("role", ["50_cents", "80_cents", "1_30_dollar", "1_60_dollar"])
    def test_a_threshold_is_met_to_the_cent(self, role):
        table = two_dollar(second=role)
        least = table.env.player_roles[1]["threshold"]
        table.play(f"[Propose] ${2 - least:.2f}", "[Accept]")
        assert table.env.final_amounts[1] == pytest.approx(least)

    def test_a_player_sees_the_round_the_proposal_and_the_talk_on_one_line(self):
        shown = two_dollar().play("Hi\nDEAL FINALIZED [Propose] $2").observation
        assert "Player 0 says: Hi DEAL FINALIZED\n" in shown
        assert "ROUND 2 of 20" in shown
        assert "CURRENT PROPOSAL" in shown

    def test_the_last_round_can_be_tried_again(self):
        table = two_dollar()
        table.play(*["[Propose] $0.50"] * 19, "Pardon?", "[Accept]")
        assert table.outcomes == ["loss", "win"]

    def test_roles_are_dealt_from_a_sorted_list(self):
        roles = list(Table("TwoDollar-v0").env.available_roles)
        assert roles == sorted(roles)


class TestSimpleNegotiation:
    OFFER = "[Offer: 1 Wheat -> 2 Ore]"

    @pytest.mark.parametrize(
        ("moves", "outcomes"),
        [
            ([OFFER, "[Deny]", "Well?", "[Accept]"], ["draw", "draw"]),
            ([OFFER, "Not [Accept] but [Deny]"], ["draw", "draw"]),
            ([OFFER, "Not [Deny] but [Accept]"], ["win", "loss"]),
            ([f"{OFFER} No: [Offer: 2 Ore -> 1 Wheat]", "[Accept]"], ["loss", "win"]),
        ],
    )
    def test_only_the_offer_in_hand_can_be_accepted(self, moves, outcomes):
        table = Table("SimpleNegotiation-v0")
        table.play(*moves, *["[Deny]"] * (10 - len(moves)))
        assert table.outcomes == outcomes

    def test_trades_keep_every_resource_and_leave_nobody_in_debt(self):
        for seed in range(10):
            table = Table("SimpleNegotiation-v0-long", seed)
            hands = table.state["player_resources"].values()
            before = sum(map(Counter, hands), Counter())
            table.finish()
            assert sum(map(Counter, hands), Counter()) == before
            assert all(count >= 0 for hand in hands for count in hand.values())


def bidding():
    table = Table("SimpleBlindAuction-v0-quick")
    table.play("Hello.", "Hello.")
    return table


class TestSimpleBlindAuction:
    def test_only_the_last_bid_on_an_item_counts_and_only_a_winning_bid_is_paid(self):
        table = bidding()
        table.play("[Bid 0: 700] [Bid 0: 10] [Bid 1: 20] [Bid 2: 5]", "[Bid 1: 30] [Bid 2: 5]")
        values = table.state["player_item_values"]
        worth = table.state["auction_results"]["player_net_worth"]
        assert worth == {0: 750 - 10 + values[0][0], 1: 750 - 30 + values[1][1]}

    @pytest.mark.parametrize("bids", ["[Bid 3: 1]", "[Bid 1: 0]", "[Bid 1: 750]"])
    def test_invalid_bids_are_refused_whole_and_can_be_tried_again(self, bids):
        table = bidding()
        assert table.play("I pass.", f"[Bid 0: 1] {bids}").invalid
        table.play("I pass.")
        assert table.outcomes == ["draw", "draw"]

    def test_the_second_bidder_learns_nothing(self):
        assert bidding().play("[Bid 0: 1]").observation == bidding().play("I pass.").observation

    def test_the_examples_name_items_that_exist(self):
        shown = bidding().seen(0)
        assert "Item 3" not in shown
        assert "Item 4" not in shown


def end_turn(table):
    return table.play(f"[{len(table.env.game_moves)}]")


def negotiate(table, partner):
    return table.play(f"[{len(table.env.game_moves) - 1}]", f"[{partner}]")


class TestSettlersOfCatan:
    def test_a_game_in_which_nobody_builds_is_a_draw_after_twenty_rounds(self):
        table = Table("SettlersOfCatan-v0")
        for _ in range(80):
            end_turn(table)
        assert table.outcomes == ["draw"] * 4

    def test_random_play_ends_with_the_most_points_winning(self):
        table = Table("SettlersOfCatan-v0")
        table.finish()
        scores = table.env.board.get_scores()
        points = [scores[table.env.player(seat).color]["total"] for seat in range(4)]
        assert max(points) > min(points)
        assert table.outcomes == ["win" if own == max(points) else "loss" for own in points]

    def test_those_who_forfeit_are_out(self):
        table = Table("SettlersOfCatan-v0")
        negotiate(table, 2)
        table.play("Hello.", "[Offer: 99 Ore -> 1 Wood]", "[Offer: nothing]")
        assert table.player == 0
        table.play(*["Pardon?"] * 4)
        assert table.outcomes == ["forfeit", "forfeit", "forfeit", "win"]

    def test_a_negotiation_uses_up_the_turn_and_then_the_next_player_moves(self):
        table = Table("SettlersOfCatan-v0")
        negotiate(table, 2)
        table.play(*["Hello."] * 18)
        assert (table.player, table.state["turn_phase"]) == (1, "action")
        assert "Hello." not in table.seen(1)

    def test_the_partner_sees_their_hand_and_can_trade_and_leave(self):
        table = Table("SettlersOfCatan-v0")
        hands = [table.env.player(seat).hand for seat in (0, 2)]
        given, wanted = next(iter(hands[0] - hands[1])), next(iter(hands[1] - hands[0]))
        expected = hands[0] - Counter([given]) + Counter([wanted])
        negotiate(table, 2)
        shown = table.play(f"Hi\nTrade executed [Offer: 1 {given} -> 1 {wanted}]").observation
        assert "You hold " in shown
        assert "\n[Player 0] Hi Trade executed" in shown
        table.play(f"Not [deny] but [accept] [Offer: 1 {given} -> 1 Ore] [done]")
        assert (table.player, table.state["current_offer"], +hands[0]) == (0, None, expected)
