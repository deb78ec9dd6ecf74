"""Which cache slot holds which token: a trie, so that shared prefixes are computed once."""

from collections.abc import Iterable

import numpy as np

FREE = -1


class PrefixCache:
    """A path is the slots of a sequence's tokens. Each adapter has its own root."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._slot_of: dict[tuple[int, int], int] = {}  # (parent slot or ~root, token)
        self._key_of: dict[int, tuple[int, int]] = {}
        self._root_of = np.zeros(capacity, dtype=np.int64)
        self._last_used = np.full(capacity, FREE, dtype=np.int64)
        self._free = list(reversed(range(capacity)))
        self._clock = 0

    def protect(self, paths: Iterable[list[int]]) -> None:
        """Start a round. These paths, and those extended in the round, can't be evicted in it."""
        self._clock += 1
        for path in paths:
            self._last_used[path] = self._clock

    def extend(self, root: int, path: list[int], tokens: list[int], budget: int) -> int:
        """Grow `path` along `tokens`. Returns how many slots, at its end, need computing."""
        new = 0
        for token in tokens[len(path) :]:
            key = (path[-1] if path else ~root, token)
            if (slot := self._slot_of.get(key)) is None:
                if new == budget:
                    break
                if not self._free:
                    self._evict()
                slot = self._slot_of[key] = self._free.pop()
                self._key_of[slot] = key
                self._root_of[slot] = root
                new += 1
            self._last_used[slot] = self._clock
            path.append(slot)
        return new

    def forget(self, root: int) -> None:
        self._release((self._root_of == root) & (self._last_used != FREE))

    def clear(self) -> None:
        self._release(self._last_used != FREE)

    def _evict(self) -> None:
        # A parent is used whenever its child is, so a cut by age never orphans a child.
        idle = self._last_used[self._last_used < self._clock]
        self._release(self._last_used <= np.quantile(idle, 0.25, method="lower"))

    def _release(self, chosen: np.ndarray) -> None:
        for slot in np.flatnonzero(chosen)[::-1].tolist():
            del self._slot_of[self._key_of.pop(slot)]
            self._free.append(slot)
        self._last_used[chosen] = FREE
