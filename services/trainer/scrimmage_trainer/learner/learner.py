"""The model under training, as the rest of the trainer sees it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor
from transformers import AutoTokenizer

from scrimmage.errors import ScrimmageError, model_load_advice
from scrimmage.run_folder import SCRATCH
from scrimmage.spec import JobSpec
from scrimmage.storage import Location
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.learner import model as models
from scrimmage_trainer.learner.loss import Objective
from scrimmage_trainer.learner.optimizer import Optimizer
from scrimmage_trainer.learner.probe import choose_forward
from scrimmage_trainer.learner.reference import Reference
from scrimmage_trainer.learner.sharding import Processes
from scrimmage_trainer.learner.step import Stepper
from scrimmage_trainer.learner.weights import AdapterWeights, FullWeights, perturb
from scrimmage_trainer.samples import Sample, Update
from scrimmage_trainer.storage.snapshot import Files, Snapshot


class Learner:
    def __init__(self, spec: JobSpec, folder: Path, between_rows: Callable[[], None]) -> None:
        """`between_rows` runs before each forward pass. If it raises, the weights are unchanged."""
        training, lora = spec.training, spec.training.lora
        self._scratch = folder / SCRATCH
        self._processes = processes = Processes(spec)
        device = processes.device
        bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(spec.model)
            with processes.loading(spec.model):
                base = models.load_model(spec, bfloat16)
            self.model = models.add_lora(base, lora) if lora else base
        except (OSError, ValueError) as error:
            raise ScrimmageError(model_load_advice(spec.model, error)) from error
        self.eos_ids = models.eos_ids(base, self.tokenizer)
        self._weights = (
            AdapterWeights(self.model, spec.model, lora)
            if lora
            else FullWeights(base, self.tokenizer)
        )
        self._is_adapter = lora is not None
        """Whether what is trained is small enough to copy, so that a thread can save the copy."""
        self._snapshots = ThreadPoolExecutor(1, "snapshots")
        if device.type == "cpu":
            models.tune_for_cpu(base)
        processes.place(base)
        # Under a LoRA the weights are in bfloat16 already, and autocast would only widen the norms.
        choice = choose_forward(base, self.tokenizer, processes, bfloat16 and not lora)
        self.packed_gap = choice.packed_gap
        self.why_padded = choice.why_padded
        """Why the model trains by the plain, padded path. None if it is packed."""
        if training.gradient_checkpointing:
            models.recompute_activations(base)
        self._optimizer = Optimizer(self.model, training, processes)
        self.stepper = Stepper(
            choice.forward,
            self._optimizer,
            processes,
            training.token_budget,
            base.config.get_text_config(),
            between_rows,
        )

    def step(self, samples: list[Sample], loss: Objective, learning_rate: float) -> Update | None:
        """None if the step was skipped, because its gradient wasn't finite."""
        return self.stepper.step(samples, loss, learning_rate)

    @property
    def can_save_after_error(self) -> bool:
        """Whether a step that raised changed nothing. Other processes may still be inside it."""
        return self._processes.count == 1 and not self._optimizer.mid_step

    def logprobs(self, trajectory: Trajectory) -> list[float]:
        """Of its sampled tokens, at temperature 1."""
        (row,) = self.stepper.forward.rows([Sample(trajectory)], 0)
        with torch.no_grad():
            logprobs: list[float] = self.stepper.forward(row, 1.0).logprobs.tolist()
        self._processes.reshard()
        return logprobs

    def perturbed(self, adapter: Snapshot, strength: float, step: int) -> Snapshot:
        return Snapshot(step, Files.temporary(self._scratch, partial(perturb, adapter, strength)))

    def tokenizer_files(self) -> Files:
        return Files.temporary(self._scratch, self.tokenizer.save_pretrained)

    def reset_optimizer(self) -> None:
        self._optimizer.reset()

    def freeze_reference(self) -> None:
        """From now on, KL is measured against the weights as they are."""
        self.stepper.reference = Reference(self._optimizer.parameters, self._processes)

    def snapshot(self, step: int) -> Snapshot:
        """An adapter's files are written beside the next update."""
        save = partial(self._weights.save, self.model, self.gather_weights())
        write = partial(Files.temporary, self._scratch, save)
        return Snapshot(step, self._snapshots.submit(write) if self._is_adapter else write())

    def load_weights(self, snapshot: Snapshot) -> None:
        self.set_weights(self._weights.read(self.model, snapshot))

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        """The first process's. The others need only their shapes and types."""
        own = ((name, self._processes.from_first(whole)) for name, whole in weights.items())
        self._weights.assign(self.model, own)

    def save_optimizer(self, checkpoint: Location) -> None:
        """Returns once every process's part is stored."""
        self._save_moments(self._optimizer.moments(), checkpoint)

    def copy_optimizer(self) -> Callable[[Location], None] | None:
        """A `save_optimizer` for the state as it is now, which any thread may call later.

        None for full weights, whose moments are too large to copy, and for several processes,
        whose collectives would cross with those of the next step.
        """
        if not self._is_adapter or self._processes.count > 1:
            return None
        moments = self._optimizer.moments()
        copies = {name: moment.to("cpu", copy=True) for name, moment in moments.items()}
        return partial(self._save_moments, copies)

    def load_optimizer(self, checkpoint: Location) -> None:
        """Whichever processes saved it. Raises `ScrimmageError` if a file is cut or missing."""
        with self._empty_folder() as scratch, self._processes.together():
            self._optimizer.load(checkpoint, scratch)

    def gather_weights(self) -> dict[str, Tensor]:
        return {
            name: self._processes.gather(value, copy=self._is_adapter)
            for name, value in self._weights.parameters(self.model).items()
        }

    def _save_moments(self, moments: dict[str, Tensor], checkpoint: Location) -> None:
        with self._empty_folder() as scratch, self._processes.together():
            self._optimizer.save(moments, checkpoint, scratch)

    @contextmanager
    def _empty_folder(self) -> Iterator[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)
