from random import Random
from typing import Any

from textarena.envs.PegJump.env import PegJumpEnv

from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules

HOLES = {(row, at): row * (row + 1) // 2 + at + 1 for row in range(5) for at in range(row + 1)}
JUMPS = [
    (hole, HOLES[row + down, at + right], HOLES[row + 2 * down, at + 2 * right])
    for (row, at), hole in HOLES.items()
    for down, right in ((0, 1), (1, 0), (1, 1))
    if (row + 2 * down, at + 2 * right) in HOLES
]


class PegJump(PegJumpEnv):
    _BASE_TRIPLES = JUMPS

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        reword(self.state, "'[4 1]'.", "'[12 5]' jumps the peg in hole 12 into hole 5.")

    def step(self, action: str) -> tuple[bool, Any]:
        if self.ACTION_RE.fullmatch(action.strip()):
            return super().step(action)
        self.state.set_invalid_move("Name two holes, such as [12 5].", reward=0)
        return self.state.step()

    def _get_percentage_completion(self) -> float:
        return 1 / int(sum(self.state.game_state["board"]))


def random_move(env: Any, rng: Random) -> str:
    pegs = env.state.game_state["board"]
    return rng.choice(
        [
            f"[{start} {end}]"
            for start, over, end in env.ALLOWED_MOVES
            if pegs[start] and pegs[over] and not pegs[end]
        ]
    )


RULES = Rules(
    random_move,
    env=PegJump,
    revision=2,
    corrections=(
        "Jumps along the bottom row are allowed, and jumps round a corner are not.",
        "The prompt's example is a legal first move, and errors give a format that works.",
        "The score is 1 divided by the number of pegs left. Random jumps would score about 0.75.",
    ),
    verified="a search of the whole game",
    move=r"\d+\s+\d+",
)
