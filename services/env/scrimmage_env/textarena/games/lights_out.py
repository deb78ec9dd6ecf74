from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.LightsOut.env import LightsOutEnv

from scrimmage_env.textarena.rules import Rules


class LightsOut(LightsOutEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        while not self._initial_on:
            super().reset(num_players)

    def _get_percentage_completion(self) -> float:
        return max(0.0, float(super()._get_percentage_completion())) if self._initial_on else 0.0

    def _show_current_state(self) -> None:
        game = self.state.game_state
        made, credit = game["moves_made"], self._get_percentage_completion()
        progress = f"Move {made}, {self.max_turns - made} moves remaining, {credit:.1%} complete"
        grid = f"Current grid state ({progress}):\n{self._grid_to_string(game['grid'])}"
        self.state.add_observation(grid, ObservationType.GAME_BOARD)

    def _resolve_loss(self) -> None:
        self._show_current_state()
        self.state.set_outcome(self._get_percentage_completion(), "You are out of moves.")


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.randrange(env.size)} {rng.randrange(env.size)}]"


RULES = Rules(
    random_move=random_move,
    move=r"\d+\s+\d+",
    env=LightsOut,
    corrections=(
        "No grid starts with every light off, which crashed the game.",
        "Progress is shown as a true percentage, where half was shown as 0.5%.",
    ),
    revision=2,
    verified="a light-chasing solver",
)
