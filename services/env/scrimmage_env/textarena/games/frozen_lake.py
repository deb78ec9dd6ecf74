from random import Random
from typing import Any

from textarena.envs.FrozenLake.env import FrozenLakeEnv

from scrimmage_env.textarena.rules import Rules


class FrozenLake(FrozenLakeEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        route = f"({_corner(*self.player_pos)}) to the goal ({_corner(*self.goal_pos)})"
        prompt = super()._prompt(player_id, game_state)
        prompt = prompt.replace("(top-left) to the goal (bottom-right)", route)
        return f"{prompt}You have {self.state.max_turns} moves. A move off the grid is invalid."

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if done and self.state.rewards[0] != 1:
            # Credit only for staying on the ice would pay for walking to and fro until the limit.
            ending, _, _ = self.state.game_info[0]["reason"].partition(" You completed")
            self.state.set_outcome(0.0, ending)
        return done, info


def _corner(row: int, column: int) -> str:
    return f"{'bottom' if row else 'top'}-{'right' if column else 'left'}"


def random_move(env: Any, rng: Random) -> str:
    row, column = env.state.game_state["player_pos"]
    legal = [
        f"[{name}]"
        for name, (down, right) in env.actions.items()
        if 0 <= row + down < env.size and 0 <= column + right < env.size
    ]
    return rng.choice(legal)


RULES = Rules(
    random_move=random_move,
    move="up|down|left|right|[wasd]",
    env=FrozenLake,
    corrections=(
        "Only reaching the goal scores, where falling into a hole beside it scored over 0.8.",
        "The prompt names the real corners of the start and the goal.",
        "The prompt gives the number of moves, and says that a move off the grid is invalid.",
    ),
    revision=2,
    verified="a search of the board as it is shown",
)
