"""What the word games share."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from random import Random
from typing import Any

from nltk import pos_tag
from textarena.envs.utils import word_lists

SHORTEST = 3
"""Below this, the dictionary is mostly bare letters and abbreviations."""


def dictionary() -> Any:
    # These are the games' own arguments, so the copy that is already loaded answers.
    return word_lists.EnglishDictionary(keep_proper_nouns=False, include_nltk=True)


@cache
def _lines() -> str:
    return "\n".join(sorted(dictionary().get_all_words()))


@lru_cache(maxsize=1024)
def words_matching(pattern: str) -> tuple[str, ...]:
    """In alphabetical order."""
    return tuple(re.findall(f"^{pattern}$", _lines(), re.MULTILINE))


def words_from(letters: Sequence[str]) -> tuple[str, ...]:
    """A letter may be used any number of times."""
    return words_matching(f"[{''.join(sorted(letters))}]{{{SHORTEST},}}") if letters else ()


def draw_nouns(words: Sequence[str], count: int, rng: Random) -> list[str]:
    """Different ones, in lower case. Tagging a whole dictionary first would take 15 s."""
    nouns: list[str] = []
    while len(nouns) < count:
        word = rng.choice(words)
        if word.islower() and word not in nouns and pos_tag([word])[0][1] == "NN":
            nouns.append(word)
    return nouns
