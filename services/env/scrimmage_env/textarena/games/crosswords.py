import re
from random import Random
from string import ascii_lowercase
from typing import Any

from textarena import ObservationType
from textarena.envs.Crosswords.env import CrosswordsEnv

from scrimmage_env.textarena.rules import Rules

GUESS = re.compile(r"\[(\d+)\s(\d+)\s([a-zA-Z])\]")
LENGTH = re.compile(r"\s*\(\d+ letters?\)")


class Crosswords(CrosswordsEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._generate_player_prompt(player_id, game_state)}"
            f"You have {self.max_turns} turns, and a turn may hold several guesses. "
            "A wrong letter ends the turn. Each clue ends with its row, column and direction."
        )

    def _generate_board(self) -> Any:
        grid, placed, clues = super()._generate_board()
        for word, clue in clues.items():
            clue = re.sub(rf"\b{word}\b", "___", LENGTH.sub("", clue), flags=re.IGNORECASE)
            clues[word] = f"{clue.strip()} ({len(word)} letters)"
        return grid, placed, clues

    def step(self, action: str) -> tuple[bool, Any]:
        state, game = self.state, self.state.game_state
        if not (guesses := GUESS.findall(action.upper())):
            return super().step("")
        for guess in dict.fromkeys(guesses):
            row, column, letter = int(guess[0]), int(guess[1]), guess[2]
            if (row, column) not in _empty(self):
                state.set_invalid_move(f"There is no empty cell at ({row}, {column}).")
                break
            if letter != game["solution"][row][column].upper():
                state.add_observation(
                    f"[{' '.join(guess)}] is wrong.", ObservationType.GAME_MESSAGE
                )
                break
            game["board"][row][column] = letter
            if self._is_game_over():
                state.set_outcome(1, "You have completed the crossword.")
                break
        if state.check_turn_limit():
            state.set_outcome(self._get_percentage_completion(), "You are out of turns.")
        self._observer_current_board()
        return state.step()


def _empty(env: Any) -> list[tuple[int, int]]:
    rows = enumerate(env.state.game_state["board"])
    return [(row, at) for row, cells in rows for at, cell in enumerate(cells) if cell == "_"]


def random_move(env: Any, rng: Random) -> str:
    return "[{} {} {}]".format(*rng.choice(_empty(env)), rng.choice(ascii_lowercase))


RULES = Rules(
    random_move=random_move,
    env=Crosswords,
    corrections=(
        "Several guesses are played in the order written, where the order varied by process.",
        "A clue gives its word's true length, and never the word itself.",
        "A wrong letter ends the turn, where it was an invalid move and two of them forfeited.",
        "The prompt gives the number of turns, and says that one may hold several guesses.",
    ),
    revision=2,
    unsound_ids={"Crosswords-v0-hardcore": "Some clues to its rare words give a false meaning."},
    several_moves=True,
)
