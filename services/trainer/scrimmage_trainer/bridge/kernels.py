"""A decoder layer's operations on frozen weights, with their gradients written out.

Autograd would give the same values, through about three times as many passes over memory.
Tensors hold a row for each token.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import linear, silu


def project(rows: Tensor, *layers: Any) -> tuple[Tensor, ...]:
    """The outputs of PEFT LoRA layers that read the same rows."""
    dtype = layers[0].base_layer.weight.dtype
    down = torch.cat([each.lora_A["default"].weight * each.scaling["default"] for each in layers])
    ups = [each.lora_B["default"].weight.to(dtype) for each in layers]
    bases = [each.base_layer for each in layers]
    frozen = [*(each.weight for each in bases), *(each.bias for each in bases)]
    outputs: tuple[Tensor, ...] = _Project.apply(rows.to(dtype), down.to(dtype), *ups, *frozen)
    return outputs


def normalise(rows: Tensor, norm: Any) -> Tensor:
    """What this RMS norm layer would give."""
    if rows.dtype != torch.float32:  # PyTorch's own kernel sums in float32, in one pass on a GPU
        return torch.rms_norm(rows, norm.weight.shape, norm.weight, norm.variance_epsilon)
    normalised: Tensor = _Normalise.apply(rows, norm.weight, norm.variance_epsilon)
    return normalised


def rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary position embedding."""
    rotated: Tensor = _Rotate.apply(heads, cos, sin)
    return rotated


def gated(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate) * up"""
    product: Tensor = _Gated.apply(gate, up)
    return product


class _Project(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, down: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        count = len(others) // 3
        ups, weights, biases = others[:count], others[count:-count], others[-count:]
        narrow = rows @ down.t()
        ctx.save_for_backward(rows, down, narrow, *ups, *weights)
        return tuple(
            linear(rows, weight, bias).addmm_(part, up.t())
            for part, up, weight, bias in zip(
                narrow.chunk(count, dim=1), ups, weights, biases, strict=True
            )
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, down, narrow, *others = ctx.saved_tensors
        count = len(gradients)
        ups, weights = others[:count], others[count:]
        parts = narrow.chunk(count, dim=1)
        of_ups = [(part.t() @ each).t() for part, each in zip(parts, gradients, strict=True)]
        of_narrow = torch.cat([each @ up for each, up in zip(gradients, ups, strict=True)], dim=1)
        of_rows = None
        if ctx.needs_input_grad[0]:
            of_rows = of_narrow @ down
            for each, weight in zip(gradients, weights, strict=True):
                of_rows.addmm_(each, weight)
        return of_rows, of_narrow.t() @ rows, *of_ups, *[None] * (2 * count)


class _Normalise(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        length = torch.linalg.vector_norm(rows, dim=-1, keepdim=True)
        scale = length.square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(rows, weight, scale)
        normalised: Tensor = (rows * scale).mul_(weight)
        return normalised

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows, weight, scale = ctx.saved_tensors
        weighted = (gradient * weight).mul_(scale)
        along = torch.linalg.vecdot(weighted, rows)[..., None] * scale.square()
        return weighted.addcmul_(rows, along, value=-1 / len(weight)), None, None


class _Rotate(Function):
    @staticmethod
    def forward(ctx: Any, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(cos, sin)
        return _turn(heads, cos, sin, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cos, sin = ctx.saved_tensors
        return _turn(gradient, cos, sin, -1), None, None


def _turn(heads: Tensor, cos: Tensor, sin: Tensor, direction: int) -> Tensor:
    half = heads.shape[-1] // 2
    turned = heads * cos
    turned[..., :half].addcmul_(heads[..., half:], sin[..., :half], value=-direction)
    turned[..., half:].addcmul_(heads[..., :half], sin[..., half:], value=direction)
    return turned


class _Gated(Function):
    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor) -> Tensor:
        ctx.save_for_backward(gate, up)
        return silu(gate).mul_(up)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        gate, up = ctx.saved_tensors
        of_gate = gradient * up
        torch.ops.aten.silu_backward.grad_input(of_gate, gate, grad_input=of_gate)
        return of_gate, silu(gate).mul_(gradient)
