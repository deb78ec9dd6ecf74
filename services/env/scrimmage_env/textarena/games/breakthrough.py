from collections.abc import Iterator
from random import Random
from typing import Any

from textarena.envs.Breakthrough.env import BreakthroughEnv

from scrimmage_env.textarena.games._boards import STUCK, Endings, squares
from scrimmage_env.textarena.rules import Rules


class Breakthrough(Endings, BreakthroughEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt} {STUCK}\nEach side starts with its two nearest rows full."

    def can_move(self) -> bool:
        return any(legal_moves(self))


def legal_moves(env: Any) -> Iterator[str]:
    player, files = env.state.current_player_id, env._col_to_file
    for (row, column), piece in squares(env.state.game_state["board"]):
        if piece == "WB"[player]:
            ahead = row + (1, -1)[player]
            for to in (column - 1, column, column + 1):
                if to in files and env._is_valid_move(player, row, column, ahead, to):
                    yield f"[{files[column]}{row + 1}{files[to]}{ahead + 1}]"


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(list(legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\d+[a-z]\d+",
    env=Breakthrough,
    corrections=(
        "A player who has no legal move loses. They would be asked for one until they forfeited.",
        "The prompt gives the starting position, which the blind game never shows.",
    ),
    revision=2,
)
