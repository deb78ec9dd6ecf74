from random import Random
from typing import Any

from textarena.envs.Sudoku.env import SudokuEnv

from scrimmage_env.textarena.games._wording import add_rule
from scrimmage_env.textarena.rules import Rules

Grid = list[list[int]]


def _choices(grid: Grid) -> dict[tuple[int, int], list[int]]:
    """For each empty cell, the digits that its row, column and box lack."""
    columns = list(zip(*grid, strict=True))
    choices = {}
    for r, c in ((r, c) for r in range(9) for c in range(9) if not grid[r][c]):
        taken = {*grid[r], *columns[c]}
        for row in grid[r - r % 3 :][:3]:
            taken.update(row[c - c % 3 :][:3])
        choices[r, c] = [digit for digit in range(1, 10) if digit not in taken]
    return choices


class Sudoku(SudokuEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        add_rule(self.state, "A digit can't be taken back. The game ends when no more fit.")

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if not done and not any(_choices(self.state.game_state["board"]).values()):
            score = self._get_percentage_completion()
            reason = f"No more digits fit. You filled {score:.0%} of the empty cells correctly."
            self.state.set_outcome(score, reason)
        return self.state.done, info

    def _is_move_correct(self, row: int, col: int, num: int) -> bool:
        return self.is_safe(self.state.game_state["board"], row, col, num)

    def _count_solutions(self, grid: Grid, solutions: list[Grid], limit: int = 2) -> None:
        """Tries the tightest cell first. In reading order, a hard puzzle takes many seconds."""
        choices = _choices(grid)
        if not choices:
            solutions.append([row[:] for row in grid])
            return
        row, column = min(choices, key=lambda cell: len(choices[cell]))
        for digit in choices[row, column]:
            if len(solutions) < limit:
                grid[row][column] = digit
                self._count_solutions(grid, solutions, limit)
        grid[row][column] = 0


def random_move(env: Any, rng: Random) -> str:
    choices = _choices(env.state.game_state["board"])
    return rng.choice([f"[{r + 1} {c + 1} {n}]" for (r, c), fit in choices.items() for n in fit])


RULES = Rules(
    random_move,
    env=Sudoku,
    revision=2,
    corrections=(
        "Any digit that keeps the rules is accepted. A wrong one was refused as breaking them, "
        "which told the player the answer for free.",
        "The game ends when no more digits fit.",
    ),
    verified="a backtracking solver",
    slow_start=True,
    move=r"\d+\s\d+\s\d+",
)
