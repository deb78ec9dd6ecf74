"""A rollout worker: a process that plays the groups which its trainer sends to it."""

import asyncio
import ctypes
import gc
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import aiohttp

from scrimmage.remote.game_check import Games
from scrimmage.schema.env import Position, Split
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.episode import EnvSession
from scrimmage_trainer.rollout.call_reader import TRL_SYNTAXES
from scrimmage_trainer.rollout.channel import Channel
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.play_group import play_group
from scrimmage_trainer.rollout.slots import Slots

BEAT_SECONDS = 1.0
PR_SET_PDEATHSIG = 1  # from Linux's prctl.h


@dataclass(frozen=True)
class Setup:
    """A worker's first message: all that it needs to build a runner like the trainer's."""

    spec: JobSpec
    games: Games
    stages: Games
    direct_games: list[str]
    env_url: str
    caller: str
    sampler_url: str
    replicas_url: str | None
    job: str
    """With `caller`, it keeps the job one user of servers that share their time fairly."""
    tokenizer: Any
    eos_ids: list[int]
    trl_syntaxes: list[Mapping[str, Any]]
    context_length: int
    slots: int


@dataclass(frozen=True)
class WorkerEnv:
    """Games are played on the shared env where they can be, and else through the trainer."""

    channel: Channel
    direct: Mapping[str, EnvClient]
    _keys = count()

    def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AbstractAsyncContextManager[EnvSession]:
        opener = self.direct[game].open_session if game in self.direct else self._in_trainer
        return opener(game, split, seed, scripts, name_puzzle)

    @asynccontextmanager
    async def _in_trainer(self, *episode: object) -> AsyncIterator[EnvSession]:
        key = next(self._keys)
        try:
            await self.channel.call("open", key, *episode)
            yield TrainersSession(self.channel, key)
        finally:
            self.channel.tell("close", key)


@dataclass(frozen=True)
class TrainersSession:
    channel: Channel
    key: int

    async def start(self) -> Position:
        position: Position = await self.channel.call("start", self.key)
        return position

    async def move(self, action: str) -> Position:
        position: Position = await self.channel.call("move", self.key, action)
        return position


async def serve(http: aiohttp.ClientSession) -> None:
    """Until the trainer has gone."""
    ends = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    channel, turned = Channel(*ends), asyncio.Event()
    setup: Setup = await channel.receive()

    def warn(code: str, message: str) -> None:
        channel.tell("warn", code, message)

    TRL_SYNTAXES[:] = setup.trl_syntaxes
    client = EnvClient(http, setup.env_url, setup.spec, warn, setup.caller)
    direct = dict.fromkeys(setup.direct_games, client)
    env = ConnectedEnv(setup.spec, WorkerEnv(channel, direct), setup.games, setup.stages)
    sampler = SamplerClient(http, setup.sampler_url, warn, setup.replicas_url, setup.job)
    runner = env.runner(sampler, setup.tokenizer, setup.eos_ids, setup.context_length, turned.set)
    gc.freeze()  # or every full collection would walk through all of transformers
    handlers = {"play": partial(play_group, runner, Slots(setup.slots))}
    listening = asyncio.create_task(channel.listen(handlers))
    while not listening.done():
        channel.tell("beat", turned.is_set())
        turned.clear()
        await asyncio.wait([listening], timeout=BEAT_SECONDS)
    listening.result()


if __name__ == "__main__":
    # Only the kernel can end a worker that hangs while its trainer is killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # transformers then loads its tokenizers without it, in a fraction of the time and memory.
    sys.modules["torch"] = None  # type: ignore[assignment]
    background = Background(lambda: None, collect_after=1_000_000)
    background.run(serve(background.session))
    os._exit(0)  # nobody wants the episodes in play
