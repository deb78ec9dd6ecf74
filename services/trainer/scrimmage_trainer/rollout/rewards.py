"""From a played episode to its reward, and from a group's rewards to advantages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum
from statistics import fmean, pstdev

from scrimmage.remote.game_check import Games
from scrimmage.spec import OUTCOME_REWARDS
from scrimmage.spec.loss import Scale
from scrimmage_trainer.episode import Trajectory

# Rewards this close differ only by rounding, which standardising would blow up into a signal.
TIE_TOLERANCE = 1e-9
COUNTS = ("tokens", "turns")


def with_games_counts(trajectory: Trajectory, games: Games) -> Trajectory:
    """A game's own signal takes a count's name for the whole job, and is 0 in its other games."""
    zeros = {name: 0.0 for game in games.values() for name in game.signals if name in COUNTS}
    if not zeros:
        return trajectory
    turns = [replace(turn, signals=zeros | turn.signals) for turn in trajectory.turns]
    return replace(trajectory, turns=turns)


def reward_parts(trajectory: Trajectory, weights: Mapping[str, float]) -> dict[str, float]:
    return {name: weight * _measure(trajectory, name) + 0.0 for name, weight in weights.items()}


def reward(trajectory: Trajectory, weights: Mapping[str, float]) -> float:
    return fsum(reward_parts(trajectory, weights).values())


def _measure(trajectory: Trajectory, name: str) -> float:
    if name == "opponent_forfeit":
        return float(trajectory.opponent_forfeited)
    if name in OUTCOME_REWARDS:
        return float(trajectory.outcome == name and not trajectory.opponent_forfeited)
    if name == "score":
        return trajectory.score
    if name == "invalid":
        return trajectory.invalid_rate
    # A game that has a signal of either name had it first, and reports it at every turn.
    if name in COUNTS and not any(name in turn.signals for turn in trajectory.turns):
        return trajectory.sampled_tokens if name == "tokens" else len(trajectory.turns)
    # Means over turns, so that length alone neither pays nor costs.
    if name == "cut_off":
        return fmean([turn.reply.cut_off for turn in trajectory.turns] or [0.0])
    return fmean([turn.signals.get(name, 0.0) for turn in trajectory.turns] or [0.0])


def is_tie(rewards: Sequence[float]) -> bool:
    return max(rewards) - min(rewards) <= TIE_TOLERANCE


def advantages(groups: Sequence[Sequence[float]], scale: Scale) -> list[list[float]]:
    """Each reward less its group's mean, over a standard deviation. No group may be a tie."""
    of_batch = pstdev([value for rewards in groups for value in rewards])

    def of_group(rewards: Sequence[float]) -> list[float]:
        mean, spreads = fmean(rewards), {"group": pstdev(rewards), "batch": of_batch, "none": 1.0}
        return [(value - mean) / spreads[scale] for value in rewards]

    return list(map(of_group, groups))
