"""Where a job's episodes are played: its game, its chat format and its sampler together."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from scrimmage.env_wire import GameInfo, Position, Split
from scrimmage.errors import ScrimmageError
from scrimmage.spec import JobSpec
from scrimmage_trainer.chat import ChatFormat
from scrimmage_trainer.episode import Policy, Reply, Table, Trajectory, play_episode
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.sampler_client import SamplerClient, SamplingParams

MAX_EPISODES_IN_FLIGHT = 1024


class Env(Protocol):
    async def describe(self) -> GameInfo: ...

    def table(
        self, split: Split, seed: int, script: str | None = None
    ) -> AbstractAsyncContextManager[Table]: ...


def training_seed(job_seed: int, index: int) -> int:
    """Jobs with different seeds share no training seeds."""
    return job_seed * 2**32 + index


@dataclass
class Arena:
    spec: JobSpec
    env: Env
    sampler: SamplerClient
    chat: ChatFormat
    context_length: int
    on_turn: Callable[[], None]
    _seats: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_EPISODES_IN_FLIGHT)
    )

    async def play(
        self, split: Split, seed: int, policy: Policy, script: str | None = None
    ) -> Trajectory | GameError:
        try:
            async with self._seats, self.env.table(split, seed, script) as table:
                played = await play_episode(table, policy, self.chat, self.spec.sampling.max_turns)
        except GameError as error:
            return error
        if not played.turns:
            return GameError(
                "the model had no move: the game was over at once, or its opening fills the "
                f"sampler's {self.context_length} tokens of context"
            )
        return played

    def model_policy(
        self, model: str, temperature: float, randomness: object, alternatives: int = 0
    ) -> Policy:
        """The same `randomness` draws the same numbers, on any replica and after any retry."""

        async def policy(prompt: list[int], _: Position) -> Reply | None:
            room = min(self.spec.sampling.max_tokens_per_turn, self.context_length - len(prompt))
            if room < 1:
                return None
            params = SamplingParams(model, temperature, room, self.chat.stop_ids, alternatives)
            digest = hashlib.sha256(repr((self.spec.seed, randomness, len(prompt))).encode())
            reply = await self.sampler.complete(prompt, params, int(digest.hexdigest()[:15], 16))
            self.on_turn()
            return reply

        return policy

    async def scripted_policy(self, prompt: list[int], position: Position) -> Reply | None:
        if position.scripted_move is None:
            raise ScrimmageError("The game's scripted player gave no move. Turn warm_start off.")
        self.on_turn()
        ids = self.chat.encode_reply(position.scripted_move)
        fits = len(prompt) + len(ids) <= self.context_length
        return Reply(ids, [0.0] * len(ids)) if fits else None
