"""A sampler that serves one job, and holds one set of full weights at a time."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import BASE_VERSION
from scrimmage.storage import BucketPath
from scrimmage_trainer.clients.batcher import Batcher
from scrimmage_trainer.clients.retries import RETRIED, TransientError, Warn, with_retries
from scrimmage_trainer.clients.sampler import (
    LATE_ADAPTER_SECONDS,
    QUICK_SECONDS,
    WORK_SECONDS,
    SamplerClient,
    SamplingParams,
)
from scrimmage_trainer.episode import Completion
from scrimmage_trainer.errors import OutageError

RESTORE_SECONDS = 120.0

logger = logging.getLogger(__name__)


class UnreadableError(TransientError):
    """The sampler works, and can't read the weights. Shared storage may show them late."""


@dataclass(frozen=True, eq=False)
class Load:
    """One loading of weights. Loading the same ones again is another."""

    version: str


class DedicatedSampler(SamplerClient):
    """Versions take turns, and a reply counts only if the server still names its version.

    A server that restarts comes back with the base weights, and calls them `BASE_VERSION`.
    """

    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        warn: Warn,
        base: str,
        prefix: str,
        published: Path | BucketPath | None,
    ) -> None:
        """Our versions' names start with `prefix`. `published` is None if they are adapters."""
        super().__init__(session, url, warn)
        self._base, self._prefix, self._published = base, prefix, published
        self._base_path: str | Path | BucketPath = base
        # Holders by version, in the order of asking. The first version has its turn.
        self._wanted: Counter[str] = Counter()
        self._turn_ended = asyncio.Event()
        self._loading = asyncio.Lock()
        self._load: Load | None = None
        self._taken_over = False
        self._checks = Batcher(self._check_for_all)

    async def version_held(self) -> str | None:
        """None if the server isn't a dedicated one."""
        status, body = await with_retries(
            "sampler", lambda: self._request("GET", "/weight_info"), self._warn
        )
        return json.loads(body)["weight_version"] if status == 200 else None

    @asynccontextmanager
    async def holding(self, model: str) -> AsyncIterator[None]:
        version = self._version_for(model)
        self._wanted[version] += 1
        try:
            while next(iter(self._wanted)) != version:
                await self._turn_ended.wait()
            yield
        finally:
            self._wanted[version] -= 1
            if not self._wanted[version]:
                del self._wanted[version]
                self._turn_ended.set()
                self._turn_ended.clear()

    async def complete(self, prompt: list[int], params: SamplingParams, seed: int) -> Completion:
        served = replace(params, model=self._base) if self._published else params
        check = partial(self._checks.ask, None, None)
        async with self.holding(params.model):
            while True:
                load = await self._ensure(self._version_for(params.model))
                reply = await super().complete(prompt, served, seed)
                named = await with_retries("sampler", check, self._warn)
                # After another load, the name no longer says which weights gave this reply.
                if load is not self._load:
                    continue
                if named == load.version:
                    return reply
                self._load = None
                self._warn("weights_lost", "The sampler lost the job's weights. Reloading them.")

    async def probe(self, copy_of_base: Path | BucketPath) -> None:
        """Raises unless the server can load this copy, which from now on is the base model's."""
        self._base_path = copy_of_base
        try:
            await self._ensure(BASE_VERSION, afresh=True)
        except BaseException:
            self._base_path = self._base
            raise

    async def restore(self) -> None:
        """Leave the base weights behind. Should this fail, the next job loads them."""
        try:
            async with asyncio.timeout(RESTORE_SECONDS):
                if (await self._named_version()).startswith(self._prefix):
                    await self._ensure(BASE_VERSION)
        except (TransientError, OutageError, ScrimmageError, aiohttp.ClientError, OSError) as error:
            logger.warning("The sampler may still hold this job's weights: %r", error)

    def _version_for(self, model: str) -> str:
        return model if self._published and model != self._base else BASE_VERSION

    async def _ensure(self, version: str, afresh: bool = False) -> Load:
        failures: list[float] = []

        async def load() -> None:
            try:
                held = await self._named_version()
                if afresh or not held == version == BASE_VERSION:
                    await self._swap(version)
            except UnreadableError as error:
                failures.append(time.monotonic())
                if failures[-1] - failures[0] < LATE_ADAPTER_SECONDS:
                    raise
                raise ScrimmageError(
                    "The sampler can't load the job's weights. It must read where the trainer "
                    f"writes, at the same path: give both the same --adapters-dir. {error}"
                ) from None
            except RETRIED:
                failures.clear()  # the time of an outage says nothing against the weights
                raise

        async with self._loading:
            if afresh or self._load is None or self._load.version != version:
                self._load = None
                await with_retries("sampler", load, self._warn)
                self._load, self._taken_over = Load(version), True
            return self._load

    async def _swap(self, version: str) -> None:
        # Whoever finds this name, after a kill or a failed reload, knows not to trust the weights.
        unfinished = f"{self._prefix}loading"
        await self._call("POST", "/update_weight_version", {"new_version": unfinished})
        await self._reload(version)
        await with_retries("sampler", self._reset_cache, self._warn)
        if await self._named_version() != unfinished:
            raise TransientError("it restarted while it loaded the weights")
        await self._call("POST", "/update_weight_version", {"new_version": version})

    async def _reload(self, version: str) -> None:
        published = path = self._base_path
        if self._published and version != BASE_VERSION:
            published = path = self._published / version
        # A call of its own, so that a bucket that is down isn't taken for weights that are bad.
        if isinstance(path, BucketPath) and not (path := await self._rpc("pull_weights", path)):
            raise UnreadableError(f"It finds nothing at {published}.")
        try:
            await self._rpc("reload_weights", path)
        except TransientError as error:
            raise UnreadableError(f"Asked for {published}, it said: {error}") from error

    async def _rpc(self, method: str, path: object) -> Any:
        call = {"method": method, "kwargs": {"weights_path": str(path)}}
        reply = await self._call("POST", "/collective_rpc", call, WORK_SECONDS)
        return reply and reply["results"][0]

    async def _reset_cache(self) -> None:
        if not (await self._call("POST", "/reset_prefix_cache"))["success"]:
            raise TransientError("requests are still using its prefix cache")

    async def _check_for_all(
        self, _: None, replies: list[None]
    ) -> AsyncGenerator[Iterable[tuple[int, str]]]:
        """One request serves all the replies that came before it was sent."""
        yield enumerate([await self._named_version()] * len(replies))

    async def _named_version(self) -> str:
        version = str((await self._call("GET", "/weight_info"))["weight_version"])
        if self._taken_over and version != BASE_VERSION and not version.startswith(self._prefix):
            raise ScrimmageError(
                f"Another job has loaded its weights ({version}) into this job's sampler. "
                "A dedicated sampler serves one job at a time. Wait for that job, or set "
                "vllm.mode: colocate."
            )
        return version

    async def _call(
        self, method: str, path: str, payload: object = None, seconds: float = QUICK_SECONDS
    ) -> Any:
        status, body = await self._request(method, path, payload, seconds=seconds)
        if status != 200:
            raise ScrimmageError(f"The sampler answered {path} with {status}: {body[:300]}")
        return json.loads(body or "null")
