"""A transformers model run over a flat batch of new tokens, with keys and values in slots."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, AutoModelForCausalLM

from scrimmage.errors import ScrimmageError
from scrimmage_vllm.lora import Adapter, Spans, adapt_linear_layers

ATTENTION = "scrimmage_slots"
# Gathered keys are used at once, so few enough of them stay in the processor's cache.
KEYS_PER_BUCKET = {"cpu": 1024, "cuda": 65_536}


@dataclass(frozen=True)
class Run:
    """The newest tokens of one sequence. They belong in the last slots of its path."""

    adapter: Adapter
    tokens: list[int]
    path: list[int]


@dataclass(frozen=True)
class Bucket:
    """Runs of similar size, padded to attend in one call."""

    rows: Tensor
    """(runs, queries): rows of the batch. Padding repeats a run's last."""
    slots: Tensor
    """(runs * keys)"""
    distance: Tensor
    """(runs, queries, keys): how far back each key lies."""
    masks: dict[int | None, Tensor]


class CachedModel:
    def __init__(self, name: str, dtype: str, cache_gib: float) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if dtype == "auto":
            dtype = "bfloat16" if self.device.type == "cuda" else "float32"
        AttentionInterface.register(ATTENTION, _attention)
        AttentionMaskInterface.register(ATTENTION, lambda **_: None)
        model = AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype))
        _check_supported(name, model.config)
        model.set_attn_implementation(ATTENTION)
        self._model = model.to(self.device).eval().requires_grad_(False)
        self.config = config = model.config
        self._spans: Spans = []
        self.layers = adapt_linear_layers(model, self._spans)

        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        slot_size = config.num_hidden_layers * 2 * heads * width + config.hidden_size
        self.capacity = min(2**20, int(cache_gib * 2**30 / slot_size / model.dtype.itemsize))
        like = {"dtype": model.dtype, "device": self.device}
        shape = (config.num_hidden_layers, self.capacity, 2, heads, width)
        self._keys_values = torch.empty(shape, **like)
        # With these kept too, a wholly cached prompt needs no forward pass at all.
        self._hidden = torch.empty((self.capacity, config.hidden_size), **like)

    def compute(self, runs: list[Run]) -> None:
        """Fill the runs' slots. A run may attend to slots that another fills in the same call."""
        runs = sorted(runs, key=lambda run: run.adapter.root)
        self._spans.clear()
        start = 0
        for adapter, its_runs in groupby(runs, key=lambda run: run.adapter):
            end = start + sum(len(run.tokens) for run in its_runs)
            self._spans.append((adapter, slice(start, end)))
            start = end
        places = [
            (token, position, run.path[position])
            for run in runs
            for position, token in enumerate(run.tokens, len(run.path) - len(run.tokens))
        ]
        tokens, positions, slots = torch.tensor(places, device=self.device).t().contiguous()
        output = self._model.base_model(
            input_ids=tokens[None],
            position_ids=positions[None],
            use_cache=False,
            slot_batch=(self._keys_values, slots, _buckets(runs, self.device)),
        )
        self._hidden[slots] = output.last_hidden_state[0]

    def logits(self, slots: list[int]) -> Tensor:
        logits: Tensor = self._model.get_output_embeddings()(self._hidden[slots])
        return logits.float()


def _check_supported(name: str, config: Any) -> None:
    kinds = set(getattr(config, "layer_types", None) or ()) - {
        "full_attention",
        "sliding_attention",
    }
    extras = ("attn_logit_softcapping", "final_logit_softcapping", "logit_scale", "logits_scaling")
    if kinds := kinds | {key for key in (*extras, "text_config") if getattr(config, key, None)}:
        raise ScrimmageError(
            f"The transformers engine can't serve {name}, which has {', '.join(sorted(kinds))}. "
            "Serve it with vLLM."
        )


def _buckets(runs: list[Run], device: torch.device) -> list[Bucket]:
    by_size: dict[int, list[tuple[int, Run]]] = defaultdict(list)
    first_row = 0
    for run in runs:
        by_size[len(run.tokens).bit_length()].append((first_row, run))
        first_row += len(run.tokens)
    buckets = []
    for members in by_size.values():
        members.sort(key=lambda member: len(member[1].path), reverse=True)
        while members:
            count = max(1, KEYS_PER_BUCKET[device.type] // len(members[0][1].path))
            buckets.append(_bucket(members[:count], device))
            members = members[count:]
    return buckets


def _bucket(members: list[tuple[int, Run]], device: torch.device) -> Bucket:
    first_rows, lengths, counts = np.array(
        [(row, len(run.path), len(run.tokens)) for row, run in members]
    ).T[..., None]
    offsets = np.minimum(np.arange(counts.max()), counts - 1)
    width = int(lengths.max())
    # Padded with a filled slot: an unwritten one may hold NaN, which no mask hides.
    slots = [run.path + run.path[:1] * (width - len(run.path)) for _, run in members]
    distance = (lengths - counts + offsets)[..., None] - np.arange(width)
    arrays = (first_rows + offsets, np.array(slots).ravel(), distance)
    rows, flat_slots, distances = (torch.from_numpy(array).to(device) for array in arrays)
    return Bucket(rows, flat_slots, distances, masks={})


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    slot_batch: tuple[Tensor, Tensor, list[Bucket]],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    all_layers, new_slots, buckets = slot_batch
    cache = all_layers[module.layer_idx]
    cache[new_slots] = torch.stack((key[0], value[0])).permute(2, 0, 1, 3)
    heads, width = cache.shape[2:]
    queries = query[0].transpose(0, 1).unflatten(1, (heads, -1))
    sharing = queries.shape[2]
    output = queries.new_empty(queries.shape)
    for bucket in buckets:
        runs, length = bucket.rows.shape
        if sliding_window not in bucket.masks:
            hidden = (bucket.distance < 0) | (bucket.distance >= (sliding_window or 2**62))
            mask = query.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            bucket.masks[sliding_window] = mask.repeat_interleave(sharing, dim=1)[:, None]
        gathered = cache.index_select(0, bucket.slots).view(runs, -1, 2, heads, width)
        keys, values = gathered.permute(2, 0, 3, 1, 4)
        # Query heads that share a key head are folded into the length, so keys are read once.
        folded = queries[bucket.rows].transpose(1, 2).flatten(2, 3)
        attended = scaled_dot_product_attention(
            folded, keys, values, bucket.masks[sliding_window], scale=scaling
        )
        output[bucket.rows] = attended.unflatten(2, (length, sharing)).transpose(1, 2)
    return output.flatten(1, 2)[None], None
