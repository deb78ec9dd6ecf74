"""What a step's groups give: samples for the learner, and hints on what to play next."""

from scrimmage.spec import JobSpec
from scrimmage_trainer.rollout.groups import Group
from scrimmage_trainer.rollout.pool import record_points
from scrimmage_trainer.rollout.puzzle_sampling import record_streak
from scrimmage_trainer.rollout.rewards import advantages
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.run_state import RunState


def samples(spec: JobSpec, step: int, groups: list[Group]) -> list[Sample]:
    trained = [(peers, step - group.version) for group in groups for peers in group.trained]
    by_seat = advantages([peers.rewards for peers, _ in trained], spec.training.advantage_scale)
    return [
        Sample(trajectory, advantage, staleness)
        for (peers, staleness), its_advantages in zip(trained, by_seat, strict=True)
        for trajectory, advantage in zip(peers.trajectories, its_advantages, strict=True)
    ]


def record_hardness(spec: JobSpec, state: RunState, groups: list[Group]) -> None:
    """In place, since the queue reads these mappings."""
    for group in groups:
        if group.broken:
            continue
        if group.puzzle:
            record_streak(state.puzzle_streaks, group.puzzle, group.trajectories)
        if (member := group.matchup.pool_member) is not None:
            record_points(state.pool_points, member, group.trajectories)
    for member in state.pool_points.keys() - spec.opponent.pool_at(state.step):
        del state.pool_points[member]
