from random import Random
from typing import Any

from textarena.envs.Sokoban.env import SokobanEnv

from scrimmage_env.textarena.games._limit import STATED_LIMIT, MoveLimit
from scrimmage_env.textarena.rules import Rules


class Sokoban(MoveLimit, SokobanEnv):
    pass


def random_move(env: Any, rng: Random) -> str:
    ways = [way for way in env.action_space if not env._would_collide_with_wall(way)]
    return f"[{rng.choice(ways)}]"


RULES = Rules(
    random_move,
    env=Sokoban,
    revision=2,
    corrections=(STATED_LIMIT, "The game ends at its turn limit, and not one move later."),
    verified="a breadth-first solver",
    slow_start=True,
    withheld={"Sokoban-v0-medium": "Making a level can take over 15 s."},
    move=r"up|down|left|right|[wasd]",
)
