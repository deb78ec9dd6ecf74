import re
from random import Random
from typing import Any

from textarena.envs.Battleship.env import BattleshipEnv

from scrimmage_env.textarena.games._boards import squares
from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules

SHOT = re.compile(r"\[([A-Z]\d+)\]", re.IGNORECASE)


class Battleship(BattleshipEnv):
    def step(self, action: str) -> tuple[bool, Any]:
        result = super().step(action)
        if shot := SHOT.search(action):
            for phrase in ("at {}!", "coordinate {} "):
                reword(self.state, phrase.format(shot[1][:2]), phrase.format(shot[1]))
        return result


def random_move(env: Any, rng: Random) -> str:
    shots = env.state.game_state["tracking_board"][env.state.current_player_id]
    row, column = rng.choice([square for square, mark in squares(shots) if mark == "~"])
    return f"[{chr(ord('A') + row)}{column}]"


RULES = Rules(
    random_move,
    env=Battleship,
    revision=2,
    corrections=("A shot at A12 is reported as A12, where it was reported as A1.",),
    move=r"[a-z]\d+",
)
