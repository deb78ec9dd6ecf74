"""The weights that a job trains, to and from files: an adapter's, or all of the model's."""

import copy
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model_state_dict, set_peft_model_state_dict
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS, read_lora
from scrimmage.run_folder import link_or_copy
from scrimmage.spec import Lora
from scrimmage_trainer.learner.model import pretrained
from scrimmage_trainer.storage.snapshot import Snapshot


class AdapterWeights:
    def __init__(self, model: Any, base: str, lora: Lora) -> None:
        self.base, self.lora = base, lora
        # PEFT is asked once, as it takes longer to name the weights than we take to write them.
        weights = self.parameters(model)
        names = {id(weight): name for name, weight in weights.items()}
        stored = get_peft_model_state_dict(model, weights, save_embedding_layers=False)
        self._stored_as = {names[id(weight)]: name for name, weight in stored.items()}

    def parameters(self, model: Any) -> dict[str, Tensor]:
        return {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }

    def save(self, model: Any, weights: dict[str, Tensor], folder: Path) -> None:
        config: dict[str, Any] = model.peft_config["default"].to_dict()
        # vLLM serves an adapter only if this equals its own model argument.
        config |= {"base_model_name_or_path": self.base, "inference_mode": True}
        text = json.dumps(config, indent=2, sort_keys=True, default=sorted)
        (folder / ADAPTER_CONFIG).write_text(text, encoding="utf-8")
        _save_adapter({self._stored_as[name]: weight for name, weight in weights.items()}, folder)

    def read(self, model: Any, snapshot: Snapshot) -> dict[str, Tensor]:
        folder = snapshot.files.folder
        if not snapshot.is_adapter:
            raise ScrimmageError(
                f"{folder} holds no {ADAPTER_CONFIG}. If it is a whole model, set training.lora "
                "to null, or name it as the job's model."
            )
        theirs = read_lora(folder)
        if theirs.rank != self.lora.rank:
            raise ScrimmageError(
                f"The adapter to start from has rank {theirs.rank}. Set training.lora.rank to that."
            )
        try:
            saved = load_file(folder / ADAPTER_WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise ScrimmageError(f"Can't read {folder / ADAPTER_WEIGHTS}: {error}") from error
        own = {self._stored_as[name]: weight for name, weight in self.parameters(model).items()}
        names = {_unwrapped(name): name for name in own}
        saved = {names.get(name, name): weight for name, weight in saved.items()}
        saved = {name: saved[name] for name in saved if name in own or _acts(name, saved)}
        # PEFT would pass over a weight that has no place here, and so load another model.
        strays = [name for name in saved if name not in own or own[name].shape != saved[name].shape]
        if strays or not saved:
            raise ScrimmageError(
                f"The adapter in {folder} doesn't fit this job's, which has no place for "
                f"{strays[0] if strays else 'an empty one'}. Check that it was trained on "
                f"{self.base}, and that training.lora.target_modules covers its layers."
            )
        rescale = theirs.alpha / self.lora.alpha
        return {
            name: weight * rescale if "lora_B" in name else weight for name, weight in saved.items()
        }

    def assign(self, model: Any, weights: Iterable[tuple[str, Tensor]]) -> None:
        set_peft_model_state_dict(model, dict(weights))


def _save_adapter(weights: dict[str, Tensor], folder: Path) -> None:
    """Beside its config."""
    save_file(weights, folder / ADAPTER_WEIGHTS, {"format": "pt"})
    _share(folder, like=ADAPTER_CONFIG)


def _share(folder: Path, like: str) -> None:
    """safetensors lets only the owner read, and the sampler may run as another user."""
    for file in folder.glob("*.safetensors"):
        file.chmod((folder / like).stat().st_mode)


def _acts(name: str, adapter: dict[str, Tensor]) -> bool:
    """The first release put adapters on vision towers too, where they stayed zero."""
    up = adapter.get(name.replace("lora_A", "lora_B"))
    return "vision" not in name or up is None or bool(up.any())


def _unwrapped(name: str) -> str:
    """As a wrapped model's text-only class names a weight. The first release trained that class."""
    return name.replace(".language_model.", ".")


def perturb(adapter: Snapshot, strength: float, folder: Path) -> None:
    """Write the adapter with noise in every layer's up matrix. Its seed is fixed."""
    source, noise = adapter.files.folder, torch.Generator().manual_seed(0)
    weights = load_file(source / ADAPTER_WEIGHTS)
    for name, weight in weights.items():
        if "lora_B" in name:
            weights[name] = weight + strength * torch.randn(weight.shape, generator=noise)
    link_or_copy(source / ADAPTER_CONFIG, folder)
    _save_adapter(weights, folder)


def save_model(model: Any, parameters: dict[str, Tensor], folder: Path) -> None:
    stored = model.state_dict().keys()
    weights = parameters | {name: b.cpu() for name, b in model.named_buffers() if name in stored}
    # A tied head is written out too. vLLM on a CPU has a packed copy, which would go stale.
    first_names = {id(parameter): name for name, parameter in model.named_parameters()}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if name not in weights:
            weights[name] = weights[first_names[id(parameter)]].clone()
    model.save_pretrained(folder, state_dict=weights)
    _share(folder, like="config.json")


def copy_base_model(name: str, folder: Path) -> None:
    """For a dedicated sampler to go back to, since the original may leave a tied head out."""
    model = pretrained(name)
    save_model(
        model, {key: parameter.detach() for key, parameter in model.named_parameters()}, folder
    )


class FullWeights:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        # As they were before the trainer changed them: it replaces the attention, for one.
        self._config, self._tokenizer = copy.deepcopy((model.config, tokenizer))

    def parameters(self, model: Any) -> dict[str, Tensor]:
        return dict(model.named_parameters())

    def save(self, model: Any, weights: dict[str, Tensor], folder: Path) -> None:
        save_model(model, weights, folder)
        self._config.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def read(self, model: Any, snapshot: Snapshot) -> dict[str, Tensor]:
        folder = snapshot.files.folder
        if snapshot.is_adapter:
            raise ScrimmageError(
                f"{folder} holds an adapter, and this job trains full weights. Merge it with "
                "`scrimmage export`, and name the result as the job's model."
            )
        try:
            # Not read as plain tensors, since transformers renames and fuses some as it loads.
            stored = pretrained(folder, dtype=torch.float32).state_dict()
            stored, weights = {_unwrapped(name): weight for name, weight in stored.items()}, {}
            for name, parameter in model.named_parameters():
                if not parameter.requires_grad:
                    continue
                if (weight := stored[_unwrapped(name)]).shape != parameter.shape:
                    raise ValueError(f"{name} has the shape {tuple(weight.shape)}")
                weights[name] = weight
        except (OSError, ValueError, KeyError) as error:
            raise ScrimmageError(f"{folder} holds no weights of this model: {error}") from error
        return weights

    @torch.no_grad()
    def assign(self, model: Any, weights: Iterable[tuple[str, Tensor]]) -> None:
        for name, weight in weights:
            model.get_parameter(name).copy_(weight)
