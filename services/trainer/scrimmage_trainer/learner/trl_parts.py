"""All that we use of TRL: tree packing, its GPU kernels and its fused head.

TRL documents none of it, so its version is pinned. CONTRIBUTING.md lists it all.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from trl.trainer import async_grpo_trainer, utils

from scrimmage_trainer.episode import Branch, Trajectory

# The head makes dozens of passes over each slice of the vocabulary, which should stay in cache.
CPU_VOCABULARY_SLICE = 1024
GPU_VOCABULARY_SLICE: int = utils._CHUNKED_LOGPROB_CHUNK_SIZE

logger = logging.getLogger(__name__)


class Trie:
    """Episodes folded together, so that a prefix that they share is computed once."""

    def __init__(self) -> None:
        self._row = async_grpo_trainer.TreeRow()

    def add(self, trajectory: Trajectory, token_budget: int) -> bool:
        """False if it doesn't fit. The first always does, where TRL would drop a long one."""
        samples = list(map(_sample, trajectory.branches))
        # The earlier branches leave the last by only the tokens that were rewound.
        room = token_budget - trajectory.rewound_tokens
        if self._row.samples and not self._row.fits(samples[-1], room):
            return False
        for sample in samples:
            self._row.add(sample)
        return True

    def pack(self) -> tuple[dict[str, Tensor], Tensor]:
        """The tokens and their tree, and the position that predicts each trained token."""
        packed = self._row.pack()
        inputs = {
            name: tensor[None]
            for name, tensor in packed.items()
            if name in ("input_ids", "position_ids") or name.startswith("tree_")
        }
        return inputs, packed["token_index"]


def _sample(branch: Branch) -> dict[str, Any]:
    ids = np.array(branch.ids)
    # We keep the sampler's figures by token. TRL keeps one set for each shared position.
    nothing, zeros = np.zeros((len(ids), 0), dtype=np.int64), np.zeros_like(ids)
    return {
        "input_ids": ids,
        "completion_mask": np.array(branch.loss_mask),
        **dict.fromkeys(("sampler_ids", "sampler_log_probs", "sampling_mask"), nothing),
        **dict.fromkeys(("old_log_probs", "sampling_mask_counts"), zeros),
        **dict.fromkeys(("advantage", "group_id"), 0),
    }


def tree_arguments(inputs: dict[str, Tensor]) -> dict[str, Any]:
    """What TRL's kernels expect among a forward pass's arguments."""
    return dict(async_grpo_trainer.unpad_tree(inputs))


def follow_tree(model: Any, layer_type: str, device: torch.device) -> bool:
    """Make recurrent or convolutional layers follow each episode's path, if TRL has kernels."""
    return (
        device.type == "cuda"  # they are written in Triton
        and layer_type in ("linear_attention", "conv")
        and async_grpo_trainer.patch_tree_ops(model, layer_type)
    )


def hopper_attention(device: torch.device) -> Callable[..., Any] | None:
    """Tree attention on FlashAttention 3 or 4, which needs a recent GPU and a download."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (9, 0):
        return None
    try:
        async_grpo_trainer._flash_attn()
    except Exception as error:
        logger.info("Using PyTorch's attention kernel, as TRL's won't load: %s", error)
        return None
    attention: Callable[..., Any] = async_grpo_trainer.tree_attention
    return attention


@contextmanager
def fused_head(model: Any, temperature: float) -> Iterator[None]:
    """Lets `model(fused_lm_head=True)` score labels without ever holding all the logits."""
    on_cpu = model.device.type == "cpu"
    utils._CHUNKED_LOGPROB_CHUNK_SIZE = CPU_VOCABULARY_SLICE if on_cpu else GPU_VOCABULARY_SLICE
    utils.add_fused_lm_head(model, temperature, outputs=("log_probs", "entropy"))
    try:
        yield
    finally:
        del model.forward
