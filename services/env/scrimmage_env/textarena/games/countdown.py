from itertools import permutations
from random import Random
from typing import Any

from textarena.envs.Countdown.env import CountdownEnv

from scrimmage_env.textarena.rules import Rules

TARGETS = range(200, 1000)
NEAR = 50


class Countdown(CountdownEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        rng = Random(seed)
        self.numbers: list[int] = []
        while not self.numbers or self.numbers[0] not in TARGETS:
            self.numbers, self.expressions = self.orig_numbers[:], [""] * len(self.orig_numbers)
            while len(self.numbers) > 1:
                move = rng.choice(_legal_moves(self))
                self._update_state(*move, self._execute_operation(*move))
        self.target = self.numbers[0]
        super().reset(num_players, seed)

    def _calculate_progress(self) -> float:
        return max(0.0, float(1 - abs(self.best_value - self.target) / NEAR))


def _legal_moves(env: Any) -> list[tuple[int, int, str]]:
    moves = [(i, j, sign) for i, j in permutations(range(len(env.numbers)), 2) for sign in "+-*/"]
    return [move for move in moves if env._execute_operation(*move) is not None]


def random_move(env: Any, rng: Random) -> str:
    return "[{} {} {}]".format(*rng.choice(_legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"\d+\s+\d+\s*[-+*/]",
    env=Countdown,
    corrections=(
        "The seed picks a target that can be reached, where one answer won every game.",
        f"Partial credit starts {NEAR} from the target, where any moves at all earned over half.",
        "An invalid move is explained in words, where the reason was a number.",
    ),
    revision=2,
    verified="an exhaustive search",
)
