"""Score a row's trained tokens: packed where the model's design allows it, or else padded."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from scrimmage_trainer.learner import trl_parts
from scrimmage_trainer.learner.fused.llama import fuse_lora
from scrimmage_trainer.learner.fused.tree_attention import Branches, tree_attention
from scrimmage_trainer.learner.packing import Row, pack, pad
from scrimmage_trainer.samples import Sample

TREE_ATTENTION = "scrimmage_tree"


class Scores(NamedTuple):
    """For each target of a row."""

    logprobs: Tensor
    entropy: Tensor
    top_logprobs: Tensor
    router_logits: Sequence[Tensor]
    """For each position and expert, by layer, if the model's config asks for them."""


class Forward(Protocol):
    def rows(self, samples: Iterable[Sample], token_budget: int) -> Iterable[Row]: ...

    def __call__(self, row: Row, temperature: float, routing: bool = False) -> Scores: ...

    def paths(self, row: Row) -> list[Tensor]:
        """Each episode's positions, up to the one that predicts its last target."""


class Window(NamedTuple):
    """Stands in for a sliding window's mask, and reaches the layers that the mask would."""

    size: int


class PackedForward:
    """Shared prefixes are computed once, and the head sees only positions that are trained."""

    rows = staticmethod(pack)

    def __init__(self, model: Any, device: torch.device, autocast: bool) -> None:
        self._model, self._device = model, device
        self._autocast = partial(torch.autocast, device.type, torch.bfloat16, autocast)
        self._plain_attention = model.config.get_text_config()._attn_implementation
        self._fused: list[Any] = []

    def install(self) -> None:
        """From now on the model takes only packed rows."""
        kernel = trl_parts.hopper_attention(self._device) or tree_attention

        def attend(
            module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **more: Any
        ) -> Any:
            # Not all models pass their window on, but all that have one ask for its mask.
            more["sliding_window"] = attention_mask and attention_mask.size
            return kernel(module, query, key, value, None, **more)

        def mask(local_size: int | None = None, **_: Any) -> Window | None:
            return Window(local_size) if local_size else None

        AttentionInterface.register(TREE_ATTENTION, attend)
        AttentionMaskInterface.register(TREE_ATTENTION, mask)
        self._model.set_attn_implementation(TREE_ATTENTION)
        self._fused = fuse_lora(self._model)

    def uninstall(self) -> None:
        self._model.set_attn_implementation(self._plain_attention)
        for layer in self._fused:
            del layer.forward

    def __call__(self, row: Row, temperature: float, routing: bool = False) -> Scores:
        model, device, targets = self._model, self._device, row.targets
        # Episodes that share a position ask the head the same question, which it answers once.
        asked = torch.column_stack([row.positions, targets.ids, targets.top_ids])
        questions, answers = (part.to(device) for part in asked.unique(dim=0, return_inverse=True))
        inputs = {name: tensor.to(device) for name, tensor in row.inputs.items()}
        router_logits: list[Tensor] = []

        def select(_module: Any, _inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[:, questions[:, 0]]
            router_logits.extend(getattr(output, "router_logits", None) or ())

        with (
            self._autocast(),
            trl_parts.fused_head(model, temperature),
            model.base_model.register_forward_hook(select),
        ):
            output = model(
                input_ids=inputs["input_ids"],
                position_ids=inputs["position_ids"],
                fused_lm_head=True,
                shift_labels=questions[None, :, 1],
                score_ids=questions[None, :, 2:] if targets.top_ids.numel() else None,
                branches=Branches.of(row.inputs, device),
                trained_positions=row.positions.unique().to(device),
                **trl_parts.tree_arguments(inputs),
                **({"output_router_logits": True} if routing else {}),
            )
        logprobs, tops = output.log_probs[0, answers], output.score_log_probs
        tops = logprobs.new_zeros(len(answers), 0) if tops is None else tops[0, answers]
        return Scores(logprobs, output.entropy[0, answers], tops, router_logits)

    def paths(self, row: Row) -> list[Tensor]:
        starts, keys = row.inputs["tree_cu_seqlens_q"][0], row.inputs["tree_cu_seqlens_k"][0]
        ends = row.last_positions
        segments = torch.searchsorted(starts, ends, right=True) - 1
        paths = row.inputs["tree_kv_index"][0].split(keys.diff().tolist())
        return [paths[n][paths[n] <= end] for n, end in zip(segments, ends, strict=True)]


class PaddedForward:
    """The model's own forward pass, which suits any design."""

    def __init__(self, model: Any, device: torch.device, autocast: bool) -> None:
        self._model, self._device = model, device
        self._autocast = partial(torch.autocast, device.type, torch.bfloat16, autocast)

    @staticmethod
    def depends_on_length(config: Any) -> bool:
        """Whether a long episode would change the position embedding of others in its row."""
        rope = getattr(config, "rope_parameters", None) or {}
        by_layer_type = [rope, *(part for part in rope.values() if isinstance(part, dict))]
        return any(part.get("rope_type") in ("longrope", "dynamic") for part in by_layer_type)

    def rows(self, samples: Iterable[Sample], token_budget: int) -> list[Row]:
        alone = self.depends_on_length(self._model.config.get_text_config())
        return pad(samples, 0 if alone else token_budget)

    def __call__(self, row: Row, temperature: float, routing: bool = False) -> Scores:
        model, device, targets = self._model, self._device, row.targets.to(self._device)

        def select(_head: Any, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].flatten(0, 1)[None, row.positions.to(device)]

        with self._autocast(), model.get_output_embeddings().register_forward_pre_hook(select):
            output = model(
                **{name: tensor.to(device) for name, tensor in row.inputs.items()},
                use_cache=False,
                **({"output_router_logits": True} if routing else {}),
            )
        logprobs = (output.logits[0].float() / temperature).log_softmax(-1)
        return Scores(
            logprobs=logprobs.gather(1, targets.ids[:, None])[:, 0],
            entropy=-torch.linalg.vecdot(logprobs.exp(), logprobs.clamp(min=-1e4)),
            top_logprobs=logprobs.gather(1, targets.top_ids.clamp(min=0)),
            router_logits=getattr(output, "router_logits", None) or (),
        )

    def paths(self, row: Row) -> list[Tensor]:
        width = row.inputs["input_ids"].shape[1]
        return [torch.arange(end - end % width, end + 1) for end in row.last_positions.tolist()]
