"""The learner against plain transformers, which also pins the parts of TRL that we use."""

import json
import math
from dataclasses import replace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file

from scrimmage.errors import ScrimmageError
from scrimmage.storage import locate
from scrimmage_trainer.learner import Imitation, Learner, trl_parts
from scrimmage_trainer.learner.fused import piece_attention
from scrimmage_trainer.learner.packing import pack, pad
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.snapshot import Snapshot
from tests.models import load_reference, with_uneven_vectors, write_random_adapter
from tests.tiny_model import write_tiny_model
from tests.trainer.helpers import trajectory, turn
from tests.trainer.learning import (
    TEMPERATURE,
    branching_samples,
    distance,
    first_moments,
    job_for,
    loss_of,
    make_learner,
    one_step,
    policy_gradient,
    unpacked_logprobs,
)


def gap_to(learner, reference):
    """The largest difference between their log-probabilities."""
    (row,) = learner.stepper.forward.rows(branching_samples(reference), 4096)
    return (learner.stepper.score(row, TEMPERATURE).logprobs - row.targets.logprobs).abs().max()


def trained_weights(learner):
    return {name: value.clone() for name, value in learner.gather_weights().items()}


@pytest.mark.parametrize(
    ("settings", "training"),
    [
        ({}, {"token_budget": 4096}),
        ({}, {"token_budget": 64}),
        ({"model_type": "qwen3"}, {"token_budget": 64, "gradient_checkpointing": True}),
        ({"model_type": "mistral", "sliding_window": 12}, {}),
        ({"model_type": "qwen2", "attention_dropout": 0.5}, {}),
        ({"model_type": "olmo2"}, {"gradient_checkpointing": True}),
    ],
    ids=[
        "one row",
        "many rows",
        "qwen3 with checkpointing",
        "sliding window",
        "biases and dropout",
        "another design",
    ],
)
def test_logprobs_and_gradients_equal_the_unpacked_ones(tmp_path, monkeypatch, settings, training):
    monkeypatch.setitem(piece_attention.QUERIES_PER_PIECE, "cpu", 8)
    monkeypatch.setattr(trl_parts, "CPU_VOCABULARY_SLICE", 100)
    model = with_uneven_vectors(write_tiny_model(tmp_path / "model", **settings))
    learner, reference = make_learner(model, tmp_path, **training)
    assert learner.why_padded is None
    assert gap_to(learner, reference) < 1e-4
    samples = branching_samples(reference)
    gradients, update = one_step(learner, samples)
    torch.testing.assert_close(gradients, policy_gradient(reference, samples), atol=1e-5, rtol=1e-3)
    tokens = sum(sum(sample.trajectory.loss_mask) for sample in samples)
    assert (update.trained_tokens, update.masked_tokens) == (tokens, 0)
    assert update.logprob_gap < 1e-4


def test_the_fused_layers_hold_in_bfloat16_as_on_a_gpu(tmp_path):
    model = with_uneven_vectors(write_tiny_model(tmp_path / "model", "qwen3"))
    learner, reference = make_learner(model, tmp_path)
    samples = branching_samples(reference)
    for parameter in learner.model.parameters():
        parameter.data = parameter.data if parameter.requires_grad else parameter.data.bfloat16()
    gradients, update = one_step(learner, samples)
    assert 1e-4 < distance(gradients, policy_gradient(reference, samples)) < 0.1
    assert 1e-4 < update.logprob_gap < 0.05


def test_the_fused_layers_follow_pefts_switches(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path)
    with learner.model.disable_adapter():
        assert gap_to(learner, load_reference(tiny_model)) < 1e-4
    assert gap_to(learner, reference) < 1e-4

    other = tmp_path / write_random_adapter(tiny_model, tmp_path, seed=1, rank=4)
    learner.model.load_adapter(other, "other")
    learner.model.set_adapter("other")
    assert gap_to(learner, load_reference(tiny_model, other)) < 1e-4


def test_checkpointing_keeps_few_activations_under_the_fused_layers(tiny_model, tmp_path):
    def kept(**training):
        learner, reference = make_learner(tiny_model, tmp_path, **training)
        (row,), sizes = pack(branching_samples(reference), 4096), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), int):
            learner.stepper.score(row, 1.0)
        return sum(sizes)

    assert kept(gradient_checkpointing=True) < kept() / 4


def test_shared_tokens_are_computed_once_and_the_head_sees_only_trained_ones(
    tiny_model, tmp_path, monkeypatch
):
    from trl.kernels import ChunkedLogProbFunction

    learner, _ = make_learner(tiny_model, tmp_path)
    samples = [Sample(trajectory(turn([7] * 100, [40 + n % 8, 41]))) for n in range(16)]
    (row,) = pack(samples, 4096)
    assert row.inputs["input_ids"].shape == (1, 99 + 8 * 3)

    scored, head = [], ChunkedLogProbFunction.apply
    monkeypatch.setattr(
        ChunkedLogProbFunction,
        "apply",
        lambda hidden, *rest: scored.append(len(hidden)) or head(hidden, *rest),
    )
    assert len(learner.stepper.score(row, 1.0).logprobs) == 16 * 2
    assert scored == [8 * 2]


def test_the_warm_start_imitates_at_temperature_one_and_lowers_its_loss(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path, token_budget=64)
    samples = branching_samples(reference)
    expected = -torch.cat([unpacked_logprobs(reference, sample, 1.0) for sample in samples]).mean()
    first, *_, last = (learner.step(samples, Imitation(), 5e-3).loss for _ in range(3))
    assert first == pytest.approx(expected.item(), abs=1e-4)
    assert last < first


@pytest.mark.parametrize("rows", [pack, pad])
def test_a_sample_longer_than_the_budget_is_still_trained(rows):
    samples = [Sample(trajectory(turn([n] * 100, [40, 41]))) for n in (7, 8)]
    assert [len(row.positions) for row in rows(samples, 64)] == [2, 2]


def test_masked_tokens_are_counted_and_stale_ones_stay_out_of_the_gap(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path)
    fresh = branching_samples(reference)[0]
    first = fresh.trajectory.turns[0]
    far_off = [first.reply.logprobs[0] + 3, *first.reply.logprobs[1:]]
    stale = Sample(trajectory(replace(first, reply=replace(first.reply, logprobs=far_off))), 1.0, 1)
    _, update = one_step(learner, [fresh, stale])
    assert (update.masked_tokens, update.clipped_rate) == (1, 1 / update.trained_tokens)
    assert update.logprob_gap < 1e-4


def test_a_resumed_learner_takes_the_same_steps(tiny_model, tmp_path):
    steady, reference = make_learner(tiny_model, tmp_path, weight_decay=0.1)
    samples = branching_samples(reference)
    steady.step(samples, loss_of(), 1e-4)
    resumed, _ = make_learner(tiny_model, tmp_path, weight_decay=0.1)
    resumed.load_weights(steady.snapshot(1))
    steady.save_optimizer(locate(tmp_path))
    resumed.load_optimizer(locate(tmp_path))
    for learner in (steady, resumed) * 2:
        learner.step(samples[::2], loss_of(), 1e-3)
    torch.testing.assert_close(resumed.model.state_dict(), steady.model.state_dict())


def test_a_gradient_that_is_not_finite_changes_nothing(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path, token_budget=64)
    samples = branching_samples(reference)
    expected, _ = one_step(learner, samples)
    before = trained_weights(learner), first_moments(learner)
    assert learner.step([*samples, replace(samples[0], advantage=math.nan)], loss_of(), 0.1) is None
    after = trained_weights(learner), first_moments(learner)
    torch.testing.assert_close(after, before, atol=0, rtol=0)
    assert distance(one_step(learner, samples)[0], expected) == 0


@pytest.mark.parametrize("max_grad_norm", [0, 0.01])
def test_the_gradient_is_clipped_to_the_jobs_norm(tiny_model, tmp_path, max_grad_norm):
    learner, reference = make_learner(tiny_model, tmp_path, max_grad_norm=max_grad_norm)
    _, update = one_step(learner, branching_samples(reference))
    applied = 10 * torch.cat([moment.flatten() for moment in first_moments(learner).values()])
    assert update.grad_norm > 1
    assert applied.norm().item() == pytest.approx(max_grad_norm or update.grad_norm, rel=1e-3)


def test_weight_decay_shrinks_matrices_and_leaves_norms_alone(tiny_model, tmp_path):
    learner = Learner(job_for(tiny_model, lora=None, weight_decay=0.5), tmp_path, int)
    before = trained_weights(learner)
    learner.step([Sample(trajectory(turn()), advantage=0.0)], loss_of(), 0.1)
    shrunk = {name: value * (0.95 if value.ndim == 2 else 1) for name, value in before.items()}
    torch.testing.assert_close(trained_weights(learner), shrunk)


@pytest.mark.parametrize("lora", [{"rank": 8}, None], ids=["lora", "full weights"])
def test_kl_starts_at_zero_and_its_reference_stays_put(tiny_model, tmp_path, lora):
    learner = Learner(job_for(tiny_model, lora=lora), tmp_path, int)
    samples, loss = branching_samples(load_reference(tiny_model)), loss_of(kl=0.1)
    learner.freeze_reference()
    start = learner.snapshot(0)
    first, second = (learner.step(samples, loss, 1e-4).kl for _ in range(2))
    learner.load_weights(start)
    assert (first, second > 0, learner.step(samples, loss, 0.0).kl) == (0, True, 0)


def test_only_the_target_modules_are_adapted(tiny_model, tmp_path):
    targets = ["v_proj", "layers.0.mlp.up_proj"]
    config = LoraConfig(r=8, lora_alpha=4, target_modules=targets, init_lora_weights=False)
    reference = get_peft_model(load_reference(tiny_model), config)
    reference.save_pretrained(tmp_path / "adapter")
    adapter, samples = Snapshot.read(tmp_path / "adapter", 0), branching_samples(reference)
    lora = {"rank": 8, "alpha": 4, "target_modules": targets}
    learner = Learner(job_for(tiny_model, lora=lora), tmp_path, int)
    learner.load_weights(adapter)
    assert distance(one_step(learner, samples)[0], policy_gradient(reference, samples)) < 1e-4
    saved = learner.snapshot(1)
    assert gap_to(learner, load_reference(tiny_model, saved.files.folder)) < 1e-4
    assert len(load_file(saved.files.folder / "adapter_model.safetensors")) == 2 * 3

    wider = Learner(job_for(tiny_model), tmp_path, int)
    wider.load_weights(adapter)
    assert gap_to(wider, reference) < 1e-4
    with pytest.raises(ScrimmageError, match=r"training\.lora\.target_modules covers"):
        learner.load_weights(wider.snapshot(0))
    with pytest.raises(ScrimmageError, match=r"named vproj .* Did you mean 'v_proj'"):
        Learner(job_for(tiny_model, lora={"target_modules": ["q_proj", "vproj"]}), tmp_path, int)


def test_an_inherited_adapter_keeps_its_effect_or_is_refused(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path, lora={"rank": 8, "alpha": 32})
    assert gap_to(learner, reference) < 1e-4
    with pytest.raises(ScrimmageError, match="rank 8"):
        make_learner(tiny_model, tmp_path, lora={"rank": 4})

    file = tmp_path / write_random_adapter(tiny_model, tmp_path) / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"use_rslora": True}))
    with pytest.raises(ScrimmageError, match="use_rslora"):
        learner.load_weights(Snapshot.read(file.parent, 0))
