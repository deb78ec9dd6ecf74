"""Our update against `GRPOTrainer`'s padded one, on a random model. It downloads nothing.

With a GPU the model has Qwen3-1.7B's shape, in bfloat16. Without one it is tiny, which only shows
that the benchmark runs. Our log-probabilities and gradients are first checked against PEFT's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks import Measurement
from benchmarks._harness import (
    Figures,
    Side,
    forget_peak_memory,
    in_own_process,
    matmul_flops,
    medians,
    peak_megabytes,
)
from benchmarks._jobs import JOB
from benchmarks._random_model import check_against_peft, recorded_samples, write_random_model
from benchmarks._replay import forward_flops
from benchmarks._stock import as_rollout, stock_trainer
from scrimmage.spec import JobSpec
from scrimmage_trainer.learner import Learner, PolicyLoss

ON_GPU = torch.cuda.is_available()
DEVICE, DTYPE = ("cuda", torch.bfloat16) if ON_GPU else ("cpu", torch.float32)
GROUPS, EPISODES_PER_PASS = (8, 16) if ON_GPU else (2, 4)


def measured(update: Callable[[], object]) -> Side:
    def side() -> Figures:
        torch.cuda.reset_peak_memory_stats() if ON_GPU else forget_peak_memory()
        began = time.perf_counter()
        update()
        if ON_GPU:
            torch.cuda.synchronize()
        seconds = time.perf_counter() - began
        memory = torch.cuda.max_memory_allocated() / 1e6 if ON_GPU else peak_megabytes()
        return {"seconds": seconds, "memory": memory}

    side()  # kernels are chosen and compiled on first use
    return side


@contextmanager
def our_update(folder: Path, model: str) -> Iterator[Side]:
    samples = recorded_samples(GROUPS)
    # As many tokens in a pass as the baseline has.
    budget = EPISODES_PER_PASS * max(len(sample.trajectory.ids) for sample in samples)
    training = JOB["training"] | {"steps": 1, "token_budget": budget}
    spec = JobSpec.parse({"model": model, "game": "wordle", "training": training})
    learner = Learner(spec, folder, lambda: None)
    check_against_peft(learner, model, samples[:4])
    side = measured(lambda: learner.step(samples, PolicyLoss.of(spec), spec.training.learning_rate))
    peak = matmul_flops(DEVICE, DTYPE, 8192 if ON_GPU else 1536)
    limit = 2 * forward_flops(learner.model, samples) / peak
    yield lambda: side() | {"limit": limit}


@contextmanager
def stock_update(folder: Path, model: str) -> Iterator[Side]:
    samples = recorded_samples(GROUPS)
    played = [sample.trajectory for sample in samples]
    rollout = as_rollout(played, [sample.advantage for sample in samples])
    loaded = AutoModelForCausalLM.from_pretrained(model, dtype=DTYPE).to(DEVICE)
    tokenizer = AutoTokenizer.from_pretrained(model)
    trainer = stock_trainer(
        loaded, tokenizer, folder, lambda: rollout, len(samples), EPISODES_PER_PASS
    )
    yield measured(trainer.train)


def measure() -> Iterator[Measurement]:
    with TemporaryDirectory() as model:
        write_random_model(model, full_size=ON_GPU)
        with (
            in_own_process(our_update, model, threads=1) as ours,
            in_own_process(stock_update, model, threads=1) as stock,
        ):
            sides = list(medians(ours=ours, stock=stock).values())
    tokens = sum(len(sample.trajectory.ids) for sample in recorded_samples(GROUPS))
    name = "gpu_update" if ON_GPU else "tiny_cpu_update"
    speeds = [tokens / side["seconds"] for side in sides]
    yield Measurement(name, speeds[0], speeds[1], "episode tokens/s")
    yield Measurement(f"{name}_memory", sides[0]["memory"], sides[1]["memory"], "MB", False)
    shares = [100 * sides[0]["limit"] / side["seconds"] for side in sides]
    yield Measurement(f"{name}_mfu", shares[0], shares[1], "% of peak spent on needed products")
