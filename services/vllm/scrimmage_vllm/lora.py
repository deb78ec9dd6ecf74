"""LoRA adapters, pulled from a folder by name and applied to part of a batch each."""

import itertools
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from scrimmage.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from scrimmage_vllm.protocol import RequestError

_roots = itertools.count()


@dataclass(frozen=True, eq=False)
class Adapter:
    factors: dict[str, tuple[Tensor, Tensor]]
    """By layer: a (in, rank) and a scaled (rank, out) matrix. Empty for the base model."""
    root: int = field(default_factory=lambda: next(_roots))
    """Its own part of the prefix cache, so a reused name never meets stale keys."""


Spans = list[tuple[Adapter, slice]]


class AdaptedLinear(nn.Module):
    """One matrix product for the whole batch, then each adapter's update on its own rows."""

    def __init__(self, name: str, linear: nn.Linear, spans: Spans) -> None:
        super().__init__()
        self.name = name
        # Stored transposed, which multiplies faster on a CPU when there are few rows.
        self.matrix = linear.weight.detach().t().contiguous()
        self.offset = None if linear.bias is None else linear.bias.detach()
        self.spans = spans

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        outputs = rows @ self.matrix
        if self.offset is not None:
            outputs += self.offset
        for adapter, span in self.spans:
            if factors := adapter.factors.get(self.name):
                outputs[span].addmm_(rows[span] @ factors[0], factors[1])
        return outputs.view(*inputs.shape[:-1], -1)


def adapt_linear_layers(model: nn.Module, spans: Spans) -> dict[str, AdaptedLinear]:
    """Swap every linear layer but the head. They all read `spans` on each forward pass."""
    names = [name for name, module in model.named_modules() if isinstance(module, nn.Linear)]
    layers = {}
    for name in names:
        linear = model.get_submodule(name)
        if name != "lm_head" and isinstance(linear, nn.Linear):
            layers[name] = AdaptedLinear(name, linear, spans)
            model.set_submodule(name, layers[name])
    return layers


def read_adapter(
    adapters_dir: Path, name: str, model: str, max_rank: int, layers: dict[str, AdaptedLinear]
) -> Adapter:
    folder = adapters_dir / name
    if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII) or not folder.is_dir():
        raise RequestError(404, f"The model `{name}` does not exist.")
    try:
        config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        if config["base_model_name_or_path"] != model:
            raise RequestError(404, f"The adapter `{name}` isn't for {model}.")
        if config["r"] > max_rank:
            raise ValueError(f"LoRA rank {config['r']} is greater than max_lora_rank {max_rank}")
        if any(config.get(key) for key in ("use_dora", "use_rslora", "alpha_pattern")):
            raise ValueError("only plain LoRA is supported")
        weights = load((folder / ADAPTER_WEIGHTS).read_bytes())
        factors = _factors(weights, config["lora_alpha"] / config["r"], layers)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise RequestError(400, f"The adapter `{name}` can't be loaded: {error}") from None
    return Adapter(factors)


def _factors(
    weights: dict[str, Tensor], scale: float, layers: dict[str, AdaptedLinear]
) -> dict[str, tuple[Tensor, Tensor]]:
    factors = {}
    for name, layer in layers.items():
        stem = f"base_model.model.{name}"
        if f"{stem}.lora_A.weight" in weights:
            down = weights.pop(f"{stem}.lora_A.weight").t()
            up = torch.mul(weights.pop(f"{stem}.lora_B.weight").t(), scale)
            if (down.shape[0], up.shape[1]) != layer.matrix.shape:
                raise ValueError(f"{name} has the wrong shape")
            factors[name] = (down.to(layer.matrix).contiguous(), up.to(layer.matrix).contiguous())
    if weights:
        raise ValueError(f"the model has no layer for {next(iter(weights))}")
    return factors
