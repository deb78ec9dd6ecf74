import re
from random import Random
from string import ascii_uppercase
from typing import Any

from textarena.envs.Hangman.env import HangmanEnv

from scrimmage_env.textarena.rules import Rules

GUESS = re.compile(r"\[([a-z]+)\]", re.IGNORECASE)


class Hangman(HangmanEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        while not self.state.game_state["target_word"].isalpha():
            super().reset(num_players)

    def step(self, action: str) -> tuple[bool, Any]:
        game = self.state.game_state
        guess = match[1].upper() if (match := GUESS.search(action)) else ""
        if len(guess) > 1 and guess != game["target_word"].upper():
            game["tries_left"] -= 1
        done, info = super().step(action)
        self._observe_current_state()
        return done, info


def random_move(env: Any, rng: Random) -> str:
    guessed = env.state.game_state["guessed_letters"]
    letters = [letter for letter in ascii_uppercase if letter not in guessed]
    word = rng.choice(env.word_list)
    words = [word] if len(word) > 1 and word.isalpha() else []
    return f"[{rng.choice(letters + words)}]"


RULES = Rules(
    random_move=random_move,
    move="[a-z]+",
    env=Hangman,
    corrections=(
        "A wrong word costs a try, where it cost nothing and the game could go on for ever.",
        "The tries that are left are shown after every guess.",
        "No secret has a hyphen, which can't be guessed.",
    ),
    revision=2,
)
