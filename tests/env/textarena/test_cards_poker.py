"""Texas hold'em, held to PokerKit."""

from itertools import pairwise
from random import Random

import pytest
from pokerkit import Automation, Mode, NoLimitTexasHoldem, StandardHighHand

from tests.env.textarena.support import Table

LETTERS = str.maketrans("♠♥♦♣", "shdc")
DEALING = {Automation.HOLE_DEALING, Automation.BOARD_DEALING, Automation.CARD_BURNING}


def written(cards):
    return "".join(card["rank"].replace("10", "T") + card["suit"] for card in cards).translate(
        LETTERS
    )


def test_hands_rank_as_in_pokerkit():
    env, rng = Table("Poker-v0").env, Random(0)
    # Few ranks and suits, so that straights, flushes and three pairs are common.
    deck = [card for card in env._create_deck() if card["rank"] in "A2345678"][:24]
    hands = sorted((rng.sample(deck, 7) for _ in range(200)), key=env._evaluate_hand)
    ranked = [(env._evaluate_hand(h), StandardHighHand.from_game(written(h))) for h in hands]
    for (ours, theirs), (our_next, their_next) in pairwise(ranked):
        assert theirs == their_next if ours == our_next else theirs < their_next


@pytest.mark.filterwarnings("ignore:There is no reason for this player to fold")
@pytest.mark.parametrize("players", [2, 3, 6])
def test_a_hand_goes_as_in_pokerkit(players):
    for seed in range(25):
        table, rng = Table("Poker-v0", seed, players), Random(seed)
        # Every pot then divides evenly, as houses differ on who gets the odd chips.
        stacks = {seat: rng.randint(2, 20) * 60 for seat in range(players)}
        env = table.env
        env.num_rounds, env.small_blind, env.big_blind = 1, 60, 120
        env.chips.update(stacks)
        env._reset_round()
        if table.env.state.done:
            continue
        seats = [*range(1, players), 0]
        automations = tuple(set(Automation) - DEALING)
        hand = NoLimitTexasHoldem.create_state(
            automations, True, 0, (60, 120), 120, [stacks[s] for s in seats], players,
            mode=Mode.CASH_GAME,
        )  # fmt: skip
        for seat in seats:
            hand.deal_hole(written(table.state["player_hands"][seat]))
        board = list(table.state["community_cards"])
        while hand.status:
            if hand.can_burn_card("??"):
                hand.burn_card("??")
                hand.deal_board(written(board.pop(0) for _ in range(3 if len(board) == 5 else 1)))
                continue
            able = sum(
                live and left > 0 for live, left in zip(hand.statuses, hand.stacks, strict=True)
            )
            if able == 1 and not hand.checking_or_calling_amount:
                hand.check_or_call()  # PokerKit asks even when there is nobody left to bet against
                continue
            assert env.state.current_player_id == seats[hand.actor_index]
            choice = rng.random()
            if choice < 0.15:
                move = "[Fold]"
                hand.fold()
            elif choice < 0.4 and hand.can_complete_bet_or_raise_to():
                total = rng.choice(
                    [hand.min_completion_betting_or_raising_to_amount,
                     hand.max_completion_betting_or_raising_to_amount]
                )  # fmt: skip
                move = f"[Raise {total - max(hand.bets)}]"
                hand.complete_bet_or_raise_to(total)
            else:
                move = "[Call]"
                hand.check_or_call()
            assert not table.play(move).invalid
        assert table.done
        assert [env.chips[seat] for seat in seats] == hand.stacks


@pytest.mark.parametrize("players", [2, 4, 15])
def test_chips_are_kept_and_the_most_win(players):
    for seed in range(3):
        table = Table("Poker-v0-small", seed, players)
        table.finish()
        chips = list(table.env.chips.values())
        assert sum(chips) == 1000 * players
        assert [outcome != "loss" for outcome in table.outcomes] == [c == max(chips) for c in chips]


def test_two_who_always_fold_take_turns_and_draw():
    table = Table("Poker-v0")
    assert "P0 (Dealer/SB)" in table.position.observation
    assert [table.play("[Fold]").player for _ in range(10)][:4] == [1, 0, 1, 0]
    assert table.outcomes == ["draw", "draw"]


@pytest.mark.parametrize("move", ["[Check]", "[Bet 15]", "[Raise 0]"])
def test_the_big_blind_must_be_matched(move):
    assert Table("Poker-v0").play(move).invalid


def test_a_player_sees_only_their_own_cards():
    table = Table("Poker-v0", players=3)
    hands = table.state["player_hands"]
    table.play("[Call]", "[Call]", "[Check]")
    for seat in range(3):
        for holder, hand in hands.items():
            for card in hand:
                assert (card["rank"] + card["suit"] in table.seen(seat)) == (holder == seat)
