"""Run a model's layers over a flat batch: our own loop for a design we know, else its own."""

from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from transformers import AttentionInterface, AttentionMaskInterface

from scrimmage_vllm.lora import AdaptedLinear, Adapter, Spans
from scrimmage_vllm.slot_attention import Run, SlotBatch

ATTENTION = "scrimmage_slots"
LLAMA_FAMILY = ("llama", "mistral", "qwen2", "qwen3")


class Decoder:
    """Any model with standard attention, through its own forward pass."""

    def __init__(self, model: Any) -> None:
        self._model = model.base_model
        self._spans: Spans = []
        self.linears: list[AdaptedLinear] = []
        self._adapt(model)

    def _adapt(self, model: Any) -> None:
        AttentionInterface.register(ATTENTION, _attention)
        AttentionMaskInterface.register(ATTENTION, lambda **_: None)
        model.set_attn_implementation(ATTENTION)
        names = [name for name, module in model.named_modules() if isinstance(module, nn.Linear)]
        for name in names:
            if name != "lm_head":
                model.set_submodule(name, self._take(model, name))

    def _take(self, model: Any, *names: str) -> AdaptedLinear:
        parts = {name: model.get_submodule(name) for name in names}
        self.linears.append(AdaptedLinear(parts, self._spans))
        for name in names:  # so that the model's weights are never held twice
            model.set_submodule(name, nn.Identity())
        return self.linears[-1]

    def __call__(self, runs: list[Run], cache: Tensor) -> Tensor:
        """Each run's outputs. Runs of one adapter must be side by side."""
        places = [
            (token, position)
            for run in runs
            for position, token in enumerate(run.tokens, len(run.path) - len(run.tokens))
        ]
        tokens, positions = torch.tensor(places, device=cache.device).t().contiguous()
        stops = zip(runs, accumulate(len(run.tokens) for run in runs), strict=True)
        kept = [row for run, stop in stops for row in range(stop - run.outputs, stop)]
        ends = torch.tensor(kept, device=cache.device)
        self._assign([run.adapter for run in runs for _ in run.tokens])
        return self._forward(tokens, positions, SlotBatch(runs, cache), ends, runs)

    def _assign(self, adapter_of_each_row: list[Adapter]) -> None:
        self._spans.clear()
        start = 0
        for adapter, rows in groupby(adapter_of_each_row):
            self._spans.append((adapter, slice(start, start := start + len(list(rows)))))

    def _forward(
        self, tokens: Tensor, positions: Tensor, batch: SlotBatch, ends: Tensor, runs: list[Run]
    ) -> Tensor:
        output = self._model(
            input_ids=tokens[None], position_ids=positions[None], use_cache=False, slot_batch=batch
        )
        hidden: Tensor = output.last_hidden_state[0, ends]
        return hidden


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    slot_batch: SlotBatch,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    queries = query[0].transpose(0, 1)
    keys_values = torch.stack((key[0], value[0])).permute(2, 0, 1, 3)
    attended = slot_batch.attend(module.layer_idx, queries, keys_values, scaling, sliding_window)
    return attended.view(1, *queries.shape), None


@dataclass(frozen=True)
class Projections:
    query_key_value: AdaptedLinear
    output: AdaptedLinear
    gate_up: AdaptedLinear
    down: AdaptedLinear


class LlamaDecoder(Decoder):
    """Projections of the same input are one product, and most other work is done in place."""

    def _adapt(self, model: Any) -> None:
        groups = (
            ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
            ("self_attn.o_proj",),
            ("mlp.gate_proj", "mlp.up_proj"),
            ("mlp.down_proj",),
        )
        self._projections = [
            Projections(
                *(self._take(model, *(f"model.layers.{n}.{x}" for x in names)) for names in groups)
            )
            for n in range(len(self._model.layers))
        ]

    def _forward(
        self, tokens: Tensor, positions: Tensor, batch: SlotBatch, ends: Tensor, runs: list[Run]
    ) -> Tensor:
        model = self._model
        rows: Tensor = model.embed_tokens(tokens)
        cos, sin = (
            table[0, :, None].chunk(2, -1)[0] for table in model.rotary_emb(rows, positions[None])
        )
        for layer, linear in zip(model.layers, self._projections, strict=True):
            heads = linear.query_key_value.forward(_normalise(rows, layer.input_layernorm))
            attended = _attend(layer.self_attn, heads, cos, sin, batch)
            if linear is self._projections[-1]:  # nothing reads what it gives at other positions
                rows, attended = rows[ends], attended[ends]
                self._assign([run.adapter for run in runs for _ in range(run.outputs)])
            rows += linear.output.forward(attended)
            both = linear.gate_up.forward(_normalise(rows, layer.post_attention_layernorm))
            gate, up = both.chunk(2, dim=1)
            rows += linear.down.forward(silu(gate).mul_(up))
        return _normalise(rows, model.norm)


def _normalise(rows: Tensor, norm: Any) -> Tensor:
    if rows.dtype != torch.float32:
        return torch.rms_norm(rows, norm.weight.shape, norm.weight, norm.variance_epsilon)
    # On a CPU this takes half the passes over memory that PyTorch's own does.
    scale: Tensor = torch.linalg.vector_norm(rows, dim=-1, keepdim=True).square_()
    scale.div_(rows.shape[-1]).add_(norm.variance_epsilon).rsqrt_()
    return (rows * scale).mul_(norm.weight)


def _attend(attention: Any, rows: Tensor, cos: Tensor, sin: Tensor, batch: SlotBatch) -> Tensor:
    config = attention.config
    heads = rows.view(len(rows), -1, attention.head_dim)
    keys_from, values_from = config.num_attention_heads, -config.num_key_value_heads
    queries = heads[:, :keys_from]
    if config.model_type == "qwen3":
        keys = heads[:, keys_from:values_from]
        queries.copy_(_normalise(queries, attention.q_norm))
        keys.copy_(_normalise(keys, attention.k_norm))
    first, second = heads[:, :values_from].chunk(2, dim=-1)
    carried = first * sin
    first.mul_(cos).addcmul_(second, sin, value=-1)
    second.mul_(cos).add_(carried)
    keys_values = heads[:, keys_from:].unflatten(1, (2, -1))
    window = getattr(attention, "sliding_window", getattr(config, "sliding_window", None))
    return batch.attend(attention.layer_idx, queries, keys_values, attention.scaling, window)


def decoder_for(model: Any) -> Decoder:
    known = model.config.model_type in LLAMA_FAMILY and model.config.hidden_act == "silu"
    return LlamaDecoder(model) if known else Decoder(model)
