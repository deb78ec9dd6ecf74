"""Tell a sampler that is frozen from one that is busy, as an honest reply may take an hour."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp

PROBE_SECONDS = 10.0
FROZEN_SECONDS = 30.0
STUCK_SECONDS = 300.0
PROGRESS = ("vllm:generation_tokens_total", "vllm:prompt_tokens_total", "scrimmage_sampler_rounds")


@dataclass
class Watch:
    waits: dict[asyncio.Timeout, float | None] = field(default_factory=dict)
    """With the seconds that it is allowed, if it is for tokens."""
    answered: float = field(default_factory=time.monotonic)
    verdict: str = ""
    task: asyncio.Task[None] | None = None

    def start_again(self) -> None:
        """While others are answered, a request for tokens may only be waiting for its turn."""
        now = asyncio.get_running_loop().time()
        for deadline, seconds in self.waits.items():
            if seconds and not (self.verdict or deadline.expired()):
                deadline.reschedule(now + seconds)


class Watchdog:
    """Asks for `/metrics` while requests wait and none is answered."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._watches: dict[str, Watch] = {}

    @asynccontextmanager
    async def waiting(self, url: str, seconds: float, for_tokens: bool) -> AsyncIterator[None]:
        """Raises `TimeoutError` after `seconds`, or sooner if the server is seen to be stopped."""
        if (watch := self._watches.get(url)) is None or watch.verdict:
            watch = self._watches[url] = Watch()
            watch.task = asyncio.create_task(self._watch(url, watch))
        deadline = asyncio.timeout(seconds)
        watch.waits[deadline] = seconds if for_tokens else None
        try:
            async with deadline:
                yield
            watch.answered = time.monotonic()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise TimeoutError(watch.verdict or f"it gave no reply in {seconds:.0f} s") from None
        finally:
            del watch.waits[deadline]
            if watch.task and not watch.waits:
                watch.task.cancel()
                if self._watches.get(url) is watch:
                    del self._watches[url]

    def heard(self, url: str) -> None:
        """A part of a reply has come."""
        if watch := self._watches.get(url):
            watch.answered = time.monotonic()

    def start_again(self) -> None:
        for watch in self._watches.values():
            watch.start_again()

    async def _watch(self, url: str, watch: Watch) -> None:
        progress, moved = None, time.monotonic()
        while not watch.verdict:
            answered = watch.answered
            await asyncio.sleep(PROBE_SECONDS)
            if watch.answered != answered:
                progress = None
                watch.start_again()
                continue
            before = progress
            try:
                progress = await self._progress(url)
            except TimeoutError:
                if watch.answered == answered:
                    watch.verdict = f"it has answered nothing for {FROZEN_SECONDS:.0f} s"
                continue
            # vLLM's engine is a process of its own, and its server answers without it.
            if not progress or progress != before or not any(watch.waits.values()):
                moved = time.monotonic()
            elif time.monotonic() - moved > STUCK_SECONDS:
                watch.verdict = f"it has computed no token for {STUCK_SECONDS:.0f} s"
        for deadline in watch.waits:
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time())

    async def _progress(self, url: str) -> list[str]:
        """Empty if the server doesn't say, as when it is finishing its requests before it stops."""
        async with asyncio.timeout(FROZEN_SECONDS):
            try:
                async with self._session.get(f"{url}/metrics") as response:
                    lines = (await response.text(errors="replace")).splitlines()
            except aiohttp.ClientError:
                return []
        return [line for line in lines if line.startswith(PROGRESS)]
