"""Where a job's episodes are played: its games, their chat formats and its sampler together."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Protocol

from scrimmage.remote.game_check import Games
from scrimmage.schema.env import GameInfo, Position, Split
from scrimmage.spec import JobSpec
from scrimmage.spec.games import BASE, Task
from scrimmage.spec.weights import WeightsName
from scrimmage_trainer.clients.sampler import SamplerClient, SamplingParams
from scrimmage_trainer.episode import (
    Completion,
    EnvSession,
    Player,
    Policy,
    Trajectory,
    play_seats,
)
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.rollout.chat_format import ChatFormat
from scrimmage_trainer.rollout.context_limit import no_move
from scrimmage_trainer.rollout.players import Matchup, Model, Script, Untokenised, scripted_player
from scrimmage_trainer.rollout.reply import sample_reply
from scrimmage_trainer.rollout.rewards import with_games_counts
from scrimmage_trainer.rollout.slots import DEFAULT_SLOTS, MAX_EPISODES_IN_FLIGHT, Slots

FEWEST_EVAL_SLOTS = 32


class Env(Protocol):
    def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AbstractAsyncContextManager[EnvSession]: ...


def training_seed(job_seed: int, index: int) -> int:
    """Jobs with different seeds share no training seeds."""
    return job_seed * 2**32 + index


def opponent_draws(split: Split, seed: int, seat: int, players: int) -> object:
    """They follow the seed, as a script's do, so a group's episodes don't differ by its luck."""
    return ("opponent", split, seed, seat) if players > 2 else ("opponent", split, seed)


@dataclass
class RolloutRunner:
    spec: JobSpec
    env: Env
    games: Games
    sampler: SamplerClient
    chats: Mapping[str, ChatFormat]
    """By game and stage, as each has a tool of its own."""
    context_length: int
    on_turn: Callable[[], None]
    stages: Games = field(default_factory=dict)
    """The game under each earlier stage's options, by the names of `JobSpec.stage_games`."""
    first_seed: int = 0
    """The training seeds before this one were used by the weights that the job starts from."""
    named_opponents: dict[WeightsName, str] = field(default_factory=dict)
    """Their names on the sampler."""
    _episode_slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_EPISODES_IN_FLIGHT)
    )

    @property
    def chat(self) -> ChatFormat:
        """The first game's."""
        return next(iter(self.chats.values()))

    @cached_property
    def eval_slots(self) -> Slots:
        """For evaluations beside training, which would stall it by starting all their games."""
        training = self.spec.training
        in_play = (training.max_staleness + 1) * training.groups_per_step * training.num_generations
        return Slots(min(max(in_play, FEWEST_EVAL_SLOTS), DEFAULT_SLOTS))

    def training_seed(self, task: Task) -> int:
        return training_seed(self.spec.seed, self.first_seed + task.number)

    def opponent(self, name: str) -> Script | Model:
        """One that never changes: `base`, named weights or a script."""
        if weights := WeightsName.of_opponent(name):
            return Model(name, self.named_opponents[weights])
        return Model(BASE, self.spec.model) if name == BASE else Script(name)

    def game(self, name: str, stage: int | None = None) -> GameInfo:
        return {**self.games, **self.stages}[self._played_as(name, stage)]

    def matchup(self, task: Task, opponent: Script | Model, stage: int | None = None) -> Matchup:
        """The seat goes round from task to task."""
        players = self.game(task.game, stage).players
        return Matchup(task.game, task.number % players, opponent if players > 1 else None, stage)

    def affinity(self, game: str, split: Split, seed: int) -> str:
        return f"{game} {split} {seed}"

    async def puzzle(self, seed: int, matchup: Matchup) -> str | None:
        """Which puzzle a training seed is, if the game says."""
        name = self._played_as(matchup.game, matchup.stage)
        with suppress(GameError):  # its episodes will report that
            async with (
                self._episode_slots,
                self.env.open_session(name, "train", seed, {}, True) as game,
            ):
                return (await game.start()).puzzle
        return None

    async def play(
        self, split: Split, seed: int, policy: Policy | Script, matchup: Matchup | None = None
    ) -> Trajectory | GameError:
        """The trajectory has no turns if the opponents ended the game before the first."""
        matchup = matchup or Matchup(next(iter(self.games)))
        played = await self.play_seats(split, seed, {matchup.seat: policy}, matchup)
        return played if isinstance(played, GameError) else played[0]

    async def play_seats(
        self, split: Split, seed: int, policies: Mapping[int, Policy | Script], matchup: Matchup
    ) -> list[Trajectory] | GameError:
        """One episode, and a trajectory for each of these seats. The opponent fills the rest."""
        name = self._played_as(matchup.game, matchup.stage)
        players = self.game(matchup.game, matchup.stage).players
        movers = dict(policies)
        for seat in range(players):
            if seat not in movers and matchup.opponent:
                movers[seat] = self._opponent(matchup, matchup.opponent, split, seed, seat)
        scripts = {at: mover.name for at, mover in movers.items() if isinstance(mover, Script)}
        seated = {at: self._player(mover, name) for at, mover in movers.items()}
        for at, player in seated.items():
            # Of two, the learner's limit ends the episode. Of more, it may have been eliminated.
            if at in policies or (players > 2 and at not in scripts):
                player.max_turns = self.spec.sampling.max_turns
        try:
            async with (
                self._episode_slots,
                self.env.open_session(name, split, seed, scripts) as session,
            ):
                sides = await play_seats(session, seated, policies.keys())
        except GameError as error:
            return error
        self.on_turn()
        sides = sharing_turn_limit(sides, self.spec.sampling.max_turns)
        played = [sides[at] for at in policies]
        stuck = [side for side in played if side.out_of_tokens or len(sides) == 1]
        if stuck and not any(side.turns for side in played):
            context = f"the sampler's {self.context_length} tokens of context"
            return no_move("the model", stuck[0], self.spec.sampling, context)
        return [with_games_counts(side, self.games) for side in played]

    def model_policy(
        self,
        model: str,
        temperature: float,
        randomness: object,
        top_logprobs: int = 0,
        affinity: str = "",
    ) -> Policy:
        """For one episode. The same `randomness` draws the same numbers, on any replica."""
        sampling, stop_ids = self.spec.sampling, self.chat.stop_ids
        longest = self.context_length

        async def policy(prompt: list[int], _: Position) -> Completion | None:
            nonlocal longest
            if sampling.max_tokens_per_episode:  # the opening, the shortest prompt, decides
                longest = min(longest, len(prompt) + sampling.max_tokens_per_episode)
            room = min(sampling.max_tokens_per_turn, longest - len(prompt))
            if room < 1:
                return None

            async def sample(begun: list[int], tokens: int, stop: tuple[str, ...]) -> Completion:
                ids = prompt + begun
                params = SamplingParams(
                    model, temperature, tokens, stop_ids, top_logprobs, affinity, stop
                )
                digest = hashlib.sha256(repr((self.spec.seed, randomness, len(ids))).encode())
                return await self.sampler.complete(ids, params, int(digest.hexdigest()[:15], 16))

            reply = await sample_reply(sample, self.chat, sampling, room)
            self.on_turn()
            return reply

        return policy

    def _played_as(self, game: str, stage: int | None) -> str:
        return game if stage is None else [*self.stages, game][stage]

    def _opponent(
        self, matchup: Matchup, opponent: Script | Model, split: Split, seed: int, seat: int
    ) -> Policy | Script:
        if isinstance(opponent, Script):
            return opponent
        players = self.game(matchup.game, matchup.stage).players
        return self.model_policy(
            opponent.served_as,
            self.spec.sampling.temperature,
            opponent_draws(split, seed, seat, players),
            affinity=self.affinity(matchup.game, split, seed),
        )

    def _player(self, policy: Policy | Script, game: str) -> Player:
        if not isinstance(policy, Script):
            return Player(policy, self.chats[game])
        if policy.imitated:
            return scripted_player(self.chats[game], self.context_length)
        return scripted_player(Untokenised(), inf)


def sharing_turn_limit(sides: dict[int, Trajectory], max_turns: int) -> dict[int, Trajectory]:
    """All who have used up their turns forfeit, or stalling would pay those who move later."""
    if all(side.stop_reason != "turn_limit" for side in sides.values()):
        return sides
    return sides | {
        at: replace(
            side, outcome="forfeit", score=0.0, opponent_forfeited=False, stop_reason="turn_limit"
        )
        for at, side in sides.items()
        if side.stop_reason == "opponent_forfeit" and len(side.turns) == max_turns
    }
