import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.SimpleBlindAuction.env import SimpleBlindAuctionEnv

from scrimmage_env.textarena.games._talk import small_talk
from scrimmage_env.textarena.rules import Rules

BID = re.compile(r"\[Bid\s+(?:on\s+)?(?:Item\s+)?(\d+)\s*:\s*(\d+)\]", re.IGNORECASE)


class SimpleBlindAuction(SimpleBlindAuctionEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._prompt(player_id, game_state)
        prompt = prompt.replace("[Bid on Item 3: 175]", "[Bid on Item 2: 175]")
        return f"{prompt}You pay only for the items that you win. Equal bids win nothing."

    def _transition_to_bidding_phase(self) -> None:
        self.state.game_state["phase"] = "bidding"
        message = (
            "The conversation is over. Make all of your bids in one message, such as "
            "'[Bid on Item 0: 150] [Bid on Item 2: 200]'."
        )
        self.state.add_observation(message, ObservationType.GAME_MESSAGE)

    def step(self, action: str) -> Any:
        game, mover = self.state.game_state, self.state.current_player_id
        if game["phase"] == "conversation":
            return super().step(action)
        bids = {int(item): int(amount) for item, amount in BID.findall(action)}
        if any(item >= self.num_items or amount == 0 for item, amount in bids.items()):
            self.state.set_invalid_move(f"Bid 1 coin or more on items 0 to {self.num_items - 1}.")
        elif sum(bids.values()) > self.starting_capital:
            self.state.set_invalid_move(f"Bid at most {self.starting_capital} coins in all.")
        else:
            game["player_bids"][mover] = bids
            if mover == 1:
                self._pay_for_winning_bids()
                self._determine_auction_results()
        return self.state.step()

    def _pay_for_winning_bids(self) -> None:
        game = self.state.game_state
        for player, bids in game["player_bids"].items():
            others = game["player_bids"][1 - player]
            won = [amount for item, amount in bids.items() if amount > others.get(item, 0)]
            game["remaining_capital"][player] -= sum(won)


def random_move(env: SimpleBlindAuction, rng: Random) -> str:
    if env.state.game_state["phase"] == "conversation":
        return small_talk(rng)
    cuts = sorted(rng.randint(0, env.starting_capital) for _ in range(env.num_items))
    amounts = [high - low for low, high in zip([0, *cuts], cuts, strict=False)]
    bids = [f"[Bid on Item {item}: {amount}]" for item, amount in enumerate(amounts) if amount]
    return " ".join(bids) or "I pass."


RULES = Rules(
    random_move=random_move,
    env=SimpleBlindAuction,
    several_moves=True,
    revision=2,
    corrections=(
        "A player pays only for the items that they win, where every bid was charged.",
        "An invalid set of bids is refused whole, and can be tried again.",
        "Of several bids on one item, the last is played.",
        "The second bidder isn't told whether the first made any bid.",
        "The examples name only items that exist.",
    ),
)
