import re
from random import Random
from typing import Any

from textarena.envs.Set.env import SetEnv, _has_set

from scrimmage_env.textarena.rules import Rules


class Set(SetEnv):
    def step(self, action: str) -> tuple[bool, Any]:
        cards = self._parse_action(action)
        if cards and len(set(cards)) < 3:
            self.state.set_invalid_move("Name three different cards.", reward=0)
            return self.state.step()
        done, info = super().step(action)
        if done:
            self.state.rewards[0] /= self.state.max_turns
        return done, info

    def _parse_action(self, action: str) -> tuple[int, ...] | None:
        named = re.search(r"\[\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\]", action)
        return tuple(map(int, named.groups())) if named else None

    def _observe_state(self) -> None:
        board, deck = self.state.game_state["board"], self.state.game_state["deck"]
        while deck and not _has_set(board):
            board += [deck.pop() for _ in range(3)]
        super()._observe_state()


def random_move(env: Any, rng: Random) -> str:
    return str(rng.sample(range(1, len(env.state.game_state["board"]) + 1), 3))


RULES = Rules(
    random_move,
    env=Set,
    revision=2,
    corrections=(
        "One card named three times isn't a Set. It won every game.",
        "A board without a Set gets more cards before the player sees it, not after their move.",
        "The score is the share of the 20 turns that found a Set.",
        "A character such as ² doesn't crash the game.",
    ),
    verified="a solver that reads the board's text",
    move=r"\d+\s*,\s*\d+\s*,\s*\d+",
)
