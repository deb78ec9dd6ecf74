from random import Random
from typing import Any

from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    seat = env.state.current_player_id
    hand = env.state.game_state["players"][seat]["hand"]
    legal = [place for place, card in enumerate(hand, 1) if env._is_valid_play(seat, card)]
    return f"[play {rng.choice(legal)}]"


RULES = Rules(random_move=random_move, move=r"play\b.*")
