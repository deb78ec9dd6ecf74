"""Keep groups in play ahead of the trainer, and hand them over a whole step at a time."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from random import Random

from scrimmage.remote.game_warnings import uniform_puzzles
from scrimmage.spec.games import POOL, SELF, Task, task_schedule
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.rollout.baselines import Peers, peers_among
from scrimmage_trainer.rollout.early_stop import GroupWatch
from scrimmage_trainer.rollout.play_group import GroupRequest, PlayGroup, play_group
from scrimmage_trainer.rollout.players import Matchup, Model, Script
from scrimmage_trainer.rollout.pool import draw_member
from scrimmage_trainer.rollout.puzzle_sampling import chance_to_play
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.rollout.slots import MAX_EPISODES_IN_FLIGHT, Slots

MAX_EPISODES_AHEAD = 32_768
"""Played episodes wait in memory. A step that has more than this is played one step ahead."""


@dataclass(frozen=True)
class Group:
    index: int
    seed: int
    version: int
    """The step of the adapter that played it."""
    matchup: Matchup
    episodes: list[list[Trajectory]]
    """Of each, the trained seats that moved."""
    rewards: list[float]
    """Those of `trajectories`."""
    faults: list[GameError]
    puzzle: str | None = None
    """With adaptive sampling: which one it is, among those of all the job's games."""

    @cached_property
    def trajectories(self) -> list[Trajectory]:
        return [trajectory for episode in self.episodes for trajectory in episode]

    @cached_property
    def peers(self) -> list[Peers]:
        return peers_among(self.trajectories, self.rewards)

    @property
    def trained(self) -> list[Peers]:
        """A seat whose rewards tie is left out, while the others train."""
        return [peers for peers in self.peers if peers.has_signal]

    @property
    def broken(self) -> bool:
        return all(len(peers.rewards) < 2 for peers in self.peers)

    @property
    def has_signal(self) -> bool:
        return bool(self.trained)


@dataclass(frozen=True)
class Plan:
    """What training has taught about which groups to play. Its owner keeps the mappings fresh."""

    stage: int | None = None
    last_step: int | None = None
    """That of the stage, if it ends before the job."""
    puzzle_streaks: Mapping[str, int] = field(default_factory=dict)
    pool_points: Mapping[int, float] = field(default_factory=dict)


class GroupQueue:
    """Groups are trained on in the order in which they started.

    A group starts only once its step is at most `max_staleness` ahead of the newest adapter, so
    none is ever thrown away as stale, and quick episodes get no preference over slow ones.
    """

    def __init__(
        self,
        runner: RolloutRunner,
        step: int,
        index: int,
        top_logprobs: int,
        warn: Warn,
        plan: Plan | None = None,
        play: PlayGroup | None = None,
    ) -> None:
        """Without `play`, groups are played in this process."""
        self._runner = runner
        self._training = runner.spec.training
        self._top_logprobs = top_logprobs
        self._warn = warn
        self._plan = plan or Plan()
        self._watch = GroupWatch(self._training.max_tied_groups, warn)
        self._tasks = islice(task_schedule(runner.spec.game), index, None)
        self._seats = max(map(self._trained_seats, runner.games))
        self._play_group = play or partial(play_group, runner, Slots(MAX_EPISODES_IN_FLIGHT))
        self._next_index = index
        self._adapter = ""
        self._upload: Future[None] | None = None
        self._version = step
        self._pool: Mapping[int, str] = {}
        # Groups that have been trained on, or may yet be.
        self._counted = step * self._training.groups_per_step
        self._ties_in_a_row = 0  # in the order of ending
        # Each group, with the versions that it plays.
        self._queue: deque[tuple[set[int], asyncio.Task[Group | None]]] = deque()
        self.unfinished_step: list[Group] = []
        """The groups that `next_step` had drawn when it raised."""

    async def use(
        self,
        adapter: str,
        version: int,
        pool: Mapping[int, str] | None = None,
        upload: Future[None] | None = None,
    ) -> set[int]:
        """Play new groups with this adapter, once uploaded, and this pool of opponents, by step.

        Returns the versions that are still in use.
        """
        self._adapter, self._version, self._pool = adapter, version, pool or {}
        self._upload = upload
        self._fill()
        return {version, *self._pool}.union(*(used for used, t in self._queue if not t.done()))

    async def next_step(
        self, stage_is_won: Callable[[Sequence[Group]], bool] = lambda _: False
    ) -> list[Group]:
        """The next `groups_per_step` groups that teach, with the tied ones among them.

        There are fewer if the stage is won and its groups mostly tie, as it may never fill a step.
        """
        groups = self.unfinished_step = []
        wanted = self._training.groups_per_step
        while wanted:
            self._fill()
            group = await self._queue[0][1]
            self._queue.popleft()
            if group is None:
                continue
            groups.append(group)
            wanted -= group.has_signal
            if len(groups) > 2 * self._training.groups_per_step and stage_is_won(groups):
                break
            self._watch.see(group.matchup.game, group.trajectories, group.rewards, group.faults)
        self.unfinished_step = []
        return groups

    async def replace_step(self) -> None:
        """The last step's groups weren't trained on, so as many more are to be played."""
        self._counted -= self._training.groups_per_step

    async def close(self) -> None:
        tasks = [task for _, task in self._queue]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _fill(self) -> None:
        training = self._training
        last_step = self._plan.last_step or training.steps
        last_step = min(last_step, self._version + 1 + training.max_staleness)
        in_memory = MAX_EPISODES_AHEAD // (training.num_generations * self._seats)
        longest = max(in_memory, training.groups_per_step)
        # Ties are replaced even behind a slow group, unless so many tie that the job may end.
        if self._ties_in_a_row >= training.max_tied_groups:
            planned = (training.max_staleness + 1) * training.groups_per_step
            longest = min(longest, planned + training.max_tied_groups)
        while self._counted < last_step * training.groups_per_step and len(self._queue) < longest:
            task = next(self._tasks)
            matchup = self._runner.matchup(task, self._opponent(task), self._plan.stage)
            seed = self._runner.training_seed(task)
            playing = self._play(
                self._next_index, seed, matchup, self._adapter, self._version, self._upload
            )
            member = matchup.pool_member
            used = {self._version} if member is None else {self._version, member}
            started = asyncio.create_task(playing)
            # One outage fails every group in play. asyncio would log it for each that isn't read.
            started.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            self._queue.append((used, started))
            self._next_index += 1
            self._counted += 1

    def _opponent(self, task: Task) -> Model | Script:
        opponent, members = self._runner.spec.opponent, list(self._pool)
        if opponent.name == SELF:
            return Model(SELF, self._adapter)
        if opponent.name != POOL:
            return self._runner.opponent(opponent.name)
        if opponent.draw == "hardness":
            rng = Random(f"pool {self._runner.training_seed(task)} {task.game}")
            step = draw_member(members, self._plan.pool_points, rng)
        else:  # a group from each seat in turn, so that every member is met from all of them
            players = self._runner.game(task.game, self._plan.stage).players
            step = members[task.number // players % len(members)]
        return Model(f"step {step}", self._pool[step], step)

    def _trained_seats(self, game: str) -> int:
        players = self._runner.game(game, self._plan.stage).players
        return players if self._runner.spec.opponent.trains_every_seat(players) else 1

    async def _puzzle(self, seed: int, matchup: Matchup) -> str | None:
        game = self._runner.game(matchup.game, matchup.stage)
        if self._training.puzzle_sampling == "uniform":
            return None
        if game.is_puzzle and (digest := await self._runner.puzzle(seed, matchup)):
            return f"{matchup.game} {digest}"
        # Any other game was warned of when the job was submitted.
        if game.is_puzzle or self._runner.spec.game.by_name[matchup.game].file:
            warning = uniform_puzzles(matchup.game)
            self._warn(warning.code, warning.message)
        return None

    async def _play(
        self,
        index: int,
        seed: int,
        matchup: Matchup,
        adapter: str,
        version: int,
        upload: Future[None] | None,
    ) -> Group | None:
        """None if adaptive sampling passes over this seed's puzzle."""
        group, puzzle = None, await self._puzzle(seed, matchup)
        streak = self._plan.puzzle_streaks.get(puzzle, 0) if puzzle else 0
        if Random(f"puzzle {seed} {matchup.game}").random() < chance_to_play(streak):
            seats = self._trained_seats(matchup.game)
            request = GroupRequest(seed, matchup, adapter, seats, self._top_logprobs)
            async with self._runner.sampler.holding(adapter):
                if upload:  # shielded, as other groups wait for it too
                    await asyncio.shield(asyncio.wrap_future(upload))
                played = await self._play_group(request)
            group = Group(index, seed, version, matchup, *played, puzzle)
        if group and group.has_signal:
            self._ties_in_a_row = 0
        else:
            self._ties_in_a_row += 1
            self._counted -= 1
        self._fill()
        return group
