"""The ending of games that are won on points."""

from collections.abc import Mapping
from typing import Any


def end_on_scores(state: Any, scores: Mapping[int, float], summary: str) -> None:
    """The highest score wins and level ones share the win. A seat left out of `scores` loses."""
    best = max(scores.values())
    winners = [seat for seat, score in scores.items() if score == best]
    if len(winners) == state.num_players:
        state.set_draw(f"{summary} It is a draw.")
        return
    names = " and ".join(f"Player {seat}" for seat in winners)
    reason = f"{summary} {names} {'wins' if len(winners) == 1 else 'share the win'}."
    state.set_winners(winners, reason)


def listed(scores: Mapping[int, float]) -> str:
    return ", ".join(f"Player {seat}: {score}" for seat, score in scores.items())
