"""Play any number of episodes, with a task only for those that are in play."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_EPISODES_IN_FLIGHT = 16_384
"""Of a job's training, in all its processes together."""
DEFAULT_SLOTS = 1024


class Slots:
    def __init__(self, count: int = DEFAULT_SLOTS) -> None:
        self._free = asyncio.Semaphore(count)
        # One caller starts all its work before the next starts any, so a group plays together.
        self._starting = asyncio.Lock()

    async def map(self, work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
        """The results, in the order of the items. The first error cancels the rest."""
        results: dict[int, R] = {}

        async def run(index: int, item: T) -> None:
            results[index] = await work(item)

        try:
            async with asyncio.TaskGroup() as tasks, self._starting:
                for index, item in enumerate(items):
                    await self._free.acquire()
                    # A callback, since a task that is cancelled before it starts runs no code.
                    task = tasks.create_task(run(index, item))
                    task.add_done_callback(lambda _: self._free.release())
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__
        return [results[index] for index in range(len(results))]
