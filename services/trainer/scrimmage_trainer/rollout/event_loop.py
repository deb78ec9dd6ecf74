"""An event loop on a thread of its own, so that episodes are played while the model trains."""

import asyncio
import gc
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeVar

import aiohttp

from scrimmage_trainer.clients.keepalive import watchful_socket

T = TypeVar("T")


class Background:
    def __init__(self, check: Callable[[], None], collect_after: int = 50_000) -> None:
        """`check` is called while waiting, and raises to give up.

        Garbage is collected each time that `collect_after` more objects are alive. Episodes leave
        no cycles, and a collection walks through every prompt in play.
        """
        gc.set_threshold(collect_after)
        self._check = check
        self._entered = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="episodes", daemon=True).start()
        self.session = self.start(self._open()).result()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def wait(self, future: Future[T]) -> T:
        while not wait([future], timeout=0.1).done:
            self._check()
        return future.result()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self.wait(self.start(work))

    def enter(self, context: AbstractAsyncContextManager[T]) -> T:
        """It is left on `close`."""
        return self.run(self._entered.enter_async_context(context))

    def finish_with(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Cancel all that is in play, then do some last work, even if asked to give up."""
        self.start(self._cancel()).result()
        self.start(work()).result()

    def close(self) -> None:
        """Cancel all that is in play."""
        self.finish_with(self._entered.aclose)
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _open(self) -> aiohttp.ClientSession:
        # Idle connections are closed before the five seconds after which vLLM drops them.
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=3, socket_factory=watchful_socket
        )
        return await self._entered.enter_async_context(aiohttp.ClientSession(connector=connector))

    async def _cancel(self) -> None:
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
