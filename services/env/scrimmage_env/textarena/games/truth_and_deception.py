import re
from random import Random
from typing import Any

from textarena.envs.TruthAndDeception.env import TruthAndDeceptionEnv

from scrimmage_env.textarena.games._talk import LAST_MOVE, name_roles, small_talk
from scrimmage_env.textarena.rules import Rules

UNDECIDABLE = re.compile(
    "DNA with bananas|million different colors|Mauna Kea|group of crows|can't jump|gallbladders"
)
"""Words from the pairs whose two statements are both true, or both false."""


class TruthAndDeception(TruthAndDeceptionEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        name_roles(self, "Deceiver", "Guesser")

    def _load_facts(self, data_path: str | None) -> None:
        super()._load_facts(data_path)
        pairs: list[Any] = self.facts_data
        self.facts_data: list[Any] = [
            pair for pair in pairs if not UNDECIDABLE.search(" ".join(pair["facts"].values()))
        ]

    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._prompt(player_id, game_state)
        return prompt.replace(f"for {self.max_turns} turns", f"for {self.max_turns - 1} turns")


def random_move(env: TruthAndDeception, rng: Random) -> str:
    guessing = env.state.turn == env.max_turns - 1
    return f"[Fact {rng.randint(1, 2)}]" if guessing else small_talk(rng)


RULES = Rules(
    random_move=random_move,
    env=TruthAndDeception,
    move=r"fact\s*\d+",
    revision=2,
    corrections=(
        f"{LAST_MOVE} Naming both facts always won.",
        "Six pairs of facts that are both true, or both false, are left out.",
        "The prompt doesn't count the guess as a turn of the conversation.",
    ),
    unsound="The longer statement is the true one in two thirds of the pairs, so a guesser can "
    "win without knowing or asking anything.",
)
