import re
from random import Random
from typing import Any

from textarena.envs.SpellingBee.env import SpellingBeeEnv

from scrimmage_env.textarena.games._boards import STUCK, Endings
from scrimmage_env.textarena.games._wording import add_rule
from scrimmage_env.textarena.games._words import SHORTEST, words_from
from scrimmage_env.textarena.rules import Rules

LENGTH_RULE = f"A word needs at least {SHORTEST} letters."


def _words_left(env: Any) -> list[str]:
    played = env.state.game_state["word_history"]
    least = len(played[-1]) if played else SHORTEST
    words = words_from(env.state.game_state["allowed_letters"])
    return [word for word in words if len(word) >= least and word not in played]


class SpellingBee(Endings, SpellingBeeEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        add_rule(self.state, f"{LENGTH_RULE} It may use a letter more than once. {STUCK}")

    def step(self, action: str) -> tuple[bool, Any]:
        named = re.search(r"\[(\w+)\]", action)
        if named and len(named[1]) < SHORTEST:
            self.state.set_invalid_move(LENGTH_RULE)
            return self.state.step()
        return super().step(action)

    def can_move(self) -> bool:
        return bool(_words_left(self))

    def _generate_allowed_letters(self) -> list[str]:
        while True:
            letters = sorted(map(str, super()._generate_allowed_letters()))
            if len(words_from(letters)) > 1:
                return letters


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(_words_left(env))}]"


RULES = Rules(
    random_move,
    env=SpellingBee,
    revision=2,
    corrections=(
        f"{LENGTH_RULE} Every bare letter counted as a word.",
        "The letters always spell at least two words.",
        STUCK,
    ),
    move=r"[a-z]+",
)
