"""The model under training, as the rest of the trainer sees it."""

import io
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load, save
from torch.optim.lr_scheduler import LambdaLR
from transformers import AutoModelForCausalLM, AutoTokenizer

from scrimmage.errors import ScrimmageError, model_load_advice
from scrimmage.spec import JobSpec
from scrimmage_trainer.bridge.forward import trained_logprobs, without_temperature
from scrimmage_trainer.bridge.grpo import WholeGroupTrainer, grpo_config
from scrimmage_trainer.bridge.packing import pack
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.samples import Sample, Update
from scrimmage_trainer.snapshot import Snapshot

SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda _: 1.0,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
}


class Learner:
    def __init__(self, spec: JobSpec, folder: Path, between_rows: Callable[[], None]) -> None:
        """`between_rows` runs before each forward pass. If it raises, the weights are unchanged."""
        self._spec = spec
        self._between_rows = between_rows
        if spec.resources.gpus and not torch.cuda.is_available():
            raise ScrimmageError(
                "The job asks for a GPU, and there is none. Set resources.gpus: 0."
            )
        args = grpo_config(spec, folder, spec.resources.gpus != 0 and torch.cuda.is_available())
        # With several visible, Trainer would use DataParallel, which TRL refuses.
        args._n_gpu = min(args.n_gpu, 1)
        lora = LoraConfig(
            r=spec.training.lora.rank,
            lora_alpha=spec.training.lora.alpha,
            target_modules="all-linear",
            task_type="CAUSAL_LM",
        )
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(spec.model)
            dtype = torch.bfloat16 if args.bf16 else torch.float32
            model = AutoModelForCausalLM.from_pretrained(spec.model, dtype=dtype)
            self._trainer = WholeGroupTrainer(model, self.tokenizer, lora, args, between_rows)
        except (OSError, ValueError) as error:
            raise ScrimmageError(model_load_advice(spec.model, error)) from error
        self.model = self._trainer.model
        self.eos_ids: list[int] = self._trainer.eos_token_ids
        self._optimizer = self._trainer.create_optimizer()

    def imitate(self, batches: list[list[Trajectory]]) -> Iterator[float]:
        """One supervised update for each batch, yielding its loss."""
        trainer = self._trainer
        parameters = [each for each in self.model.parameters() if each.requires_grad]
        optimizer = torch.optim.AdamW(
            parameters, self._spec.warm_start.learning_rate, weight_decay=0, fused=True
        )
        # Level at first, then falling over the last half, which settles the final weights.
        schedule = LambdaLR(optimizer, lambda step: min(1.0, 2 * (1 - step / len(batches))))
        if self._spec.training.gradient_checkpointing:
            self.model.activation_checkpointing_enable()
        self.model.train()
        for batch in batches:
            rows = pack(map(Sample, batch), self._spec.training.token_budget)
            tokens = sum(row.trained_tokens for row in rows)
            total = 0.0
            for row in rows:
                self._between_rows()
                with (
                    trainer.accelerator.autocast(),
                    without_temperature(self.model.get_base_model()),
                ):
                    logprobs = trained_logprobs(self.model, trainer._prepare_inputs(row.inputs))
                loss = -logprobs.sum() / tokens
                loss.backward()
                total += loss.item()
            if not torch.nn.utils.clip_grad_norm_(
                parameters, trainer.args.max_grad_norm
            ).isfinite():
                raise ScrimmageError("The warm start diverged. Lower warm_start.learning_rate.")
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            yield total

    def train(
        self,
        steps_done: int,
        next_samples: Callable[[], list[Sample]],
        after_update: Callable[[Update], None],
    ) -> None:
        """Run the job's remaining GRPO steps. Either callback may raise to end them."""
        training, trainer = self._spec.training, self._trainer
        shape = SCHEDULES[training.schedule]
        trainer.lr_scheduler = LambdaLR(
            self._optimizer, lambda step: shape((steps_done + step) / training.steps)
        )
        trainer.args.max_steps = training.steps - steps_done
        trainer.next_rows = lambda: pack(next_samples(), training.token_budget)
        trainer.after_update = after_update
        trainer.train()

    def snapshot(self, step: int) -> Snapshot:
        config: dict[str, Any] = self.model.peft_config["default"].to_dict()
        # vLLM serves an adapter only if this equals its own model argument.
        config |= {"base_model_name_or_path": self._spec.model, "inference_mode": True}
        weights = get_peft_model_state_dict(self.model, save_embedding_layers=False)
        return Snapshot(
            step,
            json.dumps(config, indent=2, sort_keys=True, default=sorted).encode(),
            save({name: each.cpu() for name, each in weights.items()}, {"format": "pt"}),
        )

    def load_adapter(self, snapshot: Snapshot) -> None:
        config, lora = json.loads(snapshot.config), self._spec.training.lora
        if config["r"] != lora.rank:
            raise ScrimmageError(
                f"The adapter to start from has rank {config['r']}. Set training.lora.rank to that."
            )
        rescale = config["lora_alpha"] / lora.alpha
        weights = {
            name: each * rescale if "lora_B" in name else each
            for name, each in load(snapshot.weights).items()
        }
        set_peft_model_state_dict(self.model, weights)

    def optimizer_state(self) -> bytes:
        buffer = io.BytesIO()
        torch.save(self._optimizer.state_dict(), buffer)
        return buffer.getvalue()

    def load_optimizer(self, state: bytes) -> None:
        saved = torch.load(io.BytesIO(state), map_location="cpu", weights_only=True)
        self._optimizer.load_state_dict(saved)
