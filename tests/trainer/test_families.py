"""Every family trains as plain transformers would train it, packed or padded."""

import json
import re
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from scrimmage_trainer.learner import Learner, forward
from scrimmage_trainer.learner.fused import tree_attention
from tests.families import FAMILIES
from tests.models import load_reference
from tests.support import ROOT
from tests.trainer.learning import (
    add_load_balancing,
    branching_samples,
    distance,
    job_for,
    one_step,
    policy_gradient,
    with_random_adapter,
)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_family_trains_as_in_plain_transformers(family, tmp_path):
    model = family.write(tmp_path / "model")
    learner = Learner(job_for(model, token_budget=96), tmp_path, int)
    assert ("padded" if learner.why_padded else "packed") == family.on_cpu, learner.why_padded
    reference = with_random_adapter(learner, model)
    samples = branching_samples(reference)[::2]
    gradients, update = one_step(learner, samples)
    add_load_balancing(reference, samples)
    assert update.logprob_gap < 1e-4
    assert distance(gradients, policy_gradient(reference, samples)) < 1e-4

    # vLLM refuses an adapter on fused experts or a router, and a vision tower has no gradient.
    saved = learner.snapshot(1)
    config = json.loads((saved.files.folder / "adapter_config.json").read_text())
    assert not config["target_parameters"]
    names = load_file(saved.files.folder / "adapter_model.safetensors")
    assert len(names) == len(gradients)
    unused = r"expert|router|\.gate\.|vision|kv_b_proj|mamba\.out_proj"
    assert [name for name in names if re.search(unused, name)] == []


def test_quantised_experts_are_unpacked_and_pass_gradients_on(tmp_path):
    model = Path(next(family for family in FAMILIES if family.name == "gpt-oss").write(tmp_path))
    weights = load_file(model / "model.safetensors")
    for name in [name for name in weights if re.search(r"experts\.\w+_proj$", name)]:
        experts, inputs, outputs = weights.pop(name).shape
        blocks = (experts, outputs, inputs // 32)
        weights[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full(blocks, 120, dtype=torch.uint8)
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    config = json.loads((model / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (model / "config.json").write_text(json.dumps(config))

    learner = Learner(job_for(str(model)), tmp_path, int)
    assert not getattr(learner.model, "is_quantized", False)
    gradients, _ = one_step(learner, branching_samples(load_reference(model))[::2])
    assert all(value.any() for name, value in gradients.items() if "lora_B" in name)


@pytest.mark.parametrize("name", ["Gemma 3, with a vision tower", "Qwen3.5", "Mixtral", "Bloom"])
def test_full_weights_get_plain_gradients_and_a_vision_tower_none(name, tmp_path):
    model = next(family for family in FAMILIES if family.name == name).write(tmp_path / "model")
    learner = Learner(job_for(model, lora=None, gradient_checkpointing=True), tmp_path, int)
    reference = load_reference(model)
    samples = branching_samples(reference)[::2]
    add_load_balancing(reference, samples)
    expected = policy_gradient(reference, samples)
    assert distance(one_step(learner, samples)[0], expected) < 1e-4
    trained = {name for name, value in learner.model.named_parameters() if value.requires_grad}
    assert trained == expected.keys()


def ignore_windows(monkeypatch):
    monkeypatch.setattr(forward.Window, "size", None)


def trust_longrope(monkeypatch):
    monkeypatch.setattr(forward.PaddedForward, "depends_on_length", lambda *_: False)


def break_attention(monkeypatch):
    monkeypatch.setattr(tree_attention, "attend_in_pieces", None)


def break_backward(monkeypatch):
    attend = tree_attention.attend_in_pieces

    def forward_only(*arguments, **options):
        output = attend(*arguments, **options)
        if output.requires_grad:
            output.register_hook(lambda _: 1 / 0)
        return output

    monkeypatch.setattr(tree_attention, "attend_in_pieces", forward_only)


@pytest.mark.parametrize(
    ("fault", "name", "reason"),
    [
        (ignore_windows, "Mistral, with a sliding window", "off by"),
        (trust_longrope, "Phi-3, with longrope", "off by"),
        (break_attention, "Qwen3", "raised TypeError"),
        (break_backward, "Gemma", "raised ZeroDivisionError"),
    ],
)
def test_a_fault_that_no_rule_foresees_is_measured_and_avoided(
    tmp_path, monkeypatch, fault, name, reason
):
    model = next(family for family in FAMILIES if family.name == name).write(tmp_path / "model")
    with monkeypatch.context() as patch:
        fault(patch)
        learner = Learner(job_for(model), tmp_path, int)
    assert reason in learner.why_padded
    reference = with_random_adapter(learner, model)
    samples = branching_samples(reference)[:3]
    assert distance(one_step(learner, samples)[0], policy_gradient(reference, samples)) < 1e-4


def test_the_manual_lists_each_family_with_its_path():
    page = (ROOT / "docs/reference/models.md").read_text()
    rows = [f"| {f.name} | {f.on_cpu} | {f.on_gpu or f.on_cpu} |" for f in FAMILIES]
    assert "\n".join(rows) in page, "\n".join(rows)
