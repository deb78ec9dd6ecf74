from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(["[rock]", "[paper]", "[scissors]"])


RULES = Rules(random_move=random_move, move="rock|paper|scissors|r|p|s")
