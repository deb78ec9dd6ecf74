"""Wordle on TextArena's rules, with terse replies and secrets to hold out."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from random import Random
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from scrimmage.schema.env import Split
from scrimmage_env.game import Game, GameOptions, Reply, move_tool
from scrimmage_env.games.dictionary import words_of_length
from scrimmage_env.moves import last_match
from scrimmage_env.textarena_import import textarena_module, was_refused

GUESS = re.compile(r"\[\s*([A-Za-z]+)\s*\]")
SPELLED_GUESS = re.compile(r"\[\s*([A-Za-z][A-Za-z\s]*)\]")
SIGNALS = ("greens", "yellows", "repeated", "contradicts")

History = Sequence[tuple[str, list[str]]]
"""Each accepted guess with its marks, as TextArena keeps them."""


class WordleOptions(GameOptions):
    word_length: int = Field(5, ge=3, le=8)
    """Letters in the secret."""
    guesses: int = Field(6, ge=1, le=30)
    """Valid guesses allowed."""
    secret: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    """Play this word whatever the seed."""
    spelled: bool = False
    """Set the letters apart, so that a small model sees them, and sum up what is known."""

    @field_validator("secret")
    @classmethod
    def _can_be_guessed(cls, secret: str | None, info: ValidationInfo) -> str | None:
        length = info.data.get("word_length")
        if secret is None or length is None:
            return secret
        if len(secret) != length:
            raise ValueError(f"It must have {length} letters. For another length, set word_length.")
        if secret not in words_of_length(length).guessable:
            raise ValueError(f"'{secret}' isn't in the dictionary, so it could never be guessed.")
        return secret


def marks_for(guess: str, secret: str) -> list[str]:
    unmatched = [wanted for given, wanted in zip(guess, secret, strict=True) if given != wanted]
    marks = []
    for given, wanted in zip(guess, secret, strict=True):
        if given == wanted:
            marks.append("G")
        elif given in unmatched:
            unmatched.remove(given)
            marks.append("Y")
        else:
            marks.append("X")
    return marks


def fits(word: str, history: History) -> bool:
    """Whether this word could be the secret, given the feedback so far."""
    return all(marks_for(guess, word) == marks for guess, marks in history)


@lru_cache(maxsize=1024)
def _candidates(length: int, feedback: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    if not feedback:
        return words_of_length(length).ordered
    guess, marks = feedback[-1][0], list(feedback[-1][1])
    earlier = _candidates(length, feedback[:-1])
    return tuple(word for word in earlier if marks_for(guess, word) == marks)


@cache
def probes(length: int) -> tuple[str, ...]:
    """Enough words to try most of the alphabet, the commonest letters and places first."""
    words = words_of_length(length)
    untried: Counter[object] = Counter()
    for secret in words.secrets["train"]:
        untried.update([*set(secret), *set(secret), *enumerate(secret)])  # a letter counts double
    # A probe is said in every game, so it mustn't be a held-out secret.
    allowed = sorted({*words.ordered} - {*words.secrets["eval"], *words.secrets["test"]})
    chosen = []
    for _ in range(len(ascii_lowercase) // length):
        word = max(allowed, key=lambda word: sum(untried[it] for it in {*word, *enumerate(word)}))
        chosen.append(word)
        for tried in (*word, *enumerate(word)):
            del untried[tried]
    return tuple(chosen)


def guess_signals(history: History) -> dict[str, float]:
    """Of the last guess in the history."""
    word, marks = history[-1]
    return {
        "greens": marks.count("G"),
        "yellows": marks.count("Y"),
        "contradicts": not fits(word, history[:-1]),
    }


def known_letters(history: History) -> str:
    """` c _ _ + t`: the letters whose places are known, then the others that were found."""
    placed, found = ["_"] * len(history[0][0]), []
    for word, marks in history:
        for place, (letter, mark) in enumerate(zip(word, marks, strict=True)):
            placed[place] = letter if mark == "G" else placed[place]
            found += [letter] if mark == "Y" else []
    loose = [letter for letter in dict.fromkeys(found) if letter not in placed]
    return " ".join(["", *placed, *(["+", *loose] if loose else [])])


@cache
def _rules() -> Any:
    class Rules(textarena_module("textarena.envs.Wordle.env").WordleEnv):  # type: ignore[misc]
        """TextArena's Wordle, with our dictionary in place of NLTK's and no board to draw."""

        def __init__(self, secret: str, guesses: int) -> None:
            self.word_length, self.num_guesses, self.word_list = len(secret), guesses, [secret]
            self._check_word = words_of_length(len(secret)).guessable.__contains__

        def _draw_nothing(self, *_: object, **__: object) -> str:
            return ""

        _render_board = _render_player_view = _generate_player_prompt = _draw_nothing

    return Rules


class Wordle(Game):
    description = "Find a secret word from letter-by-letter feedback."
    Options = WordleOptions
    signals = SIGNALS
    scripts = ("consistent", "random", "probing")
    tool = move_tool("guess", "A word in square brackets.")

    @classmethod
    def held_out(cls, options: WordleOptions) -> bool:
        return options.secret is None

    def start(self, options: WordleOptions, split: Split, seed: int) -> Reply:
        self._length, self._spelled = options.word_length, options.spelled
        secrets = words_of_length(self._length).secrets[split]
        self.puzzle = options.secret or secrets[seed % len(secrets)]
        self._env = _rules()(self.puzzle, options.guesses)
        self._env.reset(num_players=1)
        self._history: History = self._env.state.game_state["guess_history"]
        self._best = 0.0
        return Reply(
            f"Guess my {self._length}-letter word in {options.guesses} tries. "
            f"Reply {self._as_move('word')}. G: right place, Y: wrong place, X: absent."
        )

    def step(self, move: str) -> Reply:
        word = last_match(SPELLED_GUESS if self._spelled else GUESS, move) or ""
        # No word is this long, and TextArena would keep all of it in its log.
        word = "".join(word.lower().split())[:20]
        done, _ = self._env.step(f"[{word}]")
        reply = self._refusal(word) if was_refused(self._env) else self._feedback(word, done)
        reply.played = f"[{word}]" if word else None
        return reply

    def _feedback(self, word: str, done: bool) -> Reply:
        signals = guess_signals(self._history)
        self._best = max(self._best, (signals["greens"] + signals["yellows"] / 2) / self._length)
        reply = Reply(" ".join(self._history[-1][1]), score=self._best, signals=signals)
        if self._spelled:
            reply.observation += f"\n{known_letters(self._history)}"
        if word == self.puzzle:
            reply.outcome = "win"
        elif done:
            reply.outcome = "loss"
            reply.observation += f"\nThe word was {self.puzzle}."
        return reply

    def _refusal(self, word: str) -> Reply:
        if not word:
            return Reply(f"Reply {self._as_move('word')}.", invalid=True)
        if len(word) != self._length:
            return Reply(f"Use {self._length} letters.", invalid=True)
        if word in dict(self._history):
            return Reply("Already guessed.", invalid=True, signals={"repeated": 1})
        return Reply("Not a word.", invalid=True)

    def scripted_move(self, script: str, rng: Random) -> str:
        words = words_of_length(self._length).ordered
        guessed = dict(self._history)
        if script == "probing":
            planned = probes(self._length)[len(guessed) : self._env.num_guesses - 1]
            if unplayed := [word for word in planned if word not in guessed]:
                return self._as_move(unplayed[0])
        if script != "random" and self._history:
            feedback = tuple((guess, "".join(marks)) for guess, marks in self._history)
            # Only a fixed secret can be missing from the words that a script says.
            words = _candidates(self._length, feedback) or words
        while (word := rng.choice(words)) in guessed:
            pass
        return self._as_move(word)

    def _as_move(self, word: str) -> str:
        return f"[ {' '.join(word)} ]" if self._spelled else f"[{word}]"
