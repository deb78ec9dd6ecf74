from itertools import pairwise
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.ColonelBlotto.env import ColonelBlottoEnv

from scrimmage_env.textarena.rules import Rules


class ColonelBlotto(ColonelBlottoEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        opening = super()._prompt(player_id, game_state).splitlines()[0]
        return (
            f"{opening}\nFormat: '{self._example()}'\n"
            "More units take a field, and whoever takes more fields wins the round. "
            f"Whoever wins more of the {self.num_rounds} rounds wins the game."
        )

    def _render_game_state(self) -> None:
        self._check_gameover()
        if self.state.done:
            return
        game = self.state.game_state
        self.state.add_observation(
            f"Round {game['current_round']} of {self.num_rounds}. Rounds won: "
            f"Commander Alpha {game['scores'][0]}, Commander Beta {game['scores'][1]}.\n"
            f"Allocate {self.num_total_units} units, as in '{self._example()}'.",
            ObservationType.GAME_BOARD,
        )

    def _validate_allocation(self, allocation: dict[str, int] | None) -> Any:
        if allocation is None:
            return f"Name each field once with its units, as in '{self._example()}'."
        return super()._validate_allocation(allocation)

    def _example(self) -> str:
        # Lopsided, so that copying it is poor play.
        rest = self.num_fields - 1
        return _allocation(self, [self.num_total_units - rest] + [1] * rest)


def _allocation(env: Any, units: list[int]) -> str:
    fields = zip(env.field_names, units, strict=True)
    return f"[{' '.join(f'{name}{count}' for name, count in fields)}]"


def random_move(env: Any, rng: Random) -> str:
    """Stars and bars, so that every allocation is as likely."""
    places = env.num_total_units + env.num_fields - 1
    bars = [-1, *sorted(rng.sample(range(places), env.num_fields - 1)), places]
    return _allocation(env, [right - left - 1 for left, right in pairwise(bars)])


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\s*:?\s*\d.*",
    env=ColonelBlotto,
    revision=2,
    corrections=(
        "The example move is legal, where it had too few units.",
        "The rules say that more fields than the opponent win a round, not a majority of them.",
        "No further round is announced after the last.",
    ),
)
