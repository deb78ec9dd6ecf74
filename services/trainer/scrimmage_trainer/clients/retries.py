"""Ride out a service that is down, for a bounded time."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import aiohttp
import tenacity

from scrimmage_trainer.errors import OutageError

T = TypeVar("T")

Warn = Callable[[str, str], None]
"""Takes a warning's code and message."""

QUIET_SECONDS = 30.0


class TransientError(Exception):
    """An answer that is worth asking for again."""


RETRIED = (TransientError, aiohttp.ClientError, TimeoutError)


def outage_seconds() -> float:
    return float(os.environ.get("SCRIMMAGE_OUTAGE_SECONDS", 600))


def raise_if_transient(status: int, body: str) -> None:
    if status >= 500 or status in (408, 429):
        raise TransientError(f"HTTP {status}: {body[:300]}")


async def with_retries(service: str, call: Callable[[], Awaitable[T]], warn: Warn) -> T:
    # Setting the retries up costs as much as a request, and nearly every first try works.
    with suppress(*RETRIED):
        return await call()

    def tell_of_long_wait(state: tenacity.RetryCallState) -> None:
        if state.outcome and (state.seconds_since_start or 0) >= QUIET_SECONDS:
            cause = state.outcome.exception()
            message = f"Waiting up to {outage_seconds():.0f} s for the {service}: {cause}"
            warn(f"{service}_unavailable", message)

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(RETRIED),
        wait=tenacity.wait_random_exponential(multiplier=0.1, max=2),
        stop=tenacity.stop_after_delay(outage_seconds()),
        before_sleep=tell_of_long_wait,
    )

    async def attempt() -> T:  # tenacity awaits only a coroutine function's result
        return await call()

    try:
        return await retrying(attempt)
    except tenacity.RetryError as error:
        cause = error.last_attempt.exception()
        waited = f"{outage_seconds():.0f} s (SCRIMMAGE_OUTAGE_SECONDS)"
        message = f"The {service} was unavailable for {waited}: {cause}"
        raise OutageError(message) from cause
