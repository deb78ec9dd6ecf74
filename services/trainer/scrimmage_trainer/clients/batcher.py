"""Send what many episodes ask at about the same time in one request."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Hashable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from math import inf
from typing import Generic, TypeVar

from scrimmage_trainer.clients.retries import TransientError

K = TypeVar("K", bound=Hashable)
Q = TypeVar("Q")
A = TypeVar("A")

MAX_BATCH = 256
SHORTEST_WAIT, WAIT_AN_EPISODE, LONGEST_WAIT = 0.002, 5e-6, 0.025


@dataclass(eq=False)
class Batch(Generic[Q, A]):
    questions: list[Q] = field(default_factory=list)
    answers: list[asyncio.Future[A]] = field(default_factory=list)
    size: int = 0
    waiting: int = 0
    task: asyncio.Task[None] | None = None


class Batcher(Generic[K, Q, A]):
    """Questions with the same key go together, and each caller gets its answer as it comes."""

    def __init__(
        self,
        send: Callable[[K, list[Q]], AsyncGenerator[Iterable[tuple[int, A]]]],
        max_size: float = inf,
    ) -> None:
        """`send` yields answers with the places of their questions. If it fails, so do the rest."""
        self._send = send
        self._max_size = max_size
        self._gathering: dict[K, Batch[Q, A]] = {}

    async def ask(self, key: K, question: Q, size: int = 0, in_play: int = 0) -> A:
        """The more episodes are `in_play`, the longer it may wait: others keep the server busy."""
        loop = asyncio.get_running_loop()
        if (batch := self._gathering.get(key)) is None:
            batch = self._gathering[key] = Batch()
            seconds = min(max(in_play * WAIT_AN_EPISODE, SHORTEST_WAIT), LONGEST_WAIT)
            loop.call_later(seconds, self._flush, key, batch)
        answer: asyncio.Future[A] = loop.create_future()
        batch.questions.append(question)
        batch.answers.append(answer)
        batch.size += size
        batch.waiting += 1
        if len(batch.questions) >= MAX_BATCH or batch.size >= self._max_size:
            self._flush(key, batch)
        try:
            return await answer
        finally:
            batch.waiting -= 1
            # A server drops a batch when its connection closes.
            if batch.task and not batch.waiting and any(a.cancelled() for a in batch.answers):
                batch.task.cancel()

    def _flush(self, key: K, batch: Batch[Q, A]) -> None:
        if self._gathering.get(key) is batch:
            del self._gathering[key]
            if batch.waiting:  # none are once a job has been stopped, and its loop is closing
                batch.task = asyncio.create_task(self._answer(key, batch))

    async def _answer(self, key: K, batch: Batch[Q, A]) -> None:
        wanted = [at for at, answer in enumerate(batch.answers) if not answer.done()]
        answers = [batch.answers[at] for at in wanted]
        failure: Exception = TransientError("its reply left a request out")
        try:
            if wanted:
                async with aclosing(
                    self._send(key, [batch.questions[at] for at in wanted])
                ) as sent:
                    async for arrived in sent:
                        for at, result in arrived:
                            if not answers[at].done():
                                answers[at].set_result(result)
        except Exception as error:
            failure = error
        finally:
            batch.task = None
            for answer in answers:
                if not answer.done():
                    answer.set_exception(failure)
