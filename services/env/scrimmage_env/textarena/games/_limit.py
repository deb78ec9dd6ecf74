"""Where an unsolved puzzle ends, and what it scores there."""

from typing import Any

from textarena import Env

from scrimmage_env.textarena.games._wording import add_rule

STATED_LIMIT = "The prompt states the turn limit."
ONLY_PROGRESS = "What was already right at the start earns no partial credit."


class MoveLimit(Env):
    """A first base class. It tells the player of `max_turns`, and ends the game on that move."""

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        add_rule(self.state, f"You have {self.max_turns} moves.")

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if not done and self.state.turn == self.max_turns:
            credit = self._get_percentage_completion()
            self.state.set_outcome(credit, "The turn limit has been reached.")
        return self.state.done, info


def progress(start: float, now: float) -> float:
    """The share of the way from `start` to 1."""
    return max(0.0, now - start) / (1 - start) if start < 1 else 0.0
