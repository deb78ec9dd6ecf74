from itertools import pairwise
from math import log2
from random import Random
from typing import Any

from textarena.envs.Game2048.env import Game2048Env

from scrimmage_env.textarena.rules import Rules

TOO_EASY = ("ultra-easy", "mega-easy", "super-easy", "6x6", "8x8", "10x10")
RANDOM_WINS = "Random moves win most games, so it pays for legal moves and not for good ones."
TOO_LONG = ("hard", "very-hard", "extreme")
NO_WIN = "A win takes over 1,000 moves, which is more than a job can allow."


class Game2048(Game2048Env):
    def __init__(self, target_tile: int = 2048, board_size: int = 4) -> None:
        # A tile above this needs every cell in use and a lucky 4, or can't be made at all.
        super().__init__(min(target_tile, 2 ** (board_size**2)), board_size)

    def _get_percentage_completion(self) -> float:
        points_for_target = self.target_tile * (log2(self.target_tile) - 1)
        points = min(1, self.state.game_state["score"] / points_for_target)
        return float(points + self._max_tile() / self.target_tile) / 2


def random_move(env: Any, rng: Random) -> str:
    rows = env.state.game_state["board"]
    columns = list(zip(*rows, strict=True))
    lines = {
        "[Up]": columns,
        "[Down]": [column[::-1] for column in columns],
        "[Left]": rows,
        "[Right]": [row[::-1] for row in rows],
    }
    return rng.choice([move for move in lines if any(map(_slides, lines[move]))])


def _slides(line: list[int]) -> bool:
    return any(tile and ahead in (0, tile) for ahead, tile in pairwise(line))


RULES = Rules(
    random_move=random_move,
    move="up|down|left|right|[wasd]",
    env=Game2048,
    corrections=(
        "The target on the 3x3 board is 512, as 2048 doesn't fit on it.",
        "Partial credit counts the points that the target really takes, and is never full.",
    ),
    revision=2,
    unsound_ids={f"2048-v0-{name}": RANDOM_WINS for name in TOO_EASY}
    | {f"2048-v0-{name}": NO_WIN for name in TOO_LONG},
)
