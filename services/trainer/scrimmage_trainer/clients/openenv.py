"""An outside OpenEnv server as the backend of a job's games."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from uuid import uuid4

import aiohttp
import httpx

from scrimmage.remote.openenv.check import (
    ServerFull,
    ServerGame,
    Unfit,
    field_names,
    inspect_server,
)
from scrimmage.remote.openenv.observations import render
from scrimmage.remote.openenv.protocol import Server, address
from scrimmage.schema.env import GameCheck, Split
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.openenv_episode import OpenEnvEpisode
from scrimmage_trainer.clients.openenv_socket import REPLY_SECONDS, OpenEnvSocket, SessionLimit
from scrimmage_trainer.clients.retries import TransientError, Warn, with_retries

# OpenEnv has no splits, so evaluation takes seeds far from those that training reaches.
SEED_OFFSETS: dict[Split, int] = {"train": 0, "eval": 2**31, "test": 2**31 + 2**30}
DEFAULT_SESSIONS = 8
"""What OpenEnv's own servers allow."""


class OpenEnvClient:
    def __init__(
        self, http: aiohttp.ClientSession, server: Server, spec: JobSpec, warn: Warn
    ) -> None:
        self._http = http
        self._server = server
        self._spec = spec
        self._warn = warn
        self._warned: set[str] = set()
        self._games: dict[str, ServerGame] = {}
        self._caller = uuid4().hex
        listed = None if isinstance(server, str) else server.sessions
        sessions = listed or int(os.environ.get("SCRIMMAGE_OPENENV_SESSIONS", DEFAULT_SESSIONS))
        self._limit = SessionLimit(sessions)

    async def check(self, game: str) -> GameCheck:
        async def inspect() -> ServerGame:
            entry = (self._spec.game.by_name | self._spec.stage_games)[game]
            try:
                return await asyncio.to_thread(inspect_server, self._server, entry, REPLY_SECONDS)
            except (ServerFull, httpx.HTTPError) as error:
                raise TransientError(str(error)) from error

        try:
            found = self._games[game] = await with_retries("env", inspect, self._warn)
        except Unfit as unfit:
            return unfit.check
        for code, message in self._doubts(game, found):
            self._warn_once(code, message)
        # In plain text the tools are part of the opening, so any chat template will do.
        tools = found.info.tools if self._spec.sampling.moves == "tool_calls" else []
        return GameCheck(game=found.info.model_copy(update={"tools": tools}))

    @asynccontextmanager
    async def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AsyncIterator[OpenEnvEpisode]:
        """The game must have passed its `check`."""
        # Servers often seed numpy, which takes 32 bits. The job's seed is in the bits above them.
        seed = (seed + (seed >> 32) * 1_000_003 + SEED_OFFSETS[split]) % 2**32
        url = address(self._server, "ws")
        async with self._limit.held():
            socket = OpenEnvSocket(self._http, url, self._caller, self._limit, self._warn)
            try:
                yield OpenEnvEpisode(
                    socket, self._games[game], seed, self._spec.sampling, self._warn_once
                )
            finally:
                await socket.close()

    def _doubts(self, name: str, game: ServerGame) -> Iterator[tuple[str, str]]:
        if game.seeds == "ignored":
            yield (
                "env_ignores_seeds",
                f"The OpenEnv server of {name} ignores seeds: the same seed gave another game. The "
                "episodes of a group get different puzzles, so advantages reward luck, and "
                "evaluations aren't paired. Scrimmage's own env serves TextArena's games by seed.",
            )
        elif game.seeds == "unknown":
            yield (
                "env_seeds_unknown",
                f"The OpenEnv server of {name} began alike for every seed. It may have one puzzle, "
                "or a secret that seeds don't decide, so evaluations aren't paired.",
            )
        if not render(game.opening, game.rules.show) and not self._spec.sampling.prompt:
            fields = ", ".join(field_names(game.opening)) or "none"
            yield (
                "env_sets_no_task",
                f"The OpenEnv server of {name} opens with nothing to show. Write the task in "
                f"sampling.prompt, or name fields in options.rules.show. Its fields are: {fields}.",
            )

    def _warn_once(self, code: str, message: str) -> None:
        if code not in self._warned:
            self._warned.add(code)
            self._warn(code, message)
