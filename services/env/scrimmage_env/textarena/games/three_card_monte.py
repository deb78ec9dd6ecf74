from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.randrange(env.num_cups)}]"


RULES = Rules(
    random_move=random_move,
    move=r"\d+",
    corrections=("An invalid move is explained in words, where the reason was a number.",),
    revision=2,
    verified="a player that follows the swaps as they are shown",
)
