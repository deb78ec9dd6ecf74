"""Load a job's model, and decide which of its weights are trained."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedModel,
    set_seed,
)
from transformers.pytorch_utils import Conv1D

from scrimmage.errors import ScrimmageError, suggest
from scrimmage.process.cpu import SpareCores, keep_freed_memory, prefer_onednn
from scrimmage.spec import JobSpec, Lora
from scrimmage.spec.training import is_named


def pretrained(name: str | Path, **options: Any) -> Any:
    """A language model inside a larger one stays there, so layers have the names vLLM expects."""
    config = AutoConfig.from_pretrained(name)
    wrapped = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    kind = AutoModelForImageTextToText if wrapped else AutoModelForCausalLM
    # Older versions of transformers choose PyTorch's kernel, which has no cap.
    if getattr(config.get_text_config(), "attn_logit_softcapping", None):
        options["attn_implementation"] = "eager"
    # Kernels for quantised weights, such as gpt-oss's, have no backward pass.
    if quantization := getattr(config, "quantization_config", None):
        config.quantization_config = quantization | {"dequantize": True}
    return kind.from_pretrained(name, config=config, **options)


def load_model(spec: JobSpec, bfloat16: bool) -> Any:
    """In eval mode for good: with dropout, we would score another policy than was sampled."""
    set_seed(spec.seed)
    # Trained weights stay in float32: bfloat16 would round a step of 1e-6 away.
    dtype = torch.bfloat16 if bfloat16 and spec.training.lora else torch.float32
    model = pretrained(spec.model, dtype=dtype).eval()
    if (quantizer := getattr(model, "hf_quantizer", None)) and not quantizer.is_trainable:
        raise ScrimmageError(
            f"{spec.model} is quantised in a way that can't be trained. Name the original model."
        )
    # Games are text, so a vision tower would get no gradient.
    text = {*_text_model(model).parameters(), *model.get_output_embeddings().parameters()}
    for parameter in set(model.parameters()) - text:
        parameter.requires_grad_(False)
    return model


def _text_model(model: Any) -> Any:
    text_config = model.config.get_text_config()
    parts = (part for part in model.modules() if isinstance(part, PreTrainedModel))
    return next(part for part in parts if part.config is text_config)


def add_lora(model: Any, lora: Lora) -> Any:
    """Changes `model` in place, and returns PEFT's wrapper around it."""
    names = _adaptable_layers(model)
    # PEFT would pass over a name that matches nothing, as long as another matches.
    for target in lora.target_modules or ():
        if not any(is_named(name, [target]) for name in names):
            advice = suggest(target, {name.rpartition(".")[2] for name in names})
            raise ScrimmageError(
                f"training.lora.target_modules: The model has no layer named {target} that can "
                f"be adapted. {advice}"
            )
    targets = [name for name in names if is_named(name, lora.target_modules or [name])]
    config = LoraConfig(
        r=lora.rank, lora_alpha=lora.alpha, target_modules=targets, task_type="CAUSAL_LM"
    )
    adapted = get_peft_model(model, config).eval()
    if _expert_blocks(model):  # PEFT shortens the names, and would later read them as experts'
        adapted.peft_config["default"].target_modules = set(targets)
    return adapted


def _adaptable_layers(model: Any) -> list[str]:
    """The language model's linear layers, but for those that a sampler wouldn't adapt."""
    head, blocks = model.get_output_embeddings(), _expert_blocks(model)
    unused = _never_called(model)
    return [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear | Conv1D)
        and layer.weight.requires_grad
        and layer is not head
        and layer not in unused
        and not name.startswith(blocks)
    ]


def _never_called(model: Any) -> set[Any]:
    """Layers whose weight a kernel or vLLM's decoding reads directly, passing over any adapter."""
    found = set()
    for part in model.modules():
        mamba = re.search("Mamba|Mixer", type(part).__name__)
        names = ("out_proj", "dt_proj") if mamba else ("kv_b_proj",)
        found |= {child for name, child in part.named_children() if name in names}
    return found


def _expert_blocks(model: Any) -> tuple[str, ...]:
    """What comes before the names of each layer's experts and router."""
    holders = [(name, part) for name, part in model.named_modules() if hasattr(part, "experts")]
    layers = decoder_layers(model)
    return tuple(
        f"{name}.{child}"
        for name, holder in holders
        for child in (("experts.", "router.") if holder in layers else ("",))
    )


def decoder_layers(model: Any) -> list[Any]:
    kinds = model._no_split_modules or ()
    return [layer for layer in _text_model(model).modules() if type(layer).__name__ in kinds]


def recompute_activations(model: Any) -> None:
    """Transformers' own switch works neither in eval mode nor on our fused layers."""
    for layer in decoder_layers(model):
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


def tune_for_cpu(model: Any) -> None:
    """Looks for spare cores at every layer, forward and backward, so one is soon handed back."""
    keep_freed_memory()
    prefer_onednn(torch)
    cores = SpareCores(torch.set_num_threads)

    def adjust(_layer: Any, _inputs: Any, output: Any) -> None:
        cores.adjust()
        if isinstance(output, Tensor) and output.requires_grad:
            output.register_hook(lambda _: cores.adjust())

    for layer in decoder_layers(model):
        layer.register_forward_hook(adjust)


def eos_ids(model: Any, tokenizer: Any) -> list[int]:
    """Every token that the model says may end its turn."""
    declared = model.generation_config.eos_token_id
    ids = declared if isinstance(declared, list) else [declared]
    return [token for token in dict.fromkeys([tokenizer.eos_token_id, *ids]) if token is not None]
