from random import Random
from typing import Any

from textarena.envs.Cryptarithm.env import CryptarithmEnv

from scrimmage_env.textarena.rules import Rules


class Cryptarithm(CryptarithmEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        """Deals a sum with the letters and the word lengths of the id's own."""
        rng = Random(seed)
        digits: list[str] = []
        total = ""
        while len(digits) != len(self.letters) or len(total) != len(self.result):
            terms = [rng.randrange(10 ** (len(word) - 1), 10 ** len(word)) for word in self.addends]
            total = str(sum(terms))
            equation = f"{'+'.join(map(str, terms))}={total}"
            digits = sorted(set(equation) - set("+="))
        letters = rng.sample(sorted(self.letters), len(digits))
        cipher = str.maketrans("".join(digits), "".join(letters))
        super().__init__(equation.translate(cipher), self.max_turns)
        super().reset(num_players, seed)

    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}No word starts with 0. "
            f"The game ends once every letter has a digit, or after {self.max_turns} moves."
        )

    def step(self, action: str) -> tuple[bool, Any]:
        done, info = super().step(action)
        if done and self.state.rewards[0] != 1:
            self.state.rewards[0] = 0.0
        return done, info


def random_move(env: Any, rng: Random) -> str:
    legal = [
        f"[{letter} {digit}]"
        for letter in sorted(env.letters)
        for digit in range(letter in env.first_letters, 10)
        if env.digit_used.get(digit, letter) == letter
    ]
    return rng.choice(legal)


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\s+\d+",
    env=Cryptarithm,
    corrections=(
        "The seed picks a sum that can be solved, where one answer won every game.",
        "An unsolved sum scores 0, where stalling with any seven digits scored 0.875.",
        "An invalid move is explained in words, where the reason was a number.",
        "The prompt says when the game ends, and that no word starts with 0.",
    ),
    revision=2,
    verified="an exhaustive search",
)
