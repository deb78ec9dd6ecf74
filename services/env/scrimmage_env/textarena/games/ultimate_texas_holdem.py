import re
from random import Random
from typing import Any

from textarena.envs.UltimateTexasHoldem.env import UltimateTexasHoldemEnv

from scrimmage_env.textarena.rules import Rules

ROUNDS = 30
"""A round is three moves, so these fit in a job's default of 100 turns."""
ANTES_AT_STAKE = 6
UNFILLED = re.compile(r"\{self\.ante_amount ?\* ?(\d+)\}")


class UltimateTexasHoldem(UltimateTexasHoldemEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        # What follows the rules describes a round 0 with no cards.
        prompt = super()._prompt(player_id, game_state).partition("🎯 ROUND 0")[0]
        prompt = UNFILLED.sub(lambda match: str(self.ante_amount * int(match[1])), prompt)
        ending = (
            f"You win on reaching {2 * self.start_chips} chips. Otherwise the game ends after "
            f"{ROUNDS} rounds, or when you have under {ANTES_AT_STAKE * self.ante_amount} chips, "
            "and the more chips you have the higher you score."
        )
        prompt = re.sub("Game ends when you reach 0.*", ending, prompt)
        return re.sub("• Watch your chip stack.*\n", "", prompt)

    def _start_new_round(self) -> None:
        game = self.state.game_state
        can_bet = ANTES_AT_STAKE * self.ante_amount <= game["chips"] < 2 * self.start_chips
        if can_bet and game["current_round"] < ROUNDS:
            super()._start_new_round()
        else:
            game["game_complete"] = True

    def step(self, action: str) -> tuple[bool, Any]:
        _, info = super().step(action)
        game = self.state.game_state
        self.state.made_invalid_move = False  # left set, it makes the next move invalid too
        if game.get("game_complete"):
            score = min(1.0, game["chips"] / (2 * self.start_chips))
            self.state.set_outcome(score, f"You leave the table with {game['chips']} chips.")
        return self.state.done, info


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(env.state.game_state['legal_actions'])}]"


RULES = Rules(
    random_move=random_move,
    move=r"\dx?|play[\w\s]+|check|fold|skip|[cfs]",
    env=UltimateTexasHoldem,
    corrections=(
        f"The game lasts {ROUNDS} rounds, is scored by chips and is won by doubling them. "
        "A win took 1,000 rounds, which is more than an episode can hold.",
        "A player can't bet chips that they don't have.",
        "The game ends with its last showdown, and not one move later.",
        "A valid move after an invalid one clears the warning.",
        "The prompt gives the payouts as numbers, where it showed code.",
    ),
    revision=2,
    verified="PokerKit",
)
