import random
import re
from itertools import combinations, permutations, product
from typing import Any

from textarena.envs.LogicPuzzle.env import LogicPuzzleEnv

from scrimmage_env.textarena.rules import Rules

MARK = re.compile(r"\[([a-zA-Z]+)\s+([a-zA-Z]+)\s+([XOxo])\]")
WEIGHTS = {"O": 2, "X": 1}
"""A row has one O and two Xs, so that marking all of it alike earns nothing."""
Pair = tuple[str, str]


class LogicPuzzle(LogicPuzzleEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt} Mark every cell within {self.max_turns} moves."

    def _load_game_board(self) -> Any:
        theme = random.choice(self.game_board_data)["solution"]
        solution = {name: random.sample(items, len(items)) for name, items in theme.items()}
        clues = _clues(list(solution.values()), hard=self.difficulty == "hard")
        return *self._create_game_board(solution), clues

    def step(self, action: str) -> tuple[bool, Any]:
        if not (match := MARK.search(action)):
            return super().step(action)
        row, column, mark = map(str.lower, match.groups())
        if not self._is_within_bounds(row, column):
            row, column = column, row
        return super().step(f"[{row} {column} {mark}]")

    def _get_percentage_completion(self) -> float:
        cells = [
            (self.game_board[grid][row][column], right)
            for grid, rows in self.game_board_solution.items()
            for row, marks in rows.items()
            for column, right in marks.items()
        ]
        net = sum(WEIGHTS[right] * (1 if mark == right else -1) for mark, right in cells if mark)
        return max(0.0, net / sum(WEIGHTS[right] for _, right in cells))


def _clues(categories: list[list[str]], hard: bool) -> list[str]:
    """True clues, until they leave one solution. The items at one index belong together."""
    first, *others = categories
    rivals = [_pairs([first, *orders]) for orders in product(*map(permutations, others))]
    truth = _pairs(categories)
    pairs = [pair for two in combinations(categories, 2) for pair in product(*two)]
    clues = []
    while len(rivals) > 1:
        pair, then = random.sample(pairs, 2)
        # Some conditions are between two falsehoods, or every "then" could be read as a fact.
        if hard and (pair in truth or random.random() < 0.5):
            if pair in truth and then not in truth:
                pair, then = then, pair
            clue = "if {} goes with {}, then {} goes with {}.".format(*pair, *then)
            left = [rival for rival in rivals if pair not in rival or then in rival]
        else:
            clue = f"{pair[0]} {'goes' if pair in truth else 'does not go'} with {pair[1]}."
            left = [rival for rival in rivals if (pair in rival) == (pair in truth)]
        if len(left) < len(rivals):
            clues.append(clue)
            rivals = left
    return clues


def _pairs(categories: list[Any]) -> set[Pair]:
    return {pair for group in zip(*categories, strict=True) for pair in combinations(group, 2)}


def random_move(env: Any, rng: random.Random) -> str:
    legal = [
        f"[{row} {column} {mark}]"
        for rows in env.game_board.values()
        for row, marks in rows.items()
        for column in marks
        for mark in "OX"
        if marks[column] != mark
    ]
    return rng.choice(legal)


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]+\s+[a-z]+\s+[xo]",
    env=LogicPuzzle,
    corrections=(
        "The seed picks the solution, where four answers won every game.",
        "The clues leave exactly one solution, where many left several or ruled out the answer.",
        "A turn is one mark, as the prompt says. With many, a player could try solutions in turn.",
        "A cell can be named by its column first, as in the prompt's example.",
        "Wrong marks count against partial credit, where an X in every cell scored two thirds.",
        "The prompt gives the number of moves, and says that every cell needs a mark.",
    ),
    revision=2,
    verified="an exhaustive search of the clues as they are shown",
)
