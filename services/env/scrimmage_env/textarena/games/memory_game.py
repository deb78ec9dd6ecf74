import random
from itertools import product
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from textarena.envs.MemoryGame.env import MemoryGameEnv

from scrimmage_env.textarena.games._limit import STATED_LIMIT
from scrimmage_env.textarena.games._wording import add_rule
from scrimmage_env.textarena.rules import Rules


class MemoryGame(MemoryGameEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        limit = f"It also ends after {self.max_turns} turns in all."
        add_rule(self.state, f"{limit} A match gives you the next turn too.")

    def _generate_board(self) -> list[list[str]]:
        size = self.grid_size
        cards = list((ascii_uppercase + ascii_lowercase)[: size**2 // 2] * 2)
        random.shuffle(cards)
        return [cards[start : start + size] for start in range(0, len(cards), size)]


def random_move(env: Any, rng: Random) -> str:
    matched = env.state.game_state["matched_positions"]
    hidden = [card for card in product(range(env.grid_size), repeat=2) if card not in matched]
    first, second = rng.sample(hidden, 2)
    return "[{} {} {} {}]".format(*first, *second)


RULES = Rules(
    random_move,
    env=MemoryGame,
    revision=2,
    corrections=(
        STATED_LIMIT,
        "The prompt says that a match gives another turn.",
        "On the largest board, cards are letters and don't include square brackets.",
    ),
    move=r"\d+( \d+){3}",
)
