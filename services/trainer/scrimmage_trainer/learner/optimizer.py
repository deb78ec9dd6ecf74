"""AdamW over the trained weights, and its state in a checkpoint."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers import Trainer

from scrimmage.errors import ScrimmageError
from scrimmage.spec import Training
from scrimmage.storage import Location
from scrimmage_trainer.learner.sharding import Processes
from scrimmage_trainer.learner.tensor_files import RESTORE, SavedTensors, reading, save_tensors

SHARDS = "optimizer"
WHOLE = "optimizer.pt"
"""As the first release saved it."""
MOMENTS = ("exp_avg", "exp_avg_sq")


class Optimizer:
    def __init__(self, model: Any, training: Training, processes: Processes) -> None:
        self._processes = processes
        self._max_grad_norm = training.max_grad_norm or torch.inf
        # `WHOLE` numbers the weights by these two groups, as transformers forms them.
        decayed = set(Trainer.get_decay_parameter_names(None, model))
        trained = {name: value for name, value in model.named_parameters() if value.requires_grad}
        self._trained, self.parameters = trained, list(trained.values())
        groups = [
            {
                "params": [value for name, value in trained.items() if (name in decayed) == decays],
                "weight_decay": training.weight_decay * decays,
            }
            for decays in (True, False)
        ]
        self._adamw = torch.optim.AdamW(groups, fused=True)
        self.mid_step = False
        """True after a step that raised, which may have changed some moments and not others."""

    def clip_gradients(self) -> float:
        """Returns their norm before clipping."""
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, self._max_grad_norm)
        return float(self._processes.whole(norm))

    def step(self, learning_rate: float) -> None:
        for group in self._adamw.param_groups:
            group["lr"] = learning_rate
        self.mid_step = True
        self._adamw.step()
        self.mid_step = False

    def zero_grad(self) -> None:
        self._adamw.zero_grad()

    def reset(self) -> None:
        self._adamw.state.clear()

    def moments(self) -> dict[str, Tensor]:
        """All that a checkpoint needs, since the settings are the job's. A step changes them."""
        return {
            f"{name}.{kind}": value
            for name, weight in self._trained.items()
            for kind, value in self._adamw.state.get(weight, {}).items()
        }

    def save(self, moments: dict[str, Tensor], checkpoint: Location, scratch: Path) -> None:
        """`scratch` is an empty local folder."""
        save_tensors(moments, checkpoint / SHARDS, scratch, alone=self._processes.count == 1)

    def load(self, checkpoint: Location, scratch: Path) -> None:
        self.reset()  # or there would be two sets of moments in memory
        if (checkpoint / WHOLE).exists():
            state = self._read_whole(checkpoint / WHOLE, scratch)
        elif (checkpoint / SHARDS).names():
            state = self._read_shards(checkpoint / SHARDS)
        else:
            raise ScrimmageError(
                f"The checkpoint {checkpoint} has neither {SHARDS}/ nor {WHOLE}. {RESTORE}"
            )
        self._adamw.load_state_dict(self._adamw.state_dict() | {"state": state})

    def _read_shards(self, folder: Location) -> dict[int, dict[str, Tensor]]:
        saved = SavedTensors(folder)
        if not saved.names:  # before the first step
            return {}
        names = {weight: name for name, weight in self._trained.items()}
        weights = [weight for group in self._adamw.param_groups for weight in group["params"]]
        state = [
            {"step": torch.zeros(())} | {kind: torch.zeros_like(weight) for kind in MOMENTS}
            for weight in weights
        ]
        saved.load_into(
            {
                f"{names[weight]}.{kind}": value
                for weight, moments in zip(weights, state, strict=True)
                for kind, value in moments.items()
            }
        )
        return dict(enumerate(state))

    def _read_whole(self, file: Location, scratch: Path) -> Any:
        local = file if isinstance(file, Path) else scratch / WHOLE
        with reading(file):
            if local is not file:
                file.download(local)
            saved = torch.load(local, "cpu", weights_only=True, mmap=True)["state"]
        # Copied, since a tensor that stayed mapped would pin a checkpoint that is to be deleted.
        return tree_map_only(Tensor, lambda whole: self._processes.scatter(whole).clone(), saved)
