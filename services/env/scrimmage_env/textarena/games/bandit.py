from random import Random
from typing import Any

from textarena.envs.Bandit.env import BanditEnv

from scrimmage_env.textarena.rules import Rules


class Bandit(BanditEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt}\nName a button in square brackets, such as [{self.buttons[0]}]."

    def step(self, action: str) -> tuple[bool, Any]:
        state, turn = self.state, self.state.turn
        done, info = super().step(action.lower())
        if state.turn == turn == self.num_turns - 1:
            state.observations[0].pop()  # the call for an answer, though a press is left
        elif done and not state.game_info[0]["invalid_move"]:
            means = state.game_state["ground_truth"]
            won = state.rewards[0] == 0  # the game pays the regret
            verdict = "Correct" if won else "Wrong"
            state.set_outcome(float(won), f"{verdict}: {max(means, key=means.get)} was best.")
        return done, info


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(env.buttons)}]"


RULES = Rules(
    random_move=random_move,
    move="[a-z]+",
    env=Bandit,
    corrections=(
        "The best button wins and any other scores 0, where the worst was paid most.",
        "An invalid move doesn't call for the answer while a press is left.",
        "The prompt says how to name a button, and [Red] is accepted as well as [red].",
    ),
    revision=2,
)
