"""Locks in Redis that last as long as their holder does, and a few seconds more if it is killed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis, RedisError
from redis.lock import Lock

LEASE_SECONDS = 6.0


class Busy(Exception):
    """Another process holds a lock that we need."""


@contextmanager
def locked(redis: Redis, name: str, wait: float = 2 * LEASE_SECONDS) -> Iterator[Lock]:
    """Before a step that mustn't be taken twice, `reacquire` raises if the lock has been lost."""
    lock = Lock(redis, f"scrimmage:lock:{name}", LEASE_SECONDS, sleep=0.01, thread_local=False)
    if not lock.acquire(blocking=wait > 0, blocking_timeout=wait):
        raise Busy(name)
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with suppress(RedisError):
                lock.reacquire()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield lock
    finally:
        released.set()
        with suppress(RedisError):  # the lease runs out by itself
            lock.release()
