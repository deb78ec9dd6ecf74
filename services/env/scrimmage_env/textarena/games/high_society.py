from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.HighSociety.env import HighSocietyEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules

MOST_TIES = 3


class HighSociety(HighSocietyEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._prompt(player_id, game_state)
        start, end = prompt.index("Scoring:"), prompt.index("\n\n**Action")
        return (
            f"{prompt[:start]}"
            f"            • After {MOST_TIES} ties, nobody gets that prestige card.\n"
            "Scoring:    After all ten auctions, more prestige wins and equal prestige draws.\n"
            f"            Money that is left counts for nothing.{prompt[end:]}"
        )

    def step(self, action: str) -> Any:
        game = self.state.game_state
        auction, waiting = game["round"], bool(game["pending_bids"])
        _, info = super().step(action)
        if waiting and not game["pending_bids"] and game["round"] == auction:
            self._ties += 1
            if self._ties == MOST_TIES:
                message = f"That makes {MOST_TIES} ties, so nobody gets this prestige card."
                self.state.add_observation(message, ObservationType.GAME_MESSAGE)
                self._next_auction()
        return self.state.done, info

    def _next_auction(self) -> None:
        self._ties = 0
        super()._next_auction()

    def _end_match(self) -> None:
        prestige = self.state.game_state["player_prestige"]
        end_on_scores(self.state, prestige, f"Final prestige: {listed(prestige)}.")


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(env.state.game_state['player_money'][env.state.current_player_id])}]"


RULES = Rules(
    random_move=random_move,
    move=r"\d+",
    env=HighSociety,
    revision=2,
    corrections=(
        "The rules say that only prestige counts, where they said that money counts too.",
        f"A card is set aside after {MOST_TIES} tied bids, where ties could go on for ever.",
    ),
)
