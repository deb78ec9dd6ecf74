"""Attention for a flat batch of new tokens, over keys and values that are kept in slots."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from scrimmage_vllm.lora import Adapter

# Gathered keys are used at once, so few enough of them stay in the processor's cache.
KEYS_PER_BUCKET = {"cpu": 640, "cuda": 65_536}
# On a CPU all of a bucket's scores are written out, so a long run is cut.
QUERIES_PER_RUN = {"cpu": 128, "cuda": 65_536}


@dataclass(frozen=True)
class Run:
    """The newest tokens of one sequence. They belong in the last slots of its path."""

    adapter: Adapter
    tokens: list[int]
    path: list[int]
    outputs: int = 1
    """How many of its last tokens may be sampled from."""


@dataclass(frozen=True)
class Bucket:
    """Runs of similar size, padded to attend in one call."""

    rows: np.ndarray
    """(runs, queries): rows of the batch. Padding repeats a run's last."""
    slots: Tensor
    """Places among a layer's cached heads, by key or value, run, head and token."""
    distance: Tensor
    """(runs, queries, keys): how far back each key lies."""
    masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, sharing: int, like: Tensor) -> Tensor:
        if window not in self.masks:
            hidden = (self.distance < 0) | (self.distance >= (window or 2**62))
            mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            self.masks[window] = mask.repeat_interleave(sharing, dim=1)[:, None]
        return self.masks[window]


class SlotBatch:
    """All that the layers of one forward pass share."""

    def __init__(self, runs: list[Run], cache: Tensor) -> None:
        """`cache` is (layers, slots, key and value, heads, width)."""
        self._cache, device, heads = cache, cache.device, cache.shape[3]
        new_slots = [slot for run in runs for slot in run.path[-len(run.tokens) :]]
        self._new_slots = torch.tensor(new_slots, device=device)
        self._buckets = _buckets(runs, heads, device)
        # Each row has a piece for each key head. A bucket wants them by run, head and query.
        pieces = [
            (bucket.rows[:, None] * heads + np.arange(heads)[:, None]).ravel()
            for bucket in self._buckets
        ]
        order = np.concatenate(pieces)
        self._sizes = [len(piece) for piece in pieces]
        self._order = torch.from_numpy(order).to(device)
        self._way_back = torch.from_numpy(np.unique(order, return_index=True)[1]).to(device)

    def attend(
        self, layer: int, queries: Tensor, keys_values: Tensor, scale: float, window: int | None
    ) -> Tensor:
        """Takes (rows, heads, width) and (rows, key and value, heads, width)."""
        cache = self._cache[layer]
        cache.index_copy_(0, self._new_slots, keys_values)
        heads, width = cache.shape[2:]
        sharing = queries.shape[1] // heads
        # Query heads that share a key head are folded into the length, so keys are read once.
        pieces = queries.reshape(-1, sharing * width).index_select(0, self._order)
        attended = []
        for bucket, folded in zip(self._buckets, pieces.split(self._sizes), strict=True):
            runs = len(bucket.rows)
            gathered = cache.view(-1, width).index_select(0, bucket.slots)
            keys, values = gathered.view(2, runs, heads, -1, width).unbind()
            mask = bucket.mask(window, sharing, queries)
            output = _attend(folded.view(runs, heads, -1, width), keys, values, mask, scale)
            attended.append(output.reshape(-1, sharing * width))
        return torch.cat(attended).index_select(0, self._way_back).view(len(queries), -1)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    if queries.is_cuda or queries.dtype != torch.float32:
        return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    # PyTorch's CPU kernel always multiplies with MKL, at half speed or less on AMD's processors.
    scores = queries @ keys.mT
    return torch.add(mask, scores, alpha=scale, out=scores).softmax(-1) @ values


class _Member(NamedTuple):
    first_row: int
    queries: int
    path: list[int]


def _buckets(runs: list[Run], heads: int, device: torch.device) -> list[Bucket]:
    by_size: dict[int, list[_Member]] = defaultdict(list)
    first_row, most = 0, QUERIES_PER_RUN[device.type]
    for run in runs:
        for left in range(len(run.tokens), 0, -most):
            queries = min(left, most)
            path = run.path[: len(run.path) - left + queries]
            by_size[queries.bit_length()].append(_Member(first_row, queries, path))
            first_row += queries
    buckets = []
    for members in by_size.values():
        members.sort(key=lambda member: len(member.path), reverse=True)
        while members:
            count = max(1, KEYS_PER_BUCKET[device.type] // len(members[0].path))
            buckets.append(_bucket(members[:count], heads, device))
            members = members[count:]
    return buckets


def _bucket(members: list[_Member], heads: int, device: torch.device) -> Bucket:
    first_rows, counts, lengths = np.array(
        [(row, queries, len(path)) for row, queries, path in members]
    ).T[..., None]
    offsets = np.minimum(np.arange(counts.max()), counts - 1)
    # oneDNN compiles a kernel for each shape of product, so there should be few.
    width = -(-int(lengths.max()) // 16) * 16
    # Padded with a filled slot: an unwritten one may hold NaN, which no mask hides.
    paths = np.array([path + path[:1] * (width - len(path)) for *_, path in members])
    slots = paths[:, None] * 2 * heads + np.arange(2 * heads).reshape(2, 1, heads, 1)
    distance = (lengths - counts + offsets)[..., None] - np.arange(width)
    on_device = (torch.from_numpy(array).to(device) for array in (slots.ravel(), distance))
    return Bucket(first_rows + offsets, next(on_device), next(on_device))
