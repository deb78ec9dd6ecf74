"""The model under training: its forward pass, its losses, its optimiser and its weights."""

from scrimmage.process.imports import without_collection

with without_collection():
    from scrimmage_trainer.learner.distributed import open_learner
    from scrimmage_trainer.learner.learner import Learner
    from scrimmage_trainer.learner.loss import Imitation, PolicyLoss
    from scrimmage_trainer.learner.sharding import keep_to_free_memory, uses_gpu
    from scrimmage_trainer.learner.weights import copy_base_model

__all__ = [
    "Imitation",
    "Learner",
    "PolicyLoss",
    "copy_base_model",
    "keep_to_free_memory",
    "open_learner",
    "uses_gpu",
]
