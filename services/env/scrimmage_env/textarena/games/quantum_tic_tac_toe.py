import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.QuantumTicTacToe.env import QuantumTicTacToeEnv

from scrimmage_env.textarena.games._boards import Square, empty_cells
from scrimmage_env.textarena.rules import Rules

LINES = (
    *([(row, column) for column in range(3)] for row in range(3)),
    *([(row, column) for row in range(3)] for column in range(3)),
    [(0, 0), (1, 1), (2, 2)],
    [(0, 2), (1, 1), (2, 0)],
)


class QuantumTicTacToe(QuantumTicTacToeEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self._numbers: dict[Square, int] = {}  # of the classical marks. Player 0's are even.

    def _prompt(self, player_id: int, game_state: Any) -> str:
        return str(super()._prompt(player_id, game_state)).replace(
            "also collapse.\n",
            "also collapse.\n"
            "- The oldest mark in the cycle takes the square that its move named first.\n"
            "- If only one square is left, it goes to the player whose turn is next.\n",
        )

    def _render_board(self) -> str:
        board = super()._render_board()
        return re.sub(r"(\d)[AB]", lambda mark: "OX"[int(mark[1]) % 2] + mark[1], board)

    def _collapse_superpositions(self, move_ids: list[int]) -> None:
        oldest = min(move_ids)
        _, first, _ = self.state.game_state["superpositions"].pop(oldest)
        self._settle(oldest, first)
        if len(left := empty_cells(self)) == 1:
            self._settle(self.move_count, divmod(left[0], 3))
        lines = ([self._numbers.get(square, -1) for square in line] for line in LINES)
        complete = [max(line) for line in lines if min(line) >= 0 and _one_player(line)]
        if complete:
            winner = min(complete) % 2
            self.state.set_winner(winner, f"Player {winner} wins with solidified marks!")
        elif not empty_cells(self):
            self.state.set_draw("The board is full, so the game is a draw.")

    def _settle(self, number: int, square: Square) -> None:
        """Make a mark classical, which drives the others in its square to their second squares."""
        game, symbol = self.state.game_state, "OX"[number % 2]
        self._numbers[square] = number
        game["board"][square[0]][square[1]] = symbol
        message = f"Superposition resolved. Cell {square} is now {symbol}."
        self.state.add_observation(message, ObservationType.GAME_MESSAGE)
        spooky = game["superpositions"]
        driven = {other: spooky.pop(other) for other in list(spooky) if square in spooky[other]}
        for other, (_, first, second) in driven.items():
            self._settle(other, second if first == square else first)


def _one_player(numbers: list[int]) -> bool:
    return len({number % 2 for number in numbers}) == 1


def random_move(env: Any, rng: Random) -> str:
    first, second = rng.sample(empty_cells(env), 2)
    return f"[{first},{second}]"


RULES = Rules(
    random_move=random_move,
    move=r"\d+\s*,\s*\d+",
    verified="a brute-force search of every collapse",
    env=QuantumTicTacToe,
    corrections=(
        "A collapse gives every entangled mark a square. Some would vanish or stay spooky.",
        "When both players get a line, the earlier line wins. Player 1 would always win.",
        "The last square is filled, and a full board is a draw. The next player would forfeit.",
        "Spooky marks are labelled as the prompt says, and the prompt says how a cycle collapses.",
    ),
    revision=2,
)
