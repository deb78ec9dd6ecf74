"""The packed path against plain transformers, which also pins the seams of TRL that we use."""

import random
from dataclasses import replace

import pytest
import torch

from scrimmage.errors import ScrimmageError
from scrimmage.spec import JobSpec
from scrimmage_trainer.bridge import Learner, attention, forward
from scrimmage_trainer.bridge.forward import trained_logprobs
from scrimmage_trainer.bridge.packing import pack
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.snapshot import Snapshot
from tests.models import (
    load_reference,
    reference_logprobs,
    with_uneven_vectors,
    write_random_adapter,
)
from tests.support import tiny_job
from tests.tiny_model import write_tiny_model
from tests.trainer.helpers import trajectory, turn

TEMPERATURE = 0.6


def make_learner(model, folder, **training):
    """With a random adapter, and the same weights in plain PEFT."""
    training = {"steps": 1, "lora": {"rank": 8, "alpha": 4}} | training
    spec = JobSpec.parse(tiny_job(model, training=training, sampling={"temperature": TEMPERATURE}))
    adapter = folder / write_random_adapter(model, folder)
    learner = Learner(spec, folder, lambda: None)
    learner.load_adapter(Snapshot.read(adapter, 0))
    reference = load_reference(model, adapter)
    for name, parameter in reference.named_parameters():
        parameter.requires_grad_("lora_" in name)
    return learner, reference


def branching_samples(reference):
    """Two groups whose episodes part at different turns, with the reference as their sampler."""
    rng = random.Random(0)
    samples = []
    for group in range(2):
        for _ in range(5):
            ids, turns = [], []
            for n in range(rng.randint(1, 4)):
                context = [20 + n] * 5 if n else [7] * 10 + [30 + group] * 8
                reply = [40, rng.randrange(50, 52), 41][: rng.choice([2, 3, 3])]
                ids += context + reply
                rows = reference_logprobs(reference, ids, TEMPERATURE)[-len(reply) :].detach()
                tops = [
                    dict(zip(t.indices.tolist(), t.values.tolist(), strict=True))
                    for t in (r.topk(8) for r in rows)
                ]
                turns.append(turn(context, reply, rows[range(len(reply)), reply].tolist(), tops))
            samples.append(Sample(trajectory(*turns), advantage=rng.uniform(-1, 1)))
    return [*samples, samples[0]]


def unpacked_logprobs(reference, sample, temperature=TEMPERATURE):
    ids, mask = sample.trajectory.ids, torch.tensor(sample.trajectory.loss_mask[1:]).bool()
    return reference_logprobs(reference, ids, temperature)[range(len(ids) - 1), ids[1:]][mask]


def one_step(learner, samples):
    """Returns the step's gradients, before clipping, and its report."""
    gradients, updates = {}, []
    for name, parameter in learner.model.named_parameters():
        if parameter.requires_grad:
            parameter.register_post_accumulate_grad_hook(
                lambda each, name=name: gradients.update({name: each.grad.clone()})
            )
    learner.train(0, lambda: samples, updates.append)
    (update,) = updates
    return gradients, update


@pytest.mark.parametrize(
    ("settings", "training"),
    [
        ({}, {"token_budget": 4096}),
        ({}, {"token_budget": 64}),
        ({"model_type": "qwen3"}, {"token_budget": 64, "gradient_checkpointing": True}),
        ({"model_type": "mistral", "sliding_window": 12}, {}),
        ({"model_type": "qwen2"}, {}),
        ({"model_type": "olmo2"}, {}),
    ],
    ids=[
        "one row",
        "many rows",
        "qwen3 with checkpointing",
        "sliding window",
        "biases",
        "another design",
    ],
)
def test_logprobs_and_gradients_equal_the_unpacked_ones(tmp_path, monkeypatch, settings, training):
    monkeypatch.setattr(attention, "SHORTEST_PIECE", 8)
    monkeypatch.setattr(forward, "CPU_VOCABULARY_SLICE", 100)
    model = with_uneven_vectors(write_tiny_model(tmp_path / "model", **settings))
    learner, reference = make_learner(model, tmp_path, **training)
    samples = branching_samples(reference)
    logprobs = [unpacked_logprobs(reference, sample) for sample in samples]
    tokens = sum(map(len, logprobs))
    objective = sum(s.advantage * each.sum() for s, each in zip(samples, logprobs, strict=True))
    (-objective / tokens).backward()

    for row in pack(samples, training.get("token_budget", 4096)):
        packed = trained_logprobs(learner.model, row.inputs)
        torch.testing.assert_close(packed, row.inputs["old_log_probs"][0], atol=1e-4, rtol=0)
    gradients, update = one_step(learner, samples)
    expected = {
        name: each.grad for name, each in reference.named_parameters() if each.requires_grad
    }
    torch.testing.assert_close(gradients, expected, atol=1e-5, rtol=1e-3)
    assert (update.trained_tokens, update.masked_tokens) == (tokens, 0)
    assert update.logprob_gap < 1e-4


def test_the_fused_layers_hold_in_bfloat16_as_on_a_gpu(tmp_path):
    model = with_uneven_vectors(write_tiny_model(tmp_path / "model", "qwen3"))
    learner, reference = make_learner(model, tmp_path)
    (row,) = pack(branching_samples(reference), 4096)
    adapter = [each for each in learner.model.parameters() if each.requires_grad]

    def logprobs_and_gradient():
        logprobs = trained_logprobs(learner.model, row.inputs)
        return logprobs, torch.cat(
            [x.flatten() for x in torch.autograd.grad(logprobs.sum(), adapter)]
        )

    exact = logprobs_and_gradient()
    for parameter in learner.model.parameters():
        parameter.data = parameter.data if parameter.requires_grad else parameter.data.bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        rounded = logprobs_and_gradient()
    for wanted, found in zip(exact, rounded, strict=True):
        assert 0 < (found - wanted).norm() / wanted.norm() < 0.03


def test_shared_tokens_are_computed_once_and_the_head_sees_only_trained_ones(
    tiny_model, tmp_path, monkeypatch
):
    from trl.trainer import utils

    learner, _ = make_learner(tiny_model, tmp_path)
    samples = [Sample(trajectory(turn([7] * 100, [40 + n, 41]))) for n in range(8)]
    (row,) = pack(samples, 4096)
    assert row.inputs["input_ids"].shape == (1, 99 + 8 * 3)

    scored, head = [], utils._ChunkedLogProbFunction.apply
    monkeypatch.setattr(
        utils._ChunkedLogProbFunction,
        "apply",
        lambda hidden, *rest: scored.append(len(hidden)) or head(hidden, *rest),
    )
    trained_logprobs(learner.model, row.inputs)
    assert scored == [8 * 2]


def test_the_warm_start_imitates_at_temperature_one_and_lowers_its_loss(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path, token_budget=64)
    samples = branching_samples(reference)
    expected = -torch.cat([unpacked_logprobs(reference, each, 1.0) for each in samples]).mean()
    first, *_, last = learner.imitate([[each.trajectory for each in samples]] * 3)
    assert first == pytest.approx(expected.item(), abs=1e-4)
    assert last < first


def test_a_sample_longer_than_the_budget_is_still_trained():
    samples = [Sample(trajectory(turn([n] * 100, [40, 41]))) for n in (7, 8)]
    assert [row.trained_tokens for row in pack(samples, 64)] == [2, 2]


def test_masked_tokens_are_counted_and_stale_ones_stay_out_of_the_gap(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path)
    fresh = branching_samples(reference)[0]
    first = fresh.trajectory.turns[0]
    far_off = [first.reply.logprobs[0] + 3, *first.reply.logprobs[1:]]
    stale = Sample(trajectory(replace(first, reply=replace(first.reply, logprobs=far_off))), 1.0, 1)
    _, update = one_step(learner, [fresh, stale])
    assert update.masked_tokens == 1
    assert update.logprob_gap < 1e-4


def test_a_resumed_learner_takes_the_same_steps(tiny_model, tmp_path):
    settings = {"steps": 3, "schedule": "linear"}
    steady, reference = make_learner(tiny_model, tmp_path, **settings)
    samples, saved, rates = branching_samples(reference), [], []

    def save(update):
        saved.append((steady.snapshot(0), steady.optimizer_state()))
        rates.append(update.learning_rate)

    steady.train(0, lambda: samples, save)
    assert rates == pytest.approx([1e-4, 2e-4 / 3, 1e-4 / 3])

    resumed, _ = make_learner(tiny_model, tmp_path, **settings)
    resumed.load_adapter(saved[0][0])
    resumed.load_optimizer(saved[0][1])
    resumed.train(1, lambda: samples, lambda _: None)
    torch.testing.assert_close(resumed.model.state_dict(), steady.model.state_dict())


def test_an_inherited_adapter_keeps_its_effect_under_another_alpha(tiny_model, tmp_path):
    learner, reference = make_learner(tiny_model, tmp_path, lora={"rank": 8, "alpha": 32})
    (row,) = pack(branching_samples(reference), 4096)
    packed = trained_logprobs(learner.model, row.inputs)
    torch.testing.assert_close(packed, row.inputs["old_log_probs"][0], atol=1e-4, rtol=0)
    with pytest.raises(ScrimmageError, match="rank 8"):
        make_learner(tiny_model, tmp_path, lora={"rank": 4})
