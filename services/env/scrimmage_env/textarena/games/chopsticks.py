import re
from random import Random
from typing import Any

from textarena.envs.Chopsticks.env import ChopsticksEnv

from scrimmage_env.textarena.rules import Rules

SPLIT = re.compile(r"\[\s*split\s+(\d+)\s+(\d+)\s*\]", re.IGNORECASE)
SPLIT_RULE = "A split must leave at most 4 fingers on a hand, and do more than swap your hands."


class Chopsticks(ChopsticksEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n{SPLIT_RULE}\n"
            "You win when both of your opponent's hands are 0. "
            f"The game is drawn after {self.max_turns} moves in all."
        )

    def step(self, action: str) -> tuple[bool, Any]:
        hands = self.state.game_state["hands"][self.state.current_player_id]
        if (split := SPLIT.search(action)) and not _may_split(hands, [*map(int, split.groups())]):
            self.state.set_invalid_move(SPLIT_RULE)
            done, info = self.state.step()
        else:
            done, info = super().step(action)
        return done, info


def _may_split(before: list[int], after: list[int]) -> bool:
    return max(after) < 5 and sorted(after) != sorted(before)


def random_move(env: Any, rng: Random) -> str:
    player, hands = env.state.current_player_id, env.state.game_state["hands"]
    own, other, total = hands[player], hands[1 - player], sum(hands[player])
    attacks = [f"[attack {a} {b}]" for a in (0, 1) for b in (0, 1) if own[a] and other[b]]
    splits = [
        f"[split {n} {total - n}]" for n in range(total + 1) if _may_split(own, [n, total - n])
    ]
    return rng.choice(attacks + splits)


RULES = Rules(
    random_move=random_move,
    move=r"(attack|split)\s+\d+\s+\d+",
    env=Chopsticks,
    corrections=(
        "A split can't put five or more fingers on a hand, or pass the turn by swapping hands.",
        "The prompt gives the goal and the turn limit.",
    ),
    revision=2,
)
