import re
from itertools import permutations
from random import Random
from typing import Any

from textarena.envs.TowerOfHanoi.env import TowerOfHanoiEnv

from scrimmage_env.textarena.games._limit import STATED_LIMIT, MoveLimit
from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules

MOVE = re.compile(r"\[([ABC])\s*,?\s*([ABC])\]", re.IGNORECASE)


class TowerOfHanoi(MoveLimit, TowerOfHanoiEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        reword(self.state, "submit one move.", "submit one move, or several to be played in order.")

    def step(self, action: str) -> tuple[bool, Any]:
        for source, target in MOVE.findall(action.upper()) or [("", "")]:
            if source == target:
                self.state.set_invalid_move("Name two different towers, such as [A C].", reward=0)
                return self.state.step()
            done, info = super().step(f"[{source} {target}]")
            if done or self.state.error_count:
                break
        return done, info


def random_move(env: Any, rng: Random) -> str:
    towers = env.state.game_state["towers"]
    top = {name: min(disks, default=env.num_disks + 1) for name, disks in towers.items()}
    return rng.choice([f"[{a} {b}]" for a, b in permutations(top, 2) if top[a] < top[b]])


RULES = Rules(
    random_move,
    env=TowerOfHanoi,
    revision=2,
    corrections=(
        "Each move in a message counts towards the limit, and the first illegal one stops the "
        "rest. The prompt says that a message may hold several.",
        "Moving a disk to the tower that it is on is invalid.",
        STATED_LIMIT,
    ),
    verified="the recursive solution",
    several_moves=True,
)
