"""What the games with chat share."""

from collections.abc import Mapping
from random import Random
from typing import Any

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena_import import has_forfeited

LAST_MOVE = "Of several moves in one message, the last is played."
SAYS_WHO_WINS = "The prompt says that the highest total wins."
WHO_WINS = "\nThe player with the highest total at the end wins. Level totals draw."
REMARKS = ("Hello.", "Trust me.", "I am not sure yet.", "What do you think?", "Let us be fair.")


def small_talk(rng: Random) -> str:
    return rng.choice(REMARKS)


def one_line(message: str) -> str:
    return " ".join(message.split())


def name_roles(env: Any, *roles: str) -> None:
    for player, role in enumerate(roles):
        env.state.game_info[player]["role"] = role


def remaining(env: Any) -> list[int]:
    return [player for player in range(env.state.num_players) if not has_forfeited(env, player)]


def end_by_score(env: Any, scores: Mapping[int, float], unit: str) -> None:
    """End a game for any number of players. Those who forfeited can't win."""
    # Equal totals can differ in their last bits when they were added in another order.
    totals = {player: round(scores[player], 6) for player in remaining(env)}
    end_on_scores(env.state, totals, f"Final {unit}: {listed(totals)}.")
