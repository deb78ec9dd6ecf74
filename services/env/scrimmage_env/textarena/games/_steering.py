"""What Snake and Surround share: everyone steers at once on one grid."""

import random
import re
from typing import Any

from textarena import Env

DIRECTION = "up|down|left|right|[wasd]"
PLAYERS = range(2, 16)
SMALL_BOARD = range(2, 10)
"""It has nine starting cells."""
CORRECTIONS = (
    "A message without a direction is an invalid move, where it counted as a crash.",
    "Starting cells are dealt at random, where only the first player could start in the middle.",
)


class Steering(Env):
    def _generate_spawn_positions(self, k: int) -> list[tuple[int, int]]:
        return random.sample(super()._generate_spawn_positions(k), k)

    def step(self, action: str) -> Any:
        if not re.search(rf"\[({DIRECTION})\]", action.lower()):
            if not self.state.set_invalid_move("Answer with [up], [down], [left] or [right]."):
                return self.state.step(rotate_player=False)
            # The game now takes the player off the board, and must be free to pass the turn.
            self.state.made_invalid_move = False
        return super().step(action)


def random_move(env: Any, rng: random.Random) -> str:
    return rng.choice(["[up]", "[down]", "[left]", "[right]"])
