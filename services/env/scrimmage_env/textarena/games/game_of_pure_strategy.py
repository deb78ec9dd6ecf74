from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules

CARD = r"[ajqk]|\d+"


def random_move(env: Any, rng: Random) -> str:
    hand = env.state.game_state["player_hands"][env.state.current_player_id]
    return f"[{env._val_to_face(rng.choice(hand))}]"


RULES = Rules(random_move=random_move, move=CARD)
