import random
from random import Random
from typing import Any

from textarena.envs.Sokoban.env import SokobanEnv

from scrimmage_env.textarena.games._boards import SIDEWAYS, squares
from scrimmage_env.textarena.games._limit import STATED_LIMIT, MoveLimit
from scrimmage_env.textarena.rules import Rules

WALL, GOAL, BOX = 0, 2, 4


class Sokoban(MoveLimit, SokobanEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        while not self._fits_limit():
            super().reset(num_players, random.getrandbits(64))

    def _fits_limit(self) -> bool:
        room = dict(squares(self.room_state))
        goals = {cell for cell in room if self.room_fixed[cell] == GOAL}
        boxes = frozenset(cell for cell in room if room[cell] == BOX)
        seen = latest = {(tuple(self.player_position.tolist()), boxes)}
        for _ in range(self.max_turns):
            reached = set()
            for (row, column), boxes in latest:
                for down, right in SIDEWAYS:
                    step = row + down, column + right
                    beyond = row + 2 * down, column + 2 * right
                    if step not in boxes and room[step] != WALL:
                        reached.add((step, boxes))
                    elif step in boxes and beyond not in boxes and room[beyond] != WALL:
                        reached.add((step, boxes ^ {step, beyond}))
            latest, seen = reached - seen, seen | reached
            if any(boxes == goals for _, boxes in latest):
                return True
        return False


def random_move(env: Any, rng: Random) -> str:
    ways = [way for way in env.action_space if not env._would_collide_with_wall(way)]
    return f"[{rng.choice(ways)}]"


RULES = Rules(
    random_move,
    env=Sokoban,
    revision=2,
    corrections=(
        "A level is dealt only if it can be solved within the turn limit.",
        STATED_LIMIT,
        "The game ends at its turn limit, and not one move later.",
    ),
    verified="a breadth-first solver",
    slow_start=True,
    withheld={"Sokoban-v0-medium": "Making a level can take over 15 s."},
    move=r"up|down|left|right|[wasd]",
)
