"""What the games on a board share."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from textarena import Env

Square = tuple[int, int]
SIDEWAYS = ((-1, 0), (1, 0), (0, -1), (0, 1))
DIAGONALS = ((-1, -1), (-1, 1), (1, -1), (1, 1))
STUCK = "A player who has no legal move loses."


def squares(board: Sequence[Sequence[Any]]) -> Iterator[tuple[Square, Any]]:
    """Each square with what is on it, row by row."""
    for row, cells in enumerate(board):
        for column, cell in enumerate(cells):
            yield (row, column), cell


def ray(size: int, start: Square, direction: Square) -> list[Square]:
    """The squares from the one after `start` to the edge."""
    line = ((start[0] + n * direction[0], start[1] + n * direction[1]) for n in range(1, size))
    return [(row, column) for row, column in line if 0 <= row < size and 0 <= column < size]


def empty_cells(env: Any) -> list[int]:
    board = env.state.game_state["board"]
    return [number for number, (_, cell) in enumerate(squares(board)) if not cell]


def random_cell(env: Any, rng: Random) -> str:
    return f"[{rng.choice(empty_cells(env))}]"


class Endings(Env):
    """A first base class for a game for two that misses some of its endings."""

    def step(self, action: str) -> tuple[bool, Any]:
        mover = self.state.current_player_id
        done, info = super().step(action)
        if not done and self.state.current_player_id != mover:
            self.check_ending(mover)
            if self.state.done:
                self.state.current_player_id = mover  # as TextArena's own endings leave it
        return self.state.done, info

    def check_ending(self, mover: int) -> None:
        """Called after each legal move, once the turn has passed."""
        if not self.can_move():
            self.state.set_winner(mover, f"Player {1 - mover} has no legal move.")
        elif self.state.turn == self.state.max_turns:
            self.state.set_draw("The turn limit has been reached.")

    def can_move(self) -> bool:
        return True
