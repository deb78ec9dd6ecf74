import random
from random import Random
from typing import Any

from textarena.envs.RushHour.env import RushHourEnv

from scrimmage_env.textarena.games._limit import ONLY_PROGRESS, MoveLimit, progress
from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules


class RushHour(MoveLimit, RushHourEnv):
    max_turns = 100

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        while not self._is_solvable(self.initial_layout):
            super().reset(num_players, random.getrandbits(64))
        self._at_start = super()._get_percentage_completion()
        directions = "+ = one cell right or down, - = one cell left or up"
        reword(self.state, "+ = forward, - = backward", directions)

    def _get_percentage_completion(self) -> float:
        return progress(self._at_start, super()._get_percentage_completion())


def random_move(env: Any, rng: Random) -> str:
    cars = env.state.game_state["vehicles"]
    return rng.choice(
        [
            f"[{name}{sign}]"
            for name, car in cars.items()
            for sign in "+-"
            if env._can_move(cars, car, sign == "+")
        ]
    )


RULES = Rules(
    random_move,
    env=RushHour,
    revision=2,
    corrections=(
        "The game ends after 100 moves, where it had no end.",
        "Every puzzle can be solved.",
        "The prompt says which way + and - move a car.",
        ONLY_PROGRESS,
    ),
    verified="a breadth-first solver",
    slow_start=True,
    move=r"[a-z][+-]",
)
