from collections.abc import Sequence
from functools import cache, lru_cache
from random import Random
from typing import Any

from nltk import pos_tag
from nltk.corpus import words
from textarena.envs.Wordle.env import WordleEnv

from scrimmage_env.games.wordle import SIGNALS, fits, guess_signals, marks_for
from scrimmage_env.textarena.rules import Rules

MOST_WEIGHED = 200
"""The solver compares each pair of words, so it looks at no more than these."""


@cache
def nouns(length: int, hardcore: bool) -> list[str]:
    listed = words.words("en" if hardcore else "en-basic")
    guessable = (word for word in listed if len(word) == length and word.islower())
    return [word for word in guessable if pos_tag([word])[0][1] == "NN"]


class Wordle(WordleEnv):
    def _load_word_list(self, hardcore: bool = False) -> None:
        self.word_list = nouns(self.word_length, hardcore)

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        state, game = self.state, self.state.game_state
        if len(game["guess_history"]) == self.num_guesses and state.rewards[0] < 1:
            state.game_info[0]["reason"] = (
                f"You are out of guesses. The last one scores {state.rewards[0]:.0%}. "
                f"The secret word was {game['secret_word']}."
            )
        return done, info


def random_move(env: Any, rng: Random) -> str:
    guessed = dict(env.state.game_state["guess_history"])
    while (word := rng.choice(env.word_list)) in guessed:
        pass
    return f"[{word}]"


@lru_cache(maxsize=1024)
def _most_telling(candidates: Sequence[str]) -> str:
    return max(candidates, key=lambda word: len({(*marks_for(word, it),) for it in candidates}))


def solver(env: Any, rng: Random) -> str:
    """Of the game's secrets that fit the feedback, the one that tells most of them apart."""
    history = env.state.game_state["guess_history"]
    candidates = tuple(word for word in env.word_list if fits(word, history))
    return f"[{_most_telling(candidates[:: 1 + len(candidates) // MOST_WEIGHED])}]"


def signals(state: dict[str, Any], move: str, refused: bool) -> dict[str, float]:
    if refused:
        return {"repeated": move[1:-1].lower() in dict(state["guess_history"])}
    return guess_signals(state["guess_history"])


RULES = Rules(
    random_move=random_move,
    scripts={"solver": solver},
    move="[a-z]+",
    env=Wordle,
    corrections=(
        "A note such as `[G X X Y X]` after a guess doesn't hide the guess.",
        "A loss reports the last guess's score, where it called that the best guess's greens.",
        "No secret is capitalised, which couldn't be guessed.",
    ),
    revision=2,
    signals=SIGNALS,
    measure=signals,
)
