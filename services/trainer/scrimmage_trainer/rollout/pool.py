"""Draw a pool's members by how hard they still are: prioritised fictitious self-play."""

from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean

from scrimmage_trainer.episode import Trajectory

EVEN = 0.5
"""The points expected against a member that hasn't been met."""
NEW_GROUPS_SHARE = 0.1
LEAST_WEIGHT = 0.02
"""A beaten member is still met now and then, or forgetting how to beat it would go unseen."""


def draw_member(members: Sequence[int], points: Mapping[int, float], rng: Random) -> int:
    weights = [max((1 - points.get(member, EVEN)) ** 2, LEAST_WEIGHT) for member in members]
    return rng.choices(members, weights)[0]


def record_points(points: dict[int, float], member: int, group: Sequence[Trajectory]) -> None:
    """A moving average. A member that forfeits is no hard one, so here that counts as a win."""
    outcomes = ("win" if episode.opponent_forfeited else episode.outcome for episode in group)
    earned = fmean({"win": 1.0, "draw": EVEN}.get(outcome, 0.0) for outcome in outcomes)
    before = points.get(member, EVEN)
    points[member] = before + NEW_GROUPS_SHARE * (earned - before)
