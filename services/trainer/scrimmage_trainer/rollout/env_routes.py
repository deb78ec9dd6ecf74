"""Send each of a job's games to where it is played."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol

import aiohttp

from scrimmage.errors import ScrimmageError
from scrimmage.remote.game_check import Games, accept_stage, accepted_games, outside_server
from scrimmage.runs.inputs import Inputs
from scrimmage.schema.env import GameCheck, Split
from scrimmage.schema.openenv import OpenEnvServer
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.dataset import DatasetEnv
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.judge import SamplerUrl, open_grading
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.openenv import OpenEnvClient
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.episode import EnvSession

MAX_LIVE_SESSIONS = 1024
"""Of stateful games and OpenEnv servers, where each episode holds a connection."""


class Backend(Protocol):
    async def check(self, game: str) -> GameCheck: ...

    def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AbstractAsyncContextManager[EnvSession]: ...


@dataclass(frozen=True)
class Places:
    """Where a job's games, rows and judges are."""

    inputs: Inputs
    scratch: Path
    env_url: str | None = None
    own_env_url: str | None = None
    servers: Sequence[OpenEnvServer] = ()
    sampler_url: SamplerUrl = None
    offers: Offers | None = None


@dataclass(frozen=True)
class RoutedEnv:
    spec: JobSpec
    backends: Mapping[str, Backend]
    """By game, and by stage."""
    _live: set[str] = field(default_factory=set)
    _live_slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_LIVE_SESSIONS)
    )

    @property
    def on_shared_env(self) -> dict[str, EnvClient]:
        """Once described: the games with no limit to keep for the job, so any process may play."""
        games = self.spec.game.by_name | self.spec.stage_games
        return {
            name: backend
            for name, backend in self.backends.items()
            if isinstance(backend, EnvClient) and not games[name].file and name not in self._live
        }

    async def describe(self) -> Games:
        checks = [await self._check(game) for game in self.spec.game.by_name]
        return accepted_games(self.spec, checks)

    async def describe_stages(self) -> Games:
        return {
            name: accept_stage(self.spec, stage, await self._check(name))
            for stage, name in enumerate(self.spec.stage_games)
        }

    def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AbstractAsyncContextManager[EnvSession]:
        session = self.backends[game].open_session(game, split, seed, scripts, name_puzzle)
        return self._in_turn(session) if game in self._live else session

    @asynccontextmanager
    async def _in_turn(
        self, session: AbstractAsyncContextManager[EnvSession]
    ) -> AsyncIterator[EnvSession]:
        async with self._live_slots, session as opened:
            yield opened

    async def _check(self, game: str) -> GameCheck:
        check = await self.backends[game].check(game)
        if isinstance(self.backends[game], OpenEnvClient) or (check.game and check.game.stateful):
            self._live.add(game)
        return check


@asynccontextmanager
async def routed_env(
    http: aiohttp.ClientSession, spec: JobSpec, places: Places, warn: Warn
) -> AsyncIterator[RoutedEnv]:
    @cache  # games on one env share its batches
    def client(url: str | None) -> EnvClient:
        if url is None:
            raise ScrimmageError("The job has a game that needs an env. Give --env-url.")
        return EnvClient(http, url, spec, warn)

    async with AsyncExitStack() as stack:
        backends: dict[str, Backend] = {}
        outside: dict[str, OpenEnvClient] = {}  # one for each server, as it counts the sessions
        for name, game in spec.game.by_name.items():
            if spec.is_dataset(name):
                judged_at = (places.own_env_url, places.sampler_url, places.offers)
                grading = await stack.enter_async_context(
                    open_grading(spec, http, *judged_at, warn)
                )
                backends[name] = DatasetEnv(spec, places.inputs, places.scratch, grading, warn)
            elif game.file:
                backends[name] = client(places.own_env_url)
            elif server := outside_server(game, places.env_url, places.servers):
                key = server if isinstance(server, str) else server.id
                backends[name] = outside.setdefault(key, OpenEnvClient(http, server, spec, warn))
            else:
                backends[name] = client(places.env_url)
        for name, game in spec.stage_games.items():
            backends[name] = backends[game.id]
        yield RoutedEnv(spec, backends)
