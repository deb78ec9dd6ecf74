import re
from random import Random
from typing import Any

from textarena.envs.Chess.env import ChessEnv

from scrimmage_env.textarena.games._boards import Endings
from scrimmage_env.textarena.rules import Rules

GOES_NOWHERE = re.compile(r"\[([a-h][1-8])\1[qrbn]?\]", re.IGNORECASE)


class Chess(Endings, ChessEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._prompt(player_id, game_state)
        return f"{prompt}\nThe game is drawn after {self.max_turns} moves, counting both players'."

    def _execute_player_move(self, action: str) -> None:
        if GOES_NOWHERE.search(action):
            self.state.set_invalid_move("Illegal move.")
        else:
            super()._execute_player_move(action)


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(list(env.state.game_state['board'].legal_moves)).uci()}]"


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\d[a-z]\d[a-z]?",
    env=Chess,
    corrections=(
        "The game is drawn at its turn limit, which the prompt gives. The limit had no effect.",
        "A move from a square to itself is invalid. It would crash the game.",
    ),
    revision=2,
)
