from random import Random
from typing import Any

from textarena.envs.Blackjack.env import BlackjackEnv

from scrimmage_env.textarena.rules import Rules


class Blackjack(BlackjackEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._generate_player_prompt(player_id, game_state)}"
            "The dealer draws to 17. You score 1 for each hand that you win, and half for a draw."
        )

    def _advance_or_finish(self, outcome: str) -> None:
        super()._advance_or_finish(outcome)
        if self.state.done:
            self.state.rewards[0] = self._get_percentage_completion()


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(["[Hit]", "[Stand]"])


RULES = Rules(
    random_move=random_move,
    move="hit|stand",
    env=Blackjack,
    corrections=(
        "A drawn hand scores half, where it scored as a lost one.",
        "The prompt says how the dealer plays and how hands are scored.",
    ),
    revision=2,
)
