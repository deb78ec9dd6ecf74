"""The parts of a job that say which weights are trained, how, and where."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from scrimmage.spec.section import Section, fold_case

MAX_LORA_RANK = 256


class Lora(Section):
    rank: int = Field(default=16, ge=1, le=MAX_LORA_RANK)
    """The adapter's rank, on every linear layer but the output head."""
    alpha: float = Field(default=32, gt=0, le=4096)
    """The adapter's output is scaled by alpha / rank."""


class Training(Section):
    steps: int = Field(default=100, ge=0, le=1_000_000)
    """Optimiser steps. With 0 the job only evaluates, after its warm start if it has one."""
    groups_per_step: int = Field(default=8, ge=1, le=1024)
    """Whole groups in a step. A group whose rewards tie teaches nothing and is replaced."""
    num_generations: int = Field(default=8, ge=2, le=256)
    """Episodes in a group. They share one seed, so one puzzle."""
    learning_rate: float = Field(default=1e-5, gt=0, le=1)
    """AdamW's learning rate."""
    schedule: Annotated[Literal["constant", "linear", "cosine"], BeforeValidator(fold_case)] = (
        "constant"
    )
    """How the learning rate falls over the steps."""
    lora: Lora | None = Lora()
    """`null` trains every weight, which needs a sampler that serves no other job."""
    max_staleness: int = Field(default=1, ge=0, le=16)
    """How many steps sampling may run ahead of training. 0 is strictly on-policy."""
    token_budget: int = Field(default=2048, ge=64, le=1_000_000)
    """Tokens in one forward pass. It bounds memory and never changes the gradient."""
    gradient_checkpointing: bool = False
    """Recompute activations in the backward pass: less memory for more time."""
    checkpoint_every: int = Field(default=10, ge=1, le=1_000_000)
    """Steps between checkpoints."""
    max_tied_groups: int = Field(default=128, ge=2, le=1_000_000)
    """Tied groups in a row that end the job: as solved if they were won, else as failed."""


class Vllm(Section):
    mode: Annotated[Literal["server"], BeforeValidator(fold_case)] = "server"
    """Where the sampler runs: `server` is a separate one, which jobs may share."""


class Reporting(Section):
    pass


class Resources(Section):
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for the trainer. Defaults to 1 where there are GPUs, else 0."""
