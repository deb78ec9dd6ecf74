import re
from random import Random
from typing import Any

from textarena.envs.KuhnPoker.env import KuhnPokerEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules

MOVE = "check|bet|fold|call"


class KuhnPoker(KuhnPokerEnv):
    def step(self, action: str) -> Any:
        game = self.state.game_state
        match = re.search(rf"\[({MOVE})\]", action, re.IGNORECASE)
        move = match[1].lower() if match else None
        if move in ("bet", "call") and move in game["current_legal_action_tree"]:
            game["player_chips"][self.state.current_player_id] -= 1
            game["pot"] += 1
        return super().step(action)

    def _init_round(self) -> None:
        game = self.state.game_state
        if game["current_round"] < self.max_rounds:
            super()._init_round()
        else:
            chips = game["player_chips"]
            end_on_scores(self.state, chips, f"Final chips: {listed(chips)}.")


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(list(env.state.game_state['current_legal_action_tree']))}]"


RULES = Rules(
    random_move=random_move,
    move=MOVE,
    env=KuhnPoker,
    revision=2,
    corrections=(
        "A bet or a call puts a chip in the pot, where both were free.",
        "No further round is dealt after the last.",
    ),
    verified="Kuhn's solution: a round is worth -1/18 of a chip to the player who opens it",
)
