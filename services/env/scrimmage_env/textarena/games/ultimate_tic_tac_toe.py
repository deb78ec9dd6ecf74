from random import Random
from typing import Any

from textarena.envs.UltimateTicTacToe.env import UltimateTicTacToeEnv

from scrimmage_env.textarena.games._boards import squares
from scrimmage_env.textarena.rules import Rules


class UltimateTicTacToe(UltimateTicTacToeEnv):
    def _is_draw(self) -> bool:
        # A mini-board that is won is filled with its winner's mark.
        return all(map(self._board_is_full, self.state.game_state["board"]))


def random_move(env: Any, rng: Random) -> str:
    game = env.state.game_state
    moves = [
        f"[{number} {3 * row + column}]"
        for number, board in enumerate(game["board"])
        if game["next_micro_board"] in (None, number)
        for (row, column), cell in squares(board)
        if cell == " "
    ]
    return rng.choice(moves)


RULES = Rules(
    random_move=random_move,
    move=r"\d\s*,?\s*\d",
    verified="a brute-force search for lines",
    env=UltimateTicTacToe,
    corrections=(
        "A full board with a drawn mini-board is a draw. The player to move would forfeit.",
    ),
    revision=2,
)
