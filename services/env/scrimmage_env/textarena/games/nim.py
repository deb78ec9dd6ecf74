from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    piles = enumerate(env.state.game_state["piles"])
    return rng.choice([f"[{pile} {n + 1}]" for pile, size in piles for n in range(size)])


RULES = Rules(random_move=random_move, move=r"\d+\s+\d+", verified="the nim-sum strategy")
