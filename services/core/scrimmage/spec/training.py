"""The parts of a job that say which weights are trained, how, and where."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from scrimmage.spec.loss import Advantage, Loss, LossType, Scale
from scrimmage.spec.section import Section, added_field, fold_case, refusal

MAX_LORA_RANK = 256
MAX_STEPS = 1_000_000
MAX_KEPT_STEPS = 1000
MAX_GROUPS_PER_STEP = 1024
MAX_PROCESSES = 16
MAX_NODES = 32
DEFAULT_DATASET_SIZE = 1000
SAMPLERS_GPU_SHARE = 0.35
ALL_LINEAR = (["all-linear"], ["all_linear"])

Tracker = Literal[
    "azure_ml", "clearml", "codecarbon", "comet_ml", "dagshub", "dvclive", "flyte", "kubeflow",
    "mlflow", "neptune", "swanlab", "tensorboard", "trackio", "wandb",
]  # fmt: skip
"""As transformers names them."""


def is_named(layer: str, targets: Iterable[str]) -> bool:
    """A target is a layer's whole dotted name, or its last parts."""
    return f".{layer}".endswith(tuple(f".{target}" for target in targets))


class Lora(Section):
    rank: int = Field(default=16, ge=1, le=MAX_LORA_RANK)
    """The LoRA adapter's rank. A higher rank can learn more, and takes more memory."""
    alpha: float = Field(default=32, gt=0, le=4096)
    """The adapter's output is scaled by alpha / rank."""
    target_modules: tuple[str, ...] | None = added_field(None, max_length=1000)
    """The linear layers to adapt, such as `[q_proj, v_proj]`. Defaults to all but the head."""

    @field_validator("target_modules", mode="before", json_schema_input_type=str | list[str] | None)
    @classmethod
    def _split_names(cls, names: object) -> object:
        names = names.replace(",", " ").split() if isinstance(names, str) else names
        means_all = isinstance(names, list) and [*map(fold_case, names)] in ALL_LINEAR
        return None if means_all else names

    @field_validator("target_modules")
    @classmethod
    def _servable_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names == ():
            raise ValueError("the list is empty. Name a layer, or leave this out for all of them")
        for name in names or ():
            if not re.fullmatch(r"[\w.]{1,200}", name, re.ASCII):
                raise ValueError(
                    f"{name[:100]!r} isn't a layer's name. List names such as q_proj, not patterns"
                )
            if name.rpartition(".")[2] in ("lm_head", "embed_tokens"):
                raise ValueError(
                    f"{name} can't be adapted, as samplers don't apply an adapter to the head or "
                    "the embeddings. Remove it, or set training.lora to null"
                )
        return names and tuple(sorted(set(names)))

    def covers(self, other: "Lora") -> bool:
        """Whether this adapts every layer that the other does, as far as the names tell."""
        if self.target_modules is None or other.target_modules is None:
            return self.target_modules is None
        return all(is_named(name, self.target_modules) for name in other.target_modules)


class Training(Section):
    steps: int = Field(default=100, ge=0, le=MAX_STEPS)
    """How many times RL updates the weights. With 0, the job only evaluates, after its warm start
    if it has one."""
    groups_per_step: int = Field(default=8, ge=1, le=MAX_GROUPS_PER_STEP)
    """How many groups each step trains on. A group whose rewards all tie is replaced."""
    num_generations: int = Field(default=8, ge=2, le=256)
    """How many episodes make a group. They all play the same puzzle, and are compared."""
    learning_rate: float = Field(default=1e-5, gt=0, le=1)
    """The peak learning rate of RL. The optimiser is AdamW."""
    schedule: Annotated[Literal["constant", "linear", "cosine"], BeforeValidator(fold_case)] = (
        "constant"
    )
    """Whether the learning rate stays constant, or falls along a line or a cosine."""
    warmup_steps: int = added_field(0, ge=0, le=MAX_STEPS)
    """How many steps the learning rate takes to rise to its peak at the start."""
    weight_decay: float = added_field(0.0, ge=0, le=1)
    """AdamW's weight decay. It isn't applied to norms and biases."""
    max_grad_norm: float = added_field(1.0, ge=0, le=1_000_000)
    """A gradient with a larger norm is scaled down to this one. 0 turns that off."""
    loss: Loss = added_field(Loss())
    advantage: Advantage = added_field(Advantage())
    lora: Lora | None = Lora()
    """`null` trains every weight, which needs a sampler that serves no other job."""
    max_staleness: int = Field(default=1, ge=0, le=16)
    """How many steps sampling may run ahead of training. 0 is strictly on-policy."""
    token_budget: int = Field(default=2048, ge=64, le=1_000_000)
    """How many tokens go into one forward pass. Lower it to save memory: the gradient stays the
    same."""
    gradient_checkpointing: bool = False
    """Whether to recompute activations in the backward pass, which saves memory but takes
    longer."""
    checkpoint_every: int = Field(default=10, ge=1, le=1_000_000)
    """A checkpoint to resume from is saved every this many steps. Only the newest is kept."""
    keep_every: int | None = added_field(None, ge=1, le=MAX_STEPS)
    """The weights are kept for good every this many steps, so you can name them as `JOB@STEP`."""
    max_tied_groups: int = Field(default=128, ge=2, le=1_000_000)
    """The job ends when the rewards tie in this many groups in a row. It succeeds if at least half
    of them were won or drawn, and otherwise fails."""
    puzzle_sampling: Annotated[Literal["uniform", "adaptive"], BeforeValidator(fold_case)] = (
        added_field("uniform")
    )
    """With `adaptive`, puzzles that the model always wins or always loses are played less often."""
    gradient_accumulation_steps: int | None = Field(default=None, ge=1, le=262_144)
    """How many episodes a step has, in TRL's terms. It is ignored if `groups_per_step` is set."""
    dataset_size: int | None = Field(default=None, ge=1, le=1_000_000_000)
    """How many groups an epoch has, in TRL's terms. It is ignored if `steps` is set."""
    num_epochs: int | None = Field(default=None, ge=1, le=10_000)
    """How many epochs to train, in TRL's terms. Each has `dataset_size` groups of new puzzles, or
    1,000 by default. It is ignored if `steps` is set."""

    @field_validator("loss", mode="before", json_schema_input_type=LossType | Loss)
    @classmethod
    def _expand_loss(cls, loss: object) -> object:
        return {"type": loss} if isinstance(loss, str) else loss

    @field_validator("advantage", mode="before", json_schema_input_type=Scale | Advantage)
    @classmethod
    def _expand_advantage(cls, advantage: object) -> object:
        return {"scale": advantage} if isinstance(advantage, str) else advantage

    def every_field(self) -> dict[str, Any]:
        return super().every_field() | {"advantage": {"scale": self.advantage_scale}}

    @property
    def advantage_scale(self) -> Scale:
        return self.advantage.scale or ("none" if self.loss.type == "dr_grpo" else "group")

    def keeps(self, step: int) -> bool:
        """Whether these weights are kept, if the job gets that far. Step 0 needs a head start."""
        if not self.keep_every or step > self.steps:
            return False
        return step % self.keep_every == 0 or step == self.steps

    @model_validator(mode="after")
    def _from_trls_terms(self) -> Self:
        given, episodes = self.model_fields_set, self.gradient_accumulation_steps
        if episodes and "groups_per_step" not in given:
            groups, rest = divmod(episodes, self.num_generations)
            if rest or groups > MAX_GROUPS_PER_STEP:
                message = (
                    f"A step holds 1 to {MAX_GROUPS_PER_STEP:,} whole groups, and "
                    f"gradient_accumulation_steps ({episodes}) isn't such a multiple of "
                    f"num_generations ({self.num_generations}). Change either"
                )
                raise refusal({"gradient_accumulation_steps": message})
            object.__setattr__(self, "groups_per_step", groups)
        if (self.dataset_size or self.num_epochs) and "steps" not in given:
            size = self.dataset_size or DEFAULT_DATASET_SIZE
            # TRL leaves out an epoch's last batch unless it is full. A small job still gets a step.
            steps = (self.num_epochs or 1) * max(1, size // self.groups_per_step)
            if steps > MAX_STEPS:
                term = "dataset_size" if self.dataset_size else "num_epochs"
                raise refusal({term: f"That is over {MAX_STEPS:,} steps. Lower {term}"})
            object.__setattr__(self, "steps", steps)
        return self

    @model_validator(mode="after")
    def _keeps_few_enough(self) -> Self:
        if self.keep_every and self.steps > self.keep_every * MAX_KEPT_STEPS:
            message = f"That would keep over {MAX_KEPT_STEPS:,} steps. Raise keep_every"
            raise refusal({"keep_every": message})
        return self


class Vllm(Section):
    mode: Annotated[Literal["server", "colocate"], BeforeValidator(fold_case)] = "server"
    """`server` uses a sampler that is already running. `colocate` starts one beside the trainer."""
    gpu_memory_utilization: float = Field(default=SAMPLERS_GPU_SHARE, ge=0.05, le=0.9)
    """The share of the trainer's first GPU's memory that a colocated sampler may take."""
    max_model_len: int | None = Field(default=None, ge=16, le=10_000_000)
    """The longest context that a colocated sampler takes, in tokens. Defaults to the model's
    own."""


class Reporting(Section):
    report_to: tuple[Annotated[Tracker, BeforeValidator(fold_case)], ...] = Field(
        default=(), max_length=16
    )
    """The trackers that get the job's steps and evaluations, such as `trackio` or `wandb`."""
    project: str = Field(default="scrimmage", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$")
    """The Trackio project that holds the run."""
    trackio_space_id: str | None = Field(
        default=None, max_length=200, pattern=r"^(?:[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*$"
    )
    """A Hugging Face Space to report to, which also turns Trackio on. Without one, Trackio stores
    its data locally."""
    logging_steps: int = Field(default=1, ge=1, le=MAX_STEPS)
    """How many steps are averaged into each report to a tracker. Events still cover every step."""

    @field_validator("report_to", mode="before")
    @classmethod
    def _one_or_none(cls, names: object) -> object:
        if isinstance(names, str):
            return [] if names.lower() == "none" else [names]
        return names

    @property
    def trackers(self) -> list[Tracker]:
        implied: list[Tracker] = ["trackio"] if self.trackio_space_id else []
        return list(dict.fromkeys([*self.report_to, *implied]))


class Resources(Section):
    gpus: int | None = Field(default=None, ge=0, le=MAX_PROCESSES)
    """How many GPUs the trainer uses on each machine. Defaults to 1, or 0 if there are none."""
    nodes: int = added_field(1, ge=1, le=MAX_NODES)
    """How many machines train together. Each has `gpus` GPUs, or `cpu_processes` processes."""
    strategy: Annotated[Literal["ddp", "fsdp"], BeforeValidator(fold_case)] = added_field("ddp")
    """How several GPUs share the model. `ddp` gives each a whole copy, and `fsdp` a shard."""
    cpu_processes: int = added_field(1, ge=1, le=MAX_PROCESSES)
    """How many processes on each machine share the training, as GPUs would. It needs `gpus: 0`."""
    rollout_workers: int | None = added_field(None, ge=0, le=MAX_PROCESSES)
    """How many extra processes play episodes for the trainer. By default, only a large job with
    spare cores has any."""

    @model_validator(mode="after")
    def _one_kind_of_process(self) -> Self:
        if self.cpu_processes > 1 and self.gpus != 0:
            message = "cpu_processes needs gpus: 0. On GPUs there is one process for each"
            raise refusal({"cpu_processes": message})
        return self

    @property
    def processes_per_node(self) -> int:
        return self.gpus or self.cpu_processes

    @property
    def processes(self) -> int:
        return self.nodes * self.processes_per_node
