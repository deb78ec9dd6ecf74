from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(["[accept]", "[continue]"])


RULES = Rules(random_move=random_move, move="accept|continue")
