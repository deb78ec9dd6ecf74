from itertools import combinations
from random import Random
from typing import Any

from textarena.envs.FifteenPuzzle.env import FifteenPuzzleEnv

from scrimmage_env.textarena.rules import Rules

GOAL = [*range(1, 16), None]


class FifteenPuzzle(FifteenPuzzleEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt}You have {self.max_turns} moves."

    def _generate_board(self) -> Any:
        board = super()._generate_board()
        tiles = [tile for row in board for tile in row if tile]
        inversions = sum(first > second for first, second in combinations(tiles, 2))
        gap_row = next(index for index, row in enumerate(board) if None in row)
        # No slide changes this parity, and it is odd on the solved board.
        return board if (inversions + gap_row) % 2 else self._generate_board()

    def _move(self, direction: str) -> Any:
        return super()._move(direction.lower())

    def _get_percentage_completion(self) -> float:
        return max(0.0, 1 - _misplaced(self.board) / _misplaced(self.initial_board))


def _misplaced(board: list[list[int | None]]) -> int:
    return sum(board[index // 4][index % 4] != tile for index, tile in enumerate(GOAL))


def random_move(env: Any, rng: Random) -> str:
    row, column = env._get_empty_position()
    legal = {"[up]": row < 3, "[down]": row > 0, "[left]": column < 3, "[right]": column > 0}
    return rng.choice([move for move in legal if legal[move]])


RULES = Rules(
    random_move=random_move,
    move="up|down|left|right",
    env=FifteenPuzzle,
    corrections=(
        "Every board can be solved, where half could not.",
        "Tiles moved out of place count against partial credit, which could be full without them.",
        "[Up] is played like [up], where the player was told that the tile couldn't move.",
        "The prompt gives the number of moves.",
    ),
    revision=2,
    verified="a count of the swaps that sort each board",
)
