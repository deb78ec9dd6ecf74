"""LoRA adapters, read from a folder and applied to part of a batch each."""

import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS, read_lora
from scrimmage.schema.chat import ChatError

_roots = itertools.count()


@dataclass(frozen=True, eq=False)
class Adapter:
    factors: dict[str, tuple[Tensor, list[Tensor]]]
    """By layer: its parts' (in, rank) matrices side by side, and each one's scaled (rank, out)."""
    root: int = field(default_factory=lambda: next(_roots))
    """Its own part of the prefix cache, so a reused name never meets stale keys."""


Spans = list[tuple[Adapter, slice]]


class AdaptedLinear(nn.Module):
    """One matrix product for the whole batch, then each adapter's update on its own rows."""

    def __init__(self, parts: dict[str, nn.Linear], spans: Spans) -> None:
        """The parts' outputs come side by side. `spans` is read on each forward pass."""
        super().__init__()
        self.widths = {name: part.out_features for name, part in parts.items()}
        self.name = next(iter(parts))
        weight = torch.cat([part.weight.detach() for part in parts.values()])
        self.like = weight.new_empty(0, weight.shape[1])
        """With the weight's width, type and device."""
        self._packed = (
            weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        )
        # Otherwise oneDNN lays the weight out afresh for every product, however few its rows.
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight) if self._packed else weight
        biases = [part.bias.detach() for part in parts.values() if part.bias is not None]
        self.offset = torch.cat(biases) if biases else None
        self.spans = spans

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed:
            product = torch.ops.mkldnn._linear_pointwise
            outputs: Tensor = product(inputs, self._weight, self.offset, "none", [], "")
        else:
            outputs = nn.functional.linear(inputs, self._weight, self.offset)
        rows, results = inputs.flatten(0, -2), outputs.flatten(0, -2)
        for adapter, span in self.spans:
            if factors := adapter.factors.get(self.name):
                down, ups = factors
                narrow = (rows[span] @ down).split([len(up) for up in ups], dim=1)
                parts = results[span].split(list(self.widths.values()), dim=1)
                for part, its_narrow, up in zip(parts, narrow, ups, strict=True):
                    part.addmm_(its_narrow, up)
        return outputs


def read_adapter(
    folder: Path | None, name: str, model: str, max_rank: int, layers: list[AdaptedLinear]
) -> Adapter:
    if not (folder and folder.is_dir()):
        raise ChatError(404, f"The model `{name}` does not exist.")
    try:
        config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        if config["base_model_name_or_path"] != model:
            raise ChatError(404, f"The adapter `{name}` isn't for {model}.")
        lora = read_lora(folder)
        if lora.rank > max_rank:
            raise ValueError(f"LoRA rank {lora.rank} is greater than max_lora_rank {max_rank}")
        weights = load((folder / ADAPTER_WEIGHTS).read_bytes())
        factors = _factors(weights, lora.alpha / lora.rank, layers)
    except (OSError, ValueError, KeyError, SafetensorError, ScrimmageError) as error:
        raise ChatError(400, f"The adapter `{name}` can't be loaded: {error}") from None
    return Adapter(factors)


def _factors(
    weights: dict[str, Tensor], scale: float, layers: list[AdaptedLinear]
) -> dict[str, tuple[Tensor, list[Tensor]]]:
    factors = {}
    for layer in layers:
        inputs, downs, ups = layer.like.shape[1], [], []
        for name, width in layer.widths.items():
            stem = f"base_model.model.{name}"
            # A layer that the adapter leaves alone has an update of rank 0.
            downs.append(weights.pop(f"{stem}.lora_A.weight", torch.empty(0, inputs)).t())
            ups.append(weights.pop(f"{stem}.lora_B.weight", torch.empty(width, 0)).t() * scale)
            if (len(downs[-1]), *ups[-1].shape) != (inputs, downs[-1].shape[1], width):
                raise ValueError(f"{name} has the wrong shape")
        if any(map(len, ups)):
            down = torch.cat(downs, dim=1).to(layer.like)
            factors[layer.name] = (down, [up.to(layer.like).contiguous() for up in ups])
    if weights:
        raise ValueError(f"the model has no layer for {next(iter(weights))}")
    return factors
