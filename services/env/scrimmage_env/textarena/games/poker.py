"""Texas hold'em with TextArena's prompt and move format. The betting is our own."""

import random
from itertools import combinations
from typing import Any

from textarena import ObservationType
from textarena.envs.Poker.env import PokerEnv

from scrimmage_env.textarena.games._talk import end_by_score
from scrimmage_env.textarena.rules import Rules

STREETS = (("Pre-flop", 0), ("Flop", 3), ("Turn", 4), ("River", 5))
"""Each round of betting, and how many of the board's cards are face up in it."""


class Poker(PokerEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n"
            "Asking for more chips than you have puts you all in. "
            "Whoever has the most chips after the last hand wins.\n"
        )

    def step(self, action: str) -> Any:
        seat = self.state.current_player_id
        move, amount = self._parse_action(action)
        if reason := self._refusal(move, amount):
            if self.state.set_invalid_move(reason):
                self._tell(f"Player {seat} is out after two invalid moves.")
                self.chips[seat] = 0
                self._act(seat, "fold", 0)
        else:
            self._act(seat, move, amount or 0)
        return self.state.step(rotate_player=False)

    @property
    def chips(self) -> Any:
        return self.state.game_state["player_chips"]

    def to_call(self, seat: int) -> int:
        return max(self._bets.values()) - self._bets[seat]

    def _refusal(self, move: str, amount: int | None) -> str | None:
        seat = self.state.current_player_id
        if move == "invalid":
            return "Answer with [Check], [Call], [Fold], [Bet N] or [Raise N]."
        if move == "check" and self.to_call(seat):
            return "You can't check when facing a bet."
        if amount == 0 or (move == "bet" and amount and amount <= max(self._bets.values())):
            return "A bet or raise must go above the current bet."
        return None

    def _reset_round(self) -> None:
        game, deck = self.state.game_state, self._create_deck()
        random.shuffle(deck)
        game["player_hands"] = {seat: [deck.pop(), deck.pop()] for seat in self.chips}
        game["community_cards"] = [deck.pop() for _ in range(5)]
        self._street = 0
        self._in_hand = [seat for seat in self._after(game["button"]) if self.chips[seat]]
        self._bets: dict[int, int] = dict.fromkeys(self.chips, 0)
        self._stakes = dict(self._bets)
        # Between two, the dealer posts the small blind.
        self._blinds = self._in_hand[::-1] if len(self._in_hand) == 2 else self._in_hand[:2]
        for seat, blind in zip(self._blinds, (self.small_blind, self.big_blind), strict=True):
            self._pay(seat, blind)
        self._waiting = self._after(self._blinds[1])
        self._proceed()

    def _act(self, seat: int, move: str, amount: int) -> None:
        highest = max(self._bets.values())
        self._waiting.remove(seat)
        if move == "fold":
            self._in_hand.remove(seat)
            self._tell(f"Player {seat} folds.")
        else:
            total = amount if move == "bet" else highest + amount
            paid = self._pay(seat, total - self._bets[seat])
            if self._bets[seat] > highest:
                self._waiting = self._after(seat)[:-1]
                verb = "raises to" if highest else "bets"
                self._tell(f"Player {seat} {verb} {self._bets[seat]}.")
            else:
                self._tell(f"Player {seat} calls {paid}." if paid else f"Player {seat} checks.")
        self._proceed()

    def _pay(self, seat: int, amount: int) -> int:
        amount = min(amount, self.chips[seat])
        self.chips[seat] -= amount
        self._bets[seat] += amount
        self._stakes[seat] += amount
        return amount

    def _proceed(self) -> None:
        """Go on until someone has a choice to make, or the match is over."""
        while len(self._in_hand) > 1:
            able = [seat for seat in self._in_hand if self.chips[seat]]
            for seat in self._waiting:
                if seat in able and (len(able) > 1 or self.to_call(seat)):
                    self.state.manually_set_current_player_id(seat, force=True)
                    self._show_table(seat)
                    return
            if self._street == len(STREETS) - 1:
                break
            self._street += 1
            self._bets = dict.fromkeys(self.chips, 0)
            self._waiting = list(self._in_hand)
        self._share_pots()
        self._next_hand()

    def _share_pots(self) -> None:
        game = self.state.game_state
        hands, board = game["player_hands"], game["community_cards"]
        if len(self._in_hand) > 1:
            shown = "".join(f"Player {seat}: {_named(hands[seat])}\n" for seat in self._in_hand)
            self._tell(f"Showdown:\n{shown}Community cards: {_named(board)}")
        strength = {seat: self._evaluate_hand(hands[seat] + board) for seat in self._in_hand}
        # Each stake in the hand caps a pot, which only those who paid that much can win.
        floor = 0
        for cap in sorted({self._stakes[seat] for seat in self._in_hand}):
            pot = sum(max(0, min(stake, cap) - floor) for stake in self._stakes.values())
            rivals = [seat for seat in self._in_hand if self._stakes[seat] >= cap]
            best = max(strength[seat] for seat in rivals)
            winners = [seat for seat in rivals if strength[seat] == best]
            share, odd_chips = divmod(pot, len(winners))
            for seat in winners:
                won = share + odd_chips * (seat == winners[0])
                self.chips[seat] += won
                self._tell(f"Player {seat} takes {won} chips from the pot.")
            floor = cap

    def _next_hand(self) -> None:
        game = self.state.game_state
        left = [seat for seat in self._after(game["button"]) if self.chips[seat]]
        if len(left) == 1 or game["round"] == self.num_rounds:
            end_by_score(self, self.chips, "chips")
        else:
            game["round"] += 1
            game["button"] = left[0]
            self._reset_round()

    def _evaluate_hand(self, cards: list[dict[str, str]]) -> Any:
        """TextArena ranks any five cards rightly, but doesn't always find the best of seven."""
        rank = super()._evaluate_hand
        return max(rank(list(five)) for five in combinations(cards, 5))

    def _show_table(self, viewer: int) -> None:
        game = self.state.game_state
        street, face_up = STREETS[self._street]
        titles = {"Dealer": game["button"], "SB": self._blinds[0], "BB": self._blinds[1]}
        lines = [
            f"===== Hand {game['round']} / {self.num_rounds} - {street} =====",
            f"Pot: {sum(self._stakes.values())} | Current bet: {max(self._bets.values())}",
            f"Visible board: {_named(game['community_cards'][:face_up]) or 'none'}",
        ]
        for seat, chips in self.chips.items():
            title = "/".join(name for name, holder in titles.items() if holder == seat)
            statuses = ("all-in", "active") if seat in self._in_hand else ("out", "folded")
            lines.append(
                f"P{seat}{f' ({title})' if title else ''}: {chips} chips | "
                f"bet {self._bets[seat]} | {statuses[chips > 0]}"
            )
        lines.append(f"Your hole: {_named(game['player_hands'][viewer])}")
        self.state.add_observation("\n".join(lines), ObservationType.GAME_BOARD, to_id=viewer)

    def _after(self, seat: int) -> list[int]:
        """Every seat in the order of play, ending with this one."""
        count = self.state.num_players
        return [(seat + step) % count for step in range(1, count + 1)]

    def _tell(self, message: str) -> None:
        self.state.add_observation(message, ObservationType.GAME_MESSAGE)


def _named(cards: list[dict[str, str]]) -> str:
    return ", ".join(card["rank"] + card["suit"] for card in cards)


def random_move(env: Any, rng: random.Random) -> str:
    seat = env.state.current_player_id
    due = env.to_call(seat)
    moves = ["[Fold]", "[Call]" if due else "[Check]"]
    if (spare := env.chips[seat] - due) > 0:
        # Mostly small, or nearly every match would end in its first hands.
        amount = round(spare ** rng.random())
        moves.append(f"[{'Raise' if any(env._bets.values()) else 'Bet'} {amount}]")
    return rng.choice(moves)


RULES = Rules(
    random_move=random_move,
    move=r"check|fold|(call|bet|raise)\b.*",
    env=Poker,
    players=range(2, 16),
    revision=2,
    corrections=(
        "There are side pots, where a short stack won chips that it never matched.",
        "The best five of seven cards count, where some straights and kickers were misread.",
        "Players act in the right order, and everyone may answer a bet or raise as the big blind.",
        "A player with no chips is dealt out, where they could still win pots.",
        "Level stacks draw or share the win, where the later seat won.",
        "A bet below the current one is refused.",
        "A player who forfeits folds and leaves, where the hand was dealt again.",
        "The blinds are labelled rightly between two players.",
    ),
    verified="PokerKit",
)
