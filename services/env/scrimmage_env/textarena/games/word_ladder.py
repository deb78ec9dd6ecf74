from random import Random
from string import ascii_lowercase
from typing import Any

from textarena.envs.WordLadder.env import WordLadderEnv

from scrimmage_env.textarena.games._limit import ONLY_PROGRESS, STATED_LIMIT, MoveLimit, progress
from scrimmage_env.textarena.rules import Rules


class WordLadder(MoveLimit, WordLadderEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self._at_start = self._get_percentage_completion()

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if done:  # only now, since the last message gives the plain share of letters
            self.state.rewards[0] = progress(self._at_start, self.state.rewards[0])
        return done, info


def random_move(env: Any, rng: Random) -> str:
    word = env.current_word
    near = (word[:at] + new + word[at + 1 :] for at in range(len(word)) for new in ascii_lowercase)
    steps = [step for step in near if step != word and step in env.universal_word_list]
    return f"[{rng.choice(steps)}]"


RULES = Rules(
    random_move,
    env=WordLadder,
    revision=2,
    corrections=(ONLY_PROGRESS, STATED_LIMIT),
    verified="a breadth-first solver",
    move=r"[a-z]+",
)
