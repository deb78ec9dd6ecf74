from random import Random
from typing import Any

from textarena.envs.ConnectFour.env import ConnectFourEnv

from scrimmage_env.textarena.rules import Rules


class ConnectFour(ConnectFourEnv):
    def _render_board(self) -> str:
        width = len(str(self.num_cols - 1))
        rows = [range(self.num_cols), *self.state.game_state["board"]]
        header, *lines = (" ".join(f"{cell:>{width}}" for cell in row) for row in rows)
        return "\n".join([header, "-" * len(header), *lines])


def random_move(env: Any, rng: Random) -> str:
    top = env.state.game_state["board"][0]
    return f"[col {rng.choice([column for column, cell in enumerate(top) if cell == '.'])}]"


RULES = Rules(
    random_move=random_move,
    move=r"(col\s*)?\d+",
    verified="a brute-force search for lines",
    env=ConnectFour,
    corrections=("On the large board, the columns line up with their numbers.",),
    revision=2,
)
