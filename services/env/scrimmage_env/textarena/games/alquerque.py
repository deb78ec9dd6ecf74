from random import Random
from typing import Any

from textarena.envs.Alquerque.env import AlquerqueEnv, rc_to_coord

from scrimmage_env.textarena.games._boards import STUCK, ray, squares
from scrimmage_env.textarena.rules import Rules


class Alquerque(AlquerqueEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._prompt(player_id, game_state)
        return f"{prompt}\n{STUCK} At the move limit, the higher score wins."

    def _has_legal_move(self, pid: int) -> bool:
        # The player who has just moved may be free again after the reply.
        return bool(pid == self.state.current_player_id or super()._has_legal_move(pid))


def random_move(env: Any, rng: Random) -> str:
    player = env.state.current_player_id
    board = dict(squares(env.state.game_state["board"]))
    moves = []
    for start in (square for square, piece in board.items() if piece == "RB"[player]):
        for direction in env.neighbours:
            line = ray(env.BOARD_N, start, direction)
            ahead = [board[square] for square in line]
            if ahead[:1] == [""] and direction in env.forward_dirs[player]:
                moves.append((start, line[0]))
            elif ahead[:2] == ["BR"[player], ""]:
                moves.append((start, line[1]))
    start, end = rng.choice(moves)
    return f"[{rc_to_coord(*start)} {rc_to_coord(*end)}]"


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]?\d+\s+[a-z]?\d+",
    env=Alquerque,
    corrections=(
        "A blocked player loses only on their own turn. When both were blocked, Red always lost.",
        "The prompt says who wins.",
    ),
    revision=2,
)
