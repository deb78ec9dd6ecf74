"""Play the episodes of one group, in the trainer or in a rollout worker."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.rollout.players import Matchup
from scrimmage_trainer.rollout.rewards import reward
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.rollout.slots import Slots


class GroupRequest(NamedTuple):
    """With the job, it decides every random draw, so it doesn't matter who plays it."""

    seed: int
    matchup: Matchup
    adapter: str
    trained_seats: int
    top_logprobs: int


class GroupResult(NamedTuple):
    episodes: list[list[Trajectory]]
    rewards: list[float]
    faults: list[GameError]


PlayGroup = Callable[[GroupRequest], Awaitable[GroupResult]]


async def play_group(runner: RolloutRunner, slots: Slots, request: GroupRequest) -> GroupResult:
    seed, matchup, adapter, seats, top_logprobs = request
    temperature = runner.spec.sampling.temperature
    affinity = runner.affinity(matchup.game, "train", seed)

    async def play(n: int) -> list[Trajectory] | GameError:
        draws: dict[int, object] = {matchup.seat: (seed, n)}
        if seats > 1:
            draws = {seat: (seed, n, seat) for seat in range(seats)}
        policies = {
            seat: runner.model_policy(adapter, temperature, its, top_logprobs, affinity)
            for seat, its in draws.items()
        }
        return await runner.play_seats("train", seed, policies, matchup)

    played = await slots.map(play, range(runner.spec.training.num_generations))
    ended = (episode for episode in played if isinstance(episode, list))
    episodes = [moved for sides in ended if (moved := [side for side in sides if side.turns])]
    rewards = [reward(side, runner.spec.rewards) for episode in episodes for side in episode]
    return GroupResult(episodes, rewards, [e for e in played if isinstance(e, GameError)])
