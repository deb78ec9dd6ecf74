from random import Random
from typing import Any

from textarena.envs.Mastermind.env import MastermindEnv

from scrimmage_env.textarena.rules import Rules


class Mastermind(MastermindEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._generate_player_prompt(player_id, game_state)
        return prompt.replace("2 1 4 5", " ".join("214536"[: self.code_length]))


def random_move(env: Any, rng: Random) -> str:
    draw = rng.choices if env.duplicate_numbers else rng.sample
    guess = draw(range(1, env.num_numbers + 1), k=env.code_length)
    if any(entry["guess"] == guess for entry in env.state.game_state["history"]):
        return random_move(env, rng)
    return f"[{' '.join(map(str, guess))}]"


RULES = Rules(
    random_move=random_move,
    move=r"\d+(\s+\d+)+",
    env=Mastermind,
    corrections=("The prompt's example is as long as the code.",),
    revision=2,
    verified="a solver that keeps the codes which fit the pegs",
)
