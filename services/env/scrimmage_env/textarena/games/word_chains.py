from random import Random
from typing import Any

from nltk.corpus import words
from textarena.envs.WordChains.env import WordChainsEnv

from scrimmage_env.textarena.games._boards import STUCK, Endings
from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.games._words import dictionary, words_matching
from scrimmage_env.textarena.rules import Rules

LONGEST_START = 5


def _next_words(word: str) -> tuple[str, ...]:
    return words_matching(f"{word[-1]}[a-z]{{{len(word)}}}")


class WordChains(Endings, WordChainsEnv):
    def __init__(self) -> None:
        self.dictionary = dictionary()
        starts = {word.lower() for word in words.words() if len(word) <= LONGEST_START}
        self.word_list = sorted(starts)

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        reword(self.state, "Must be longer", "Must be exactly one letter longer")

    def can_move(self) -> bool:
        return bool(_next_words(self.state.game_state["current_word"]))


def random_move(env: Any, rng: Random) -> str:
    return f"[{rng.choice(_next_words(env.state.game_state['current_word']))}]"


RULES = Rules(
    random_move,
    env=WordChains,
    revision=2,
    corrections=(
        "A seed gives the same first word in every process.",
        "The prompt says that a word must be exactly one letter longer than the last.",
        STUCK,
    ),
    move=r"[a-z]+",
)
