from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    return str(rng.choice(env._legal_moves_for_player(env.state.current_player_id)))


RULES = Rules(random_move=random_move, move=r"[a-z]?\d+\s+[a-z]?\d+")
