from random import Random
from typing import Any

from textarena.envs.GuessTheNumber.env import GuessTheNumberEnv

from scrimmage_env.textarena.rules import Rules


class GuessTheNumber(GuessTheNumberEnv):
    def _get_percentage_completion(self) -> float:
        return 0.0


def random_move(env: Any, rng: Random) -> str:
    numbers = range(env.min_number, env.max_number + 1)
    return f"[{rng.choice([number for number in numbers if number not in env.guessed_numbers])}]"


RULES = Rules(
    random_move=random_move,
    move=r"-?\d+",
    env=GuessTheNumber,
    corrections=("Only finding the number scores, where a blind miss earned about two thirds.",),
    revision=2,
    verified="a binary search on its hints",
)
