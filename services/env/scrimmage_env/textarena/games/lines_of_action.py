from collections.abc import Iterator
from random import Random
from typing import Any

from textarena.envs.LinesOfAction.env import LinesOfActionEnv

from scrimmage_env.textarena.games._boards import DIAGONALS, SIDEWAYS, STUCK, Endings, ray, squares
from scrimmage_env.textarena.rules import Rules


class LinesOfAction(Endings, LinesOfActionEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n"
            f"If a move connects both sides, its player wins. {STUCK} "
            "The game is drawn after 60 moves without a capture, or when a position occurs "
            "for the third time."
        )

    def _pos_hash(self) -> str:
        # Positions are counted by who has just moved, and at the start that stands for Player 1.
        position = str(super()._pos_hash())
        return position if self.state.game_state["rep_counter"] else f"{position[:-1]}1"

    def check_ending(self, mover: int) -> None:
        if self._connected("XO"[mover]):
            self.state.set_winner(1 - mover, f"The capture left Player {1 - mover} connected.")
        else:
            super().check_ending(mover)

    def can_move(self) -> bool:
        return any(legal_moves(self))


def legal_moves(env: Any) -> Iterator[str]:
    own, enemy = ("X", "O") if env.state.current_player_id else ("O", "X")
    board = dict(squares(env.state.game_state["board"]))
    for start in (square for square, piece in board.items() if piece == own):
        for direction in SIDEWAYS + DIAGONALS:
            distance = env._count_pieces_on_line(*start, *direction)
            path = ray(env.BOARD_N, start, direction)[:distance]
            pieces = [board[square] for square in path]
            if len(path) == distance and enemy not in pieces[:-1] and pieces[-1] != own:
                yield f"[{env.rc_to_coord(*start)}{env.rc_to_coord(*path[-1])}]"


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(list(legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\d[\s>]*[a-z]\d",
    verified="a brute-force search for connected groups",
    env=LinesOfAction,
    corrections=(
        "A player whose pieces are left connected by a capture wins. The game would go on.",
        "A player who has no legal move loses. They would be asked for one until they forfeited.",
        "The starting position counts towards a draw by repetition.",
        "The prompt says when the game is drawn.",
    ),
    revision=2,
)
