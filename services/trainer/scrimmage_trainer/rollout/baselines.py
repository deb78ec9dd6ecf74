"""Which of a group's trajectories are compared with each other."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.rollout.rewards import is_tie


class Peers(NamedTuple):
    """One seat's trajectories in one role. Their mean reward is the baseline of each."""

    trajectories: list[Trajectory]
    rewards: list[float]
    role: str | None

    @property
    def has_signal(self) -> bool:
        return not is_tie(self.rewards)


def peers_among(trajectories: Sequence[Trajectory], rewards: Sequence[float]) -> list[Peers]:
    roles: dict[int, set[str]] = defaultdict(set)
    for trajectory in trajectories:
        if trajectory.role:
            roles[trajectory.seat].add(trajectory.role)
    found: dict[tuple[int, str | None], Peers] = {}
    for trajectory, reward in zip(trajectories, rewards, strict=True):
        # An episode that a limit ended never told its roles, yet must count against the others.
        known = roles[trajectory.seat]
        role = next(iter(known)) if len(known) == 1 else trajectory.role
        peers = found.setdefault((trajectory.seat, role), Peers([], [], role))
        peers.trajectories.append(trajectory)
        peers.rewards.append(reward)
    return list(found.values())
