from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.uniform(env.min_guess, env.max_guess):.1f}]"


RULES = Rules(
    random_move=random_move,
    move=r"-?[\d.]+",
    unsound="Of two guesses the lower always wins, so guessing 0 every round can't be beaten.",
)
