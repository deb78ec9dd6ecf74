import re
from random import Random
from typing import Any

from textarena.envs.WordSearch.env import WordSearchEnv

from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.rules import Rules

GUESS = re.compile(r"\[(\d+)\s(\d+)\s(\d+)\s(\d+)\]")


def _spelled(env: Any, row: int, column: int, last_row: int, last_column: int) -> str:
    """Across or down, whichever end is named first. Empty for any other line."""
    ends = row, column, last_row, last_column
    if max(ends) >= len(env.game_board) or (row != last_row and column != last_column):
        return ""
    return env._extract_word(env.game_board, *ends)


class WordSearch(WordSearchEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        reword(self.state, "{player_id}", "0")

    def step(self, action: str) -> tuple[bool, Any]:
        guess = GUESS.search(action)
        if guess and _spelled(self, *map(int, guess.groups())) in self.correct_words:
            self.state.set_invalid_move("You have already found that word.", reward=0)
            return self.state.step()
        return super().step(action)

    def _check_word(self, grid: Any, *ends: int) -> bool:
        found = self._map_coordinate_to_word(*ends) is not None
        if not found:
            self.incorrect_attempts.append(ends)
        return found

    def _map_coordinate_to_word(self, *ends: int) -> str | None:
        word = _spelled(self, *ends)
        return word if word in self.placed_words else None


def random_move(env: Any, rng: Random) -> str:
    while True:
        line, first, last = (rng.randrange(len(env.game_board)) for _ in range(3))
        ends = rng.choice([(line, first, line, last), (first, line, last, line)])
        if ends not in env.incorrect_attempts and _spelled(env, *ends) not in env.correct_words:
            return "[{} {} {} {}]".format(*ends)


RULES = Rules(
    random_move,
    env=WordSearch,
    revision=2,
    corrections=(
        "A listed word counts wherever the grid spells it, not only where it was hidden.",
        "Naming a word that was already found is invalid. It could go on for ever.",
        "A message holds one guess, as the prompt says. Several were tried in no fixed order.",
        "The prompt doesn't show the text {player_id}.",
    ),
    verified="a solver that reads the board's text",
    slow_start=True,
    move=r"\d+(\s\d+){3}",
)
