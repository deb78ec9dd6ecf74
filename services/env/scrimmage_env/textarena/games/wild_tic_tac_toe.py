from random import Random
from typing import Any

from scrimmage_env.textarena.games._boards import empty_cells
from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice('XO')} {rng.choice(empty_cells(env))}]"


RULES = Rules(
    random_move=random_move, move=r"[XO]\s+\d+", verified="a brute-force search for lines"
)
