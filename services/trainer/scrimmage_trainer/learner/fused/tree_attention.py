"""Attention over a packed trie: one FlashAttention call on a GPU, else branch by branch.

One dense mask over the whole trie is slower than sharing nothing, as most of it is masked out.
"""

from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from scrimmage_trainer.learner.fused.piece_attention import Piece, attend_in_pieces, cut

# The kernel has always taken fewer key heads than query heads. Newer PyTorch wants to be told.
SHARED_KEY_HEADS: dict[str, Any] = dict.fromkeys(
    {"enable_gqa"} & signature(varlen_attn).parameters.keys(), True
)


@dataclass(frozen=True)
class Branches:
    """A branch is a stretch of the row. It attends to its path from the root, itself included."""

    lengths: list[int]
    path_lengths: list[int]
    paths: Tensor
    _pieces: dict[tuple[int, int | None], list[Piece]] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: dict[str, Tensor], device: torch.device) -> "Branches":
        """Join each of TRL's segments to the one before it, where that is its parent."""
        tree = {name: tensor[0] for name, tensor in inputs.items()}
        parents = tree["tree_segment_parents"].tolist()
        rows, keys = tree["tree_cu_seqlens_q"].tolist(), tree["tree_cu_seqlens_k"].tolist()
        firsts = [n for n, parent in enumerate(parents) if parent == -1 or parent != n - 1]
        spans = list(pairwise([*firsts, len(parents)]))
        lengths = [rows[end] - rows[first] for first, end in spans]
        paths = [tree["tree_kv_index"][keys[end - 1] : keys[end]] for _, end in spans]
        return cls(lengths, [len(path) for path in paths], torch.cat(paths).to(device))

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        """Where each branch's queries start, and its keys."""
        starts = [[0, *accumulate(sizes)] for sizes in (self.lengths, self.path_lengths)]
        queries, keys = torch.tensor(starts, dtype=torch.int32, device=self.paths.device)
        return queries, keys

    def pieces(self, key_heads: int, window: int | None) -> list[Piece]:
        if (key_heads, window) not in self._pieces:
            paths = self.paths.split(self.path_lengths)
            self._pieces[key_heads, window] = cut(self.lengths, paths, key_heads, window)
        return self._pieces[key_heads, window]


def tree_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    branches: Branches,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    attend = _in_one_call if value.is_cuda and value.dtype == torch.bfloat16 else _by_branch
    query, key = query.to(value.dtype), key.to(value.dtype)
    return attend(query, key, value, branches, scaling, sliding_window), None


def _in_one_call(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    branches: Branches,
    scaling: float | None,
    window: int | None,
) -> Tensor:
    """FlashAttention aligns its causal mask with the last key, so a branch sees its ancestors."""
    keys, values = (
        states[0].transpose(0, 1).index_select(0, branches.paths) for states in (key, value)
    )
    attended = varlen_attn(
        query[0].transpose(0, 1),
        keys,
        values,
        *branches.bounds,
        max(branches.lengths),
        max(branches.path_lengths),
        scale=scaling,
        window_size=(window - 1 if window else -1, 0),
        **SHARED_KEY_HEADS,
    )
    assert isinstance(attended, Tensor)
    return attended[None]


def _by_branch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    branches: Branches,
    scaling: float | None,
    window: int | None,
) -> Tensor:
    queries, keys, values = (
        states[0].transpose(0, 1).float().contiguous() for states in (query, key, value)
    )
    pieces = branches.pieces(key.shape[1], window)
    with torch.autocast(query.device.type, enabled=False):
        attended = attend_in_pieces(
            queries, keys, values, pieces, scaling or query.shape[-1] ** -0.5
        )
    return attended.to(value.dtype)[None]
