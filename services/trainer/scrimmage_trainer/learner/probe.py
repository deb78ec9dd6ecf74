"""Choose a job's forward pass, by trying the packed one against plain transformers."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.configuration_utils import get_head_shapes

from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.learner import trl_parts
from scrimmage_trainer.learner.forward import Forward, PackedForward, PaddedForward
from scrimmage_trainer.learner.sharding import Processes
from scrimmage_trainer.samples import Sample

PLAIN_LAYERS = {"full_attention", "sliding_attention", "moe", "mlp"}
WIDEST_HEAD = 256
"""What FlashAttention takes."""
LONGEST_PROBE = 8192
PLAIN_BUDGET = 256
TOLERANCES = {False: 1e-3, True: 0.1}
"""For the mean gap over one episode, by whether the model computes in bfloat16."""
# Prose, since a trained model's reply to noise says little about whether it saw its context.
TEXT = (
    "The ferry leaves the harbour at nine, and the harbour closes at ten. If you miss the ferry, "
    "wait at the harbour for the next one, which leaves at nine on the following day. "
)

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    forward: Forward
    why_padded: str | None = None
    packed_gap: float | None = None


def choose_forward(model: Any, tokenizer: Any, processes: Processes, autocast: bool) -> Choice:
    """Every process comes to the same choice."""
    padded = PaddedForward(model, processes.device, autocast)
    if reason := _unsupported(model, processes.device):
        return Choice(padded, reason)
    config = model.config.get_text_config()
    near, far = _episodes(tokenizer.encode(TEXT), config)
    # One episode is moved to the last positions, to see them without the cost of so many tokens.
    shift = max(0, getattr(config, "max_position_embeddings", 0) - len(far.trajectory.ids))
    packed = PackedForward(model, processes.device, autocast)
    try:
        with torch.no_grad():
            expected = [*_plain(padded, near, 0), *_plain(padded, [far], shift)]
            packed.install()
            found = _together(packed, near, far, shift)
        # The backward pass has kernels of its own, which may fail where the forward ones don't.
        (row,) = packed.rows([far], 0)
        packed(row, 1.0).logprobs.sum().backward()
        gaps = [(ours - plain).abs().mean() for ours, plain in zip(found, expected, strict=True)]
        gap = float(torch.stack(gaps).max())
        logger.info("Packed log-probabilities are %.1e from plain transformers'", gap)
        reason = f"packed, its log-probabilities are off by {gap:.2g}"
        agrees = gap <= TOLERANCES[autocast or model.dtype == torch.bfloat16]
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        logger.info("The packed forward pass failed", exc_info=error)
        processes.abandon_forward()
        reason, agrees = f"packed, it raised {type(error).__name__}", False
    model.zero_grad()
    processes.reshard()
    if processes.sum(torch.tensor(int(agrees))) == processes.count:
        return Choice(packed, packed_gap=gap)
    packed.uninstall()
    return Choice(padded, reason)


def _unsupported(model: Any, device: torch.device) -> str | None:
    """Faults that a short sample could miss, or that rounding could hide."""
    config = model.config.get_text_config()
    others = set(getattr(config, "layer_types", None) or ()) - PLAIN_LAYERS
    if len(others) > 1 or not all(trl_parts.follow_tree(model, kind, device) for kind in others):
        return f"its {' and '.join(sorted(others))} layers can't be packed here"
    if any(name.endswith(".sinks") for name, _ in model.named_parameters()):
        return "it has attention sinks"
    if getattr(config, "attn_logit_softcapping", None) and not trl_parts.hopper_attention(device):
        return "it caps its attention scores"
    if PaddedForward.depends_on_length(config):
        return "its position embedding depends on the length of the whole batch"
    if not model.is_backend_compatible():
        return "its attention can't be replaced"
    if int(torch.tensor(get_head_shapes(config)[1]).max()) > WIDEST_HEAD:
        return f"its attention heads are wider than {WIDEST_HEAD}"
    return None


def _episodes(words: list[int], config: Any) -> tuple[list[Sample], Sample]:
    """Three that part at two places, past any sliding window, and one that shares nothing."""
    window = getattr(config, "sliding_window", None)
    limit = min(LONGEST_PROBE, getattr(config, "max_position_embeddings", LONGEST_PROBE) - 32)
    length = max(16, min(limit, (window or 0) * 3 // 2))
    opening = (words * (length // len(words) + 1))[:length]
    replies = (words[2:14], words[2:8] + words[20:26], words[14:26])
    near = [Sample(Trajectory.of(opening, reply)) for reply in replies]
    return near, Sample(Trajectory.of(words[3:11], words[11:23]))


def _plain(padded: PaddedForward, samples: list[Sample], shift: int) -> Iterator[Tensor]:
    """They are equally long, so they keep their order, and short ones share a pass unpadded."""
    for row in padded.rows(samples, PLAIN_BUDGET):
        ids = row.inputs["input_ids"]
        positions = torch.arange(ids.shape[1]).repeat(len(ids), 1) + shift
        scores = padded(replace(row, inputs=row.inputs | {"position_ids": positions}), 1.0)
        yield from scores.logprobs.cpu().chunk(len(ids))


def _together(packed: PackedForward, near: list[Sample], far: Sample, shift: int) -> list[Tensor]:
    samples = [*near, far]
    (row,) = packed.rows(samples, 2 * LONGEST_PROBE)
    order = sorted(samples, key=lambda sample: sample.trajectory.ids)
    row.inputs["position_ids"][0, packed.paths(row)[order.index(far)]] += shift
    logprobs = packed(row, 1.0).logprobs.cpu()
    return [logprobs[row.targets.episodes == order.index(sample)] for sample in samples]
