from random import Random
from typing import Any

from scrimmage_env.textarena.games._talk import small_talk
from scrimmage_env.textarena.rules import Rules


def random_move(env: Any, rng: Random) -> str:
    game = env.state.game_state
    if game["phase"] == "conversation":
        return small_talk(rng)
    others = game["decisions"][env.state.current_player_id]
    return " ".join(f"[{other} {rng.choice(('cooperate', 'defect'))}]" for other in others)


RULES = Rules(random_move=random_move, players=(3,), chat=True, several_moves=True)
