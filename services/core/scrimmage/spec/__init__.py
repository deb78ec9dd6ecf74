"""The job: one description of a training run for YAML, JSON, REST and Python."""

from scrimmage.spec.games import GameSpec, Opponent, WeightedGame
from scrimmage.spec.job import (
    BUILT_IN_REWARDS,
    DEFAULT_MODEL,
    DEFAULT_REWARDS,
    OUTCOME_REWARDS,
    JobSpec,
    describe_error,
)
from scrimmage.spec.loss import Advantage, Loss
from scrimmage.spec.play import Evaluation, Sampling
from scrimmage.spec.section import Section
from scrimmage.spec.training import MAX_LORA_RANK, Lora, Resources, Training, Vllm
from scrimmage.spec.warm_start import WarmStart

__all__ = [
    "BUILT_IN_REWARDS",
    "DEFAULT_MODEL",
    "DEFAULT_REWARDS",
    "MAX_LORA_RANK",
    "OUTCOME_REWARDS",
    "Advantage",
    "Evaluation",
    "GameSpec",
    "JobSpec",
    "Lora",
    "Loss",
    "Opponent",
    "Resources",
    "Sampling",
    "Section",
    "Training",
    "Vllm",
    "WarmStart",
    "WeightedGame",
    "describe_error",
]
