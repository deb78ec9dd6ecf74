from typing import Any

from textarena.envs.Surround.env import SurroundEnv

from scrimmage_env.textarena.games._steering import (
    CORRECTIONS,
    DIRECTION,
    PLAYERS,
    SMALL_BOARD,
    Steering,
    random_move,
)
from scrimmage_env.textarena.rules import Rules


class Surround(Steering, SurroundEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        mark = f"\nThe board shows you as {player_id:X}." if player_id > 9 else ""
        return f"{super()._prompt(player_id, game_state)}{mark}"


RULES = Rules(
    random_move=random_move,
    move=DIRECTION,
    env=Surround,
    players=PLAYERS,
    players_by_id={"Surround-v0": SMALL_BOARD},
    revision=2,
    corrections=(*CORRECTIONS, "Players from 10 up are told which letter they are on the board."),
)
