"""The only package that imports TRL. Each private seam that it uses has a contract test."""

from scrimmage_trainer.bridge.grpo import SAMPLER_ALTERNATIVES
from scrimmage_trainer.bridge.learner import Learner

__all__ = ["SAMPLER_ALTERNATIVES", "Learner"]
