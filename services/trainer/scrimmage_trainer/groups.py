"""Keep groups in play ahead of the trainer, and hand them over a whole step at a time."""

import asyncio
from collections import deque
from dataclasses import dataclass

from scrimmage.errors import ScrimmageError
from scrimmage.results import StopReason
from scrimmage_trainer.arena import Arena, training_seed
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.retries import Warn
from scrimmage_trainer.rewards import is_tie, reward

MAX_BROKEN_GROUPS = 16


@dataclass(frozen=True)
class Group:
    index: int
    seed: int
    version: int
    """The step of the adapter that played it."""
    trajectories: list[Trajectory]
    rewards: list[float]
    faults: list[GameError]

    @property
    def broken(self) -> bool:
        return len(self.rewards) < 2

    @property
    def teaches(self) -> bool:
        return not self.broken and not is_tie(self.rewards)


class NothingLeftToLearnError(Exception):
    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason)
        self.reason: StopReason = reason


class GroupQueue:
    """Groups are trained on in the order in which they started.

    A group starts only once its step is at most `max_staleness` ahead of the newest adapter, so
    none is ever thrown away as stale, and quick episodes get no preference over slow ones.
    """

    def __init__(
        self,
        arena: Arena,
        step: int,
        index: int,
        alternatives: int,
        warn: Warn,
    ) -> None:
        self._arena = arena
        self._training = arena.spec.training
        self._alternatives = alternatives
        self._warn = warn
        self._next_index = index
        self._adapter = ""
        self._version = step
        # Groups that have been trained on, or may yet be.
        self._counted = step * self._training.groups_per_step
        self._queue: deque[tuple[int, asyncio.Task[Group]]] = deque()
        self._tied_and_won: list[bool] = []
        self._broken_in_a_row = 0

    async def use(self, adapter: str, version: int) -> set[int]:
        """Play new groups with this adapter. Returns the versions that are still in use."""
        self._adapter, self._version = adapter, version
        self._fill()
        return {version, *(used for used, task in self._queue if not task.done())}

    async def next_step(self) -> list[Group]:
        """The next `groups_per_step` groups that teach, with those passed over among them."""
        groups: list[Group] = []
        wanted = self._training.groups_per_step
        while wanted:
            self._fill()
            group = await self._queue[0][1]
            self._queue.popleft()
            self._watch_streaks(group)
            groups.append(group)
            wanted -= group.teaches
        return groups

    async def close(self) -> None:
        tasks = [task for _, task in self._queue]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _fill(self) -> None:
        training = self._training
        last_step = min(training.steps, self._version + 1 + training.max_staleness)
        # While the trainer is busy, ties mustn't be replaced without end.
        longest = training.max_tied_groups + (training.max_staleness + 1) * training.groups_per_step
        while self._counted < last_step * training.groups_per_step and len(self._queue) < longest:
            playing = self._play(self._next_index, self._adapter, self._version)
            self._queue.append((self._version, asyncio.create_task(playing)))
            self._next_index += 1
            self._counted += 1

    async def _play(self, index: int, adapter: str, version: int) -> Group:
        arena, spec = self._arena, self._arena.spec
        seed = training_seed(spec.seed, index)
        policies = (
            arena.model_policy(adapter, spec.sampling.temperature, (seed, n), self._alternatives)
            for n in range(self._training.num_generations)
        )
        played = await asyncio.gather(*(arena.play("train", seed, each) for each in policies))
        trajectories = [each for each in played if isinstance(each, Trajectory)]
        rewards = [reward(each, spec.rewards) for each in trajectories]
        faults = [each for each in played if isinstance(each, GameError)]
        group = Group(index, seed, version, trajectories, rewards, faults)
        if not group.teaches:
            self._counted -= 1
            self._fill()
        return group

    def _watch_streaks(self, group: Group) -> None:
        self._broken_in_a_row = self._broken_in_a_row + 1 if group.broken else 0
        if self._broken_in_a_row >= MAX_BROKEN_GROUPS:
            raise ScrimmageError(
                f"{MAX_BROKEN_GROUPS} groups in a row couldn't be played: {group.faults[0]}"
            )
        if group.faults:
            self._warn("game_error", f"An episode was dropped, not scored: {group.faults[0]}")
        if group.teaches:
            self._tied_and_won.clear()
        elif not group.broken:
            self._tied_and_won.append(all(each.outcome == "win" for each in group.trajectories))
            self._judge_ties(group)

    def _judge_ties(self, last: Group) -> None:
        ties, won = len(self._tied_and_won), sum(self._tied_and_won)
        limit = self._training.max_tied_groups
        if 2 * won >= ties:
            if ties >= limit:
                raise NothingLeftToLearnError("solved" if won == ties else "converged")
        elif ties >= limit // 2:
            message = (
                f"In {ties} groups in a row every episode earned the same reward, mostly without "
                f"a win, so there is nothing to learn from. {_cure(last)}"
            )
            if ties >= limit:
                raise ScrimmageError(message)
            self._warn("tied_groups", message)


def _cure(group: Group) -> str:
    turns = [turn for each in group.trajectories for turn in each.turns]
    if 2 * sum(turn.invalid for turn in turns) > len(turns):
        cure = "Most moves are invalid: raise warm_start.episodes to teach the format"
        if 2 * sum(turn.reply.cut_off for turn in turns) > len(turns):
            return f"{cure}, or sampling.max_tokens_per_turn, which cuts most replies off."
        return f"{cure}."
    if len({tuple(each.ids) for each in group.trajectories}) == 1:
        return (
            "The model always plays the same moves: raise sampling.temperature, or lower "
            "training.learning_rate."
        )
    return "Weigh one of the game's signals in rewards, or make the game easier in game.options."
