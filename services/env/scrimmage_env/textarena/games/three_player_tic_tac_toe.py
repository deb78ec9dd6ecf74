from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    cells = [cell for row in env.state.game_state["board"] for cell in row]
    return f"[{rng.choice([index for index, cell in enumerate(cells) if not cell])}]"


RULES = Rules(random_move=random_move, players=(3,))
