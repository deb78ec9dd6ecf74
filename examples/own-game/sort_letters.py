"""A whole game: put some letters in alphabetical order."""

from itertools import count
from random import Random
from string import ascii_lowercase

from pydantic import Field

from scrimmage_env import Game, GameOptions, Reply, Split, last_match, split_of


class SortLettersOptions(GameOptions):
    letters: int = Field(3, ge=2, le=10)
    """How many letters there are to sort."""
    tries: int = Field(2, ge=1, le=10)
    """Valid answers allowed."""


class SortLetters(Game):
    description = "Put letters in alphabetical order."
    Options = SortLettersOptions
    signals = ("in_place",)
    scripts = ("sorter",)

    @classmethod
    def held_out(cls, options: SortLettersOptions) -> bool:
        return True

    def start(self, options: SortLettersOptions, split: Split, seed: int) -> Reply:
        rng = Random(seed)  # never the global generator, which other episodes share
        draws = (rng.sample(ascii_lowercase, options.letters) for _ in count())
        self.letters = next(draw for draw in draws if split_of(sorted(draw)) == split)
        self.puzzle = self.answer = sorted(self.letters)
        self.tries_left = options.tries
        return Reply(f"Sort alphabetically: {' '.join(self.letters)}. Reply [letters].")

    def step(self, move: str) -> Reply:
        written = last_match(r"\[([^\[\]]*)\]", move.lower()) or ""
        given = [letter for letter in written if letter.isalpha()]
        if sorted(given) != self.answer:
            return Reply("Reply [letters], with each letter once.", invalid=True)
        self.tries_left -= 1
        in_place = sum(a == b for a, b in zip(given, self.answer, strict=True))
        share = in_place / len(given)
        reply = Reply(f"{in_place} in place.", score=share, signals={"in_place": share})
        reply.played = f"[{''.join(given)}]"
        if given == self.answer:
            reply.outcome = "win"
        elif not self.tries_left:
            reply.outcome = "loss"
        return reply

    def scripted_move(self, script: str, rng: Random) -> str:
        return f"[{' '.join(sorted(self.letters))}]"
