"""Calls in both directions between the trainer and a rollout worker, over a socket pair.

Messages are pickles. That is safe, as no other process can reach either end.
"""

import asyncio
import pickle
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from scrimmage.errors import ScrimmageError

HEADER_BYTES = 8

Handlers = Mapping[str, Callable[..., Awaitable[object]]]


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._error: Exception | None = None

    def send(self, message: object) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._writer.write(len(data).to_bytes(HEADER_BYTES) + data)

    async def receive(self) -> Any:
        size = int.from_bytes(await self._reader.readexactly(HEADER_BYTES))
        return pickle.loads(await self._reader.readexactly(size))

    def tell(self, name: str, *arguments: object) -> int:
        """Start a call, and don't wait for its answer."""
        number = next(self._numbers)
        self.send(("call", number, (name, arguments)))
        return number

    async def call(self, name: str, *arguments: object) -> Any:
        """It raises what the handler raises. Cancelling it cancels the handler."""
        if self._error:
            raise self._error
        number = self.tell(name, *arguments)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            self.send(("cancel", number, None))
            raise
        finally:
            del self._waiting[number]

    async def listen(self, handlers: Handlers) -> None:
        """Until the other end has gone."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                kind, number, body = await self.receive()
                if kind == "call":
                    self._start(number, handlers[body[0]], body[1])
                elif kind == "cancel":
                    if task := self._serving.get(number):
                        task.cancel()
                elif (future := self._waiting.get(number)) and not future.done():
                    (future.set_result if kind == "result" else future.set_exception)(body)

    def close(self, error: Exception) -> None:
        """Every call raises the first such error, now and from now on."""
        self._error = self._error or error
        self._writer.transport.abort()
        for task in self._serving.values():
            task.cancel()
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(self._error)

    def _start(self, number: int, handler: Callable[..., Awaitable[object]], given: Any) -> None:
        async def serve() -> None:
            try:
                self.send(("result", number, await handler(*given)))
            except Exception as error:
                self.send(("error", number, _portable(error)))

        self._serving[number] = asyncio.create_task(serve())
        self._serving[number].add_done_callback(lambda _: self._serving.pop(number))


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note, or a stand-in if pickling would garble it."""
    if isinstance(error, ScrimmageError):  # only its message is ever shown
        return ScrimmageError(str(error))
    copy: Exception = RuntimeError(repr(error))
    with suppress(Exception):
        copy = pickle.loads(pickle.dumps(error))
    copy.__notes__ = ["".join(traceback.format_exception(error))]
    return copy
