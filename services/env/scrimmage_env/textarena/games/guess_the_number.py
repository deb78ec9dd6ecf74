from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    numbers = range(env.min_number, env.max_number + 1)
    return f"[{rng.choice([number for number in numbers if number not in env.guessed_numbers])}]"


RULES = Rules(
    random_move=random_move,
    move=r"-?\d+",
    verified="a binary search on its hints",
)
