import re
from itertools import product
from random import Random
from typing import Any

from textarena.envs.Minesweeper.env import MinesweeperEnv

from scrimmage_env.textarena.rules import Rules

CELL = re.compile(r"\[(\d+)\s(\d+)\]")
MINE = -1


class Minesweeper(MinesweeperEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        rules = (
            f"There are {self.num_mines} mines, and revealing one ends the game. "
            f"You have {self.max_turns} moves.\n"
        )
        prompt: str = super()._generate_player_prompt(player_id, game_state)
        if self.rows <= 5:
            prompt = prompt.replace("- `[5 6]` to reveal the cell in Row 5, Column 6.\n", "")
        return prompt.replace("Be mindful", f"{rules}Be mindful")

    def setup_mines(self, safe_row: int, safe_col: int) -> None:
        super().setup_mines(safe_row, safe_col)
        safe = [(row, column) for row, column in _hidden(self) if self.grid[row][column] != MINE]
        if all(self._would_be_revealed_initially(*cell, safe_row, safe_col) for cell in safe):
            self.grid[:] = [[0] * self.cols for _ in range(self.rows)]
            self.setup_mines(safe_row, safe_col)

    def step(self, action: str) -> tuple[bool, Any]:
        if match := CELL.search(action):
            row, column = map(int, match.groups())
            if row < self.rows and column < self.cols and self.grid[row][column] == MINE:
                credit = self._get_percentage_completion()
                self.state.set_outcome(credit, f"You hit a mine at ({row}, {column}).")
                return self.state.step()
        return super().step(action)


def _hidden(env: Any) -> list[tuple[int, int]]:
    cells = product(range(env.rows), range(env.cols))
    return [(row, column) for row, column in cells if not env.revealed[row][column]]


def random_move(env: Any, rng: Random) -> str:
    return "[{} {}]".format(*rng.choice(_hidden(env)))


RULES = Rules(
    random_move=random_move,
    move=r"\d+\s+\d+",
    env=Minesweeper,
    corrections=(
        "A mine ends the game, where it was an invalid move that showed the mine for free.",
        "The first move never clears the whole board.",
        "The prompt gives the number of mines and of moves, and no example that is off the board.",
    ),
    revision=2,
)
