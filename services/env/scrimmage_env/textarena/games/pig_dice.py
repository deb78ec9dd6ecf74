from random import Random
from typing import Any

from textarena.envs.PigDice.env import PigDiceEnv

from scrimmage_env.textarena.rules import Rules


class PigDice(PigDiceEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n"
            f"The turn that takes the game to {self.max_turns} moves, counting both players' "
            "rolls and holds, is the last. The higher score then wins."
        )


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(["[roll]", "[hold]"])


RULES = Rules(
    random_move=random_move,
    move="roll|hold",
    env=PigDice,
    revision=2,
    corrections=("The rules state the limit on moves, which ends many games short of the target.",),
)
