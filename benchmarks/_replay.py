"""Our side of a step on recorded episodes: a job's own env, sampler, episode loop and learner."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks._harness import (
    Figures,
    Side,
    cpu_seconds,
    forget_peak_memory,
    matmul_flops,
    peak_megabytes,
)
from benchmarks._jobs import JOB, with_training
from benchmarks._recording import replay
from benchmarks._rollouts import local_rollouts
from benchmarks._wordle import Recording
from scrimmage.spec import JobSpec
from scrimmage_trainer.learner import Learner, PolicyLoss
from scrimmage_trainer.learner.packing import pack
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.snapshot import Snapshot


def forward_flops(model: Any, samples: list[Sample]) -> float:
    """The base model's matrix products in one forward pass, which the backward pass repeats.

    Each distinct prefix counts once, and the head at trained tokens only. Attention is left out.
    """
    (row,) = pack(samples, 10**6)
    layers = sum(
        parameter.numel() for name, parameter in model.named_parameters() if "base_layer" in name
    )
    head = model.get_output_embeddings().weight.numel()
    return float(2 * (layers * row.inputs["input_ids"].numel() + head * len(row.positions)))


@contextmanager
def our_step(folder: Path, weights: Path, settings: dict[str, Any]) -> Iterator[Side]:
    """`settings` are a job's `training`. The side takes a game and a recording."""
    job = with_training(JOB, steps=1, **settings)
    with local_rollouts(folder) as rollouts:
        learner = Learner(JobSpec.parse(job), folder, lambda: None)

        def step(game: object, recording: Recording) -> Figures:
            runner = rollouts.runner(job | {"game": game})
            spec = runner.spec
            learner.load_weights(Snapshot.read(weights, 0))
            began = cpu_seconds()
            adapter = rollouts.publish(learner.snapshot(next(rollouts.versions)))
            published = cpu_seconds()
            samples = rollouts.run(replay(runner, adapter, recording))
            sampled = cpu_seconds()
            forget_peak_memory()
            assert learner.step(samples, PolicyLoss.of(spec), spec.training.learning_rate)
            spent, memory = cpu_seconds() - began, peak_megabytes()
            (row,) = pack(samples, 10**6)
            return {
                "sampling": sampled - published,
                "step": spent,
                "memory": memory,
                "trainer_memory": peak_megabytes(alone=True),
                "turns": sum(len(sample.trajectory.turns) for sample in samples),
                "tokens": sum(len(sample.trajectory.ids) for sample in samples),
                "distinct": row.inputs["input_ids"].numel(),
                "limit": 3 * forward_flops(learner.model, samples) / matmul_flops(),
            }

        yield step
