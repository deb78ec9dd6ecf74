from random import Random
from typing import Any

from textarena.envs.Blackjack.env import BlackjackEnv

from scrimmage_env.textarena.rules import Rules


class Blackjack(BlackjackEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._generate_player_prompt(player_id, game_state)}"
            f"The dealer draws to 17. Win more of the {self.num_hands} hands than you lose to win "
            "the game. Otherwise you score the share of hands that you won, with half for a draw."
        )

    def _advance_or_finish(self, outcome: str) -> None:
        super()._advance_or_finish(outcome)
        if self.state.done:
            hands = self.state.game_state["results_summary"]
            ahead = hands["win"] > hands["lose"]
            self.state.rewards[0] = 1.0 if ahead else self._get_percentage_completion()


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(["[Hit]", "[Stand]"])


RULES = Rules(
    random_move=random_move,
    move="hit|stand",
    env=Blackjack,
    corrections=(
        "Winning more hands than the dealer wins the game, where it took every hand.",
        "A drawn hand scores half, where it scored as a lost one.",
        "The prompt says how the dealer plays and how the game is scored.",
    ),
    revision=2,
)
