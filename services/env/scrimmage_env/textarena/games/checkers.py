from collections.abc import Iterator
from random import Random
from typing import Any

from textarena.envs.Checkers.env import CheckersEnv

from scrimmage_env.textarena.games._boards import DIAGONALS, STUCK, Endings, ray, squares
from scrimmage_env.textarena.rules import Rules


class Checkers(Endings, CheckersEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}"
            "  • A move captures at most one piece, and capturing is optional.\n"
            f"  • {STUCK}\n"
            f"  • The game is drawn after {self.max_turns} moves, counting both players'.\n"
        )

    def _check_gameover(self) -> None:
        """Left to `Endings`: a player without pieces has no move either."""

    def can_move(self) -> bool:
        return any(legal_moves(self))


def legal_moves(env: Any) -> Iterator[str]:
    player = env.state.current_player_id
    for start, piece in squares(env.state.game_state["board"]):
        if piece.lower() == "rb"[player]:
            for end in (end for direction in DIAGONALS for end in ray(8, start, direction)[:2]):
                if env._is_valid_move(player, *start, *end):
                    yield f"[{start[0]} {start[1]} {end[0]} {end[1]}]"


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(list(legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"\d(\s+\d){3}",
    env=Checkers,
    corrections=(
        "A blocked player loses on their own turn. The game would crash or ask them for a move.",
        "The prompt says how the game ends, and that captures are single and optional.",
    ),
    revision=2,
)
