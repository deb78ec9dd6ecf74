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
        add_rule(self.state, "A digit that fits but is not the solution's ends the game.")

    def _is_move_correct(self, row: int, col: int, num: int) -> bool:
        fits = bool(self.is_safe(self.state.game_state["board"], row, col, num))
        if fits and num != self.full_grid[row][col]:
            score = self._get_percentage_completion()
            reason = f"That digit leaves no solution. You filled {score:.0%} of the empty cells."
            self.state.set_outcome(score, reason)
        return fits

    def _is_puzzle_complete(self) -> bool:
        return bool(self.state.game_state["board"] == self.full_grid)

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
        "A digit that fits but is wrong ends the game. It was refused as breaking the rules, "
        "which told the player the answer for free.",
    ),
    unsound_ids=dict.fromkeys(
        ("Sudoku-v0-very-easy", "Sudoku-v0-easy"),
        "Any digit that fits is nearly always right, so it pays for legal moves and not for logic.",
    ),
    verified="a backtracking solver",
    slow_start=True,
    move=r"\d+\s\d+\s\d+",
)
