import random
from random import Random
from typing import Any

from textarena.envs.Slitherlink.env import SlitherlinkEnv

from scrimmage_env.textarena.games._limit import ONLY_PROGRESS, progress
from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules

Cells = set[tuple[int, int]]
AROUND = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
BEST_WITHOUT_LOOP = 0.9


def _may_join(inside: Cells, row: int, column: int) -> bool:
    """Whether the outline stays one loop: the cell touches one stretch of it, along a side."""
    ring = [(row + down, column + right) in inside for down, right in AROUND]
    return any(ring[::2]) and sum(ring[at] != ring[at - 1] for at in range(len(ring))) == 2


class Slitherlink(SlitherlinkEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self._at_start = self._progress()
        reword(self.state, "dots at row", "the cell at row")
        reword(self.state, "'.'", "'·'")

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if done and not self._is_solved():
            self.state.rewards[0] = BEST_WITHOUT_LOOP * progress(self._at_start, self._progress())
        return done, info

    def _generate_random_loop(self, h_edges: Cells, v_edges: Cells) -> None:
        cells = [(row, column) for row in range(self.R) for column in range(self.C)]
        inside = {random.choice(cells)}
        for _ in range(random.randint(len(cells) // 3, len(cells) * 3 // 4)):
            beside = [cell for cell in cells if cell not in inside and _may_join(inside, *cell)]
            inside.add(random.choice(beside))
        for row, column in inside:  # an edge between two inner cells is toggled twice
            h_edges ^= {(row, column), (row + 1, column)}
            v_edges ^= {(row, column), (row, column + 1)}


def random_move(env: Any, rng: Random) -> str:
    edges = [(kind, r, c) for kind in "hv" for r in range(env.R + 1) for c in range(env.C + 1)]
    return "[{} {} {}]".format(*rng.choice([edge for edge in edges if env._valid_edge(*edge)]))


RULES = Rules(
    random_move,
    env=Slitherlink,
    revision=2,
    corrections=(
        "The loop may have any shape. It was one of 36 rectangles, which could be tried blindly.",
        "Satisfying every clue without closing one loop scores 0.9, not 1.",
        "An invalid move is given its reason, where it was given a number.",
        "The prompt describes edges and empty cells as the board shows them.",
        ONLY_PROGRESS,
    ),
    verified="a search of all loops",
    move=r"[hv]\s+\d+\s+\d+",
)
