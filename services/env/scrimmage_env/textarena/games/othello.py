import re
from random import Random
from typing import Any

from textarena.envs.Othello.env import OthelloEnv

from scrimmage_env.textarena.rules import Rules

MOVE = re.compile(r"\[\s*(\d+)\s*,?\s*(\d+)\s*\]")


class Othello(OthelloEnv):
    def step(self, action: str) -> tuple[bool, Any]:
        move = MOVE.search(action)
        if not self.show_valid and move and [*map(int, move.groups())] not in legal_moves(self):
            self.state.set_invalid_move("Illegal move.")
            done, info = self.state.step()
        else:
            done, info = super().step(action)
        if not done and not legal_moves(self):
            done, info = super().step("")  # TextArena takes any message for a pass
        return done, info

    def _render_board(self) -> str:
        width = len(str(self.N - 1))
        lines = [" ".join(f"{label:>{width}}" for label in ["", *range(self.N)])]
        for number, row in enumerate(self.board):
            lines.append("".join(f"{cell or '.':>{width}}|" for cell in [str(number), *row]))
        return "\n".join(lines)


def legal_moves(env: Any) -> list[list[int]]:
    return list(env.state.game_state["valid_moves"])


def random_move(env: Any, rng: Random) -> str:
    return str(rng.choice(legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"\d+[\s,]+\d+|\d\d",
    verified="scores recorded from OpenSpiel",
    env=Othello,
    corrections=(
        "A player who has no legal move passes without being asked for one.",
        "In the hard game, an illegal move doesn't reveal the list of legal ones.",
        "On the huge board, the rows and columns line up with their numbers.",
    ),
    revision=2,
)
