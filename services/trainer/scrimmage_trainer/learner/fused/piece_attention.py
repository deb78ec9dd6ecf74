"""Attention by plain matrix products, for a few queries at a time. Tensors are (tokens, heads, -1).

PyTorch's own CPU kernel always multiplies with MKL, which runs at half speed on AMD's processors.
As that kernel does, this keeps no scores for the backward pass.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function

# Few enough on a CPU that their scores stay in its cache, and that few of those are masked.
QUERIES_PER_PIECE = {"cpu": 128, "cuda": 1024}


class Piece(NamedTuple):
    queries: slice
    keys: Tensor
    """Places among all tokens' key heads, one head after another."""
    mask: Tensor
    """(queries, 1, the last keys). Every query sees the keys before those."""


def cut(
    lengths: Sequence[int], paths: Sequence[Tensor], key_heads: int, window: int | None
) -> list[Piece]:
    """A branch's queries are the last `length` tokens of its path, and follow the last branch's."""
    device = paths[0].device
    heads = torch.arange(key_heads, device=device)[:, None]

    @cache
    def mask(queries: int, keys: int) -> Tensor:
        places = torch.arange(keys, device=device)
        distance = places[-queries:, None, None] - places
        return torch.where((distance < 0) | (distance >= (window or keys)), -torch.inf, 0.0)

    pieces, row = [], 0
    for length, path in zip(lengths, paths, strict=True):
        count = -(-length // QUERIES_PER_PIECE[device.type])
        for start, stop in pairwise(length * n // count for n in range(count + 1)):
            own, seen = stop - start, path[: len(path) - length + stop]
            seen = seen[-(own + window - 1) :] if window else seen
            keys = (seen * key_heads + heads).flatten()
            queries = slice(row + start, row + stop)
            pieces.append(Piece(queries, keys, mask(own, len(seen) if window else own)))
        row += length
    return pieces


def attend_in_pieces(
    query: Tensor, key: Tensor, value: Tensor, pieces: list[Piece], scale: float
) -> Tensor:
    attended: Tensor = _Attend.apply(query * scale, key, value, pieces)
    return attended


class _Attend(Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, pieces: list[Piece]) -> Tensor:
        ctx.save_for_backward(query, key, value)
        ctx.pieces, heads = pieces, key.shape[1]
        attended = query.new_empty(*query.shape[:2], value.shape[2])
        for piece in pieces:
            weights = _weights(_fold(query, piece, heads), _gather(key, piece), piece)
            _unfold(weights @ _gather(value, piece), piece, attended)
        return attended

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value = ctx.saved_tensors
        of_query, of_key, of_value = torch.empty_like(query), *map(torch.zeros_like, (key, value))
        for piece in ctx.pieces:
            queries, of_attended = (_fold(rows, piece, key.shape[1]) for rows in (query, gradient))
            weights = _weights(queries, keys := _gather(key, piece), piece)
            of_weights = of_attended @ _gather(value, piece).mT
            of_scores = torch.ops.aten._softmax_backward_data(of_weights, weights, -1, query.dtype)
            _unfold(of_scores @ keys, piece, of_query)
            _scatter(of_scores.mT @ queries, piece, of_key)
            _scatter(weights.mT @ of_attended, piece, of_value)
        return of_query, of_key, of_value, None


def _weights(queries: Tensor, keys: Tensor, piece: Piece) -> Tensor:
    scores = queries @ keys.mT
    scores.unflatten(1, (len(piece.mask), -1))[..., -piece.mask.shape[2] :] += piece.mask
    return scores.softmax(-1)


def _fold(rows: Tensor, piece: Piece, key_heads: int) -> Tensor:
    """Query heads that share a key head go into the length, so keys are never repeated."""
    return torch.unflatten(rows[piece.queries], 1, (key_heads, -1)).transpose(0, 1).flatten(1, 2)


def _unfold(folded: Tensor, piece: Piece, rows: Tensor) -> None:
    own = rows[piece.queries].unflatten(1, (len(folded), -1)).transpose(0, 1)
    own.copy_(folded.view(own.shape))


def _gather(rows: Tensor, piece: Piece) -> Tensor:
    return rows.flatten(0, 1).index_select(0, piece.keys).view(rows.shape[1], -1, rows.shape[2])


def _scatter(gathered: Tensor, piece: Piece, rows: Tensor) -> None:
    rows.flatten(0, 1).index_add_(0, piece.keys, gathered.flatten(0, 1))
