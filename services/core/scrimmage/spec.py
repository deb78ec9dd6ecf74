"""The job: one description of a training run for YAML, JSON, REST and Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from scrimmage.errors import JobError, Problem, suggest
from scrimmage.job_file import read_job_file

DEFAULT_MODEL = "Qwen/Qwen3-1.7B"
DEFAULT_REWARDS = {"win": 1.0, "score": 0.3, "invalid": -0.1, "forfeit": -0.1}
OUTCOME_REWARDS = ("win", "draw", "loss", "forfeit")
BUILT_IN_REWARDS = (*OUTCOME_REWARDS, "score", "invalid", "cut_off")
MAX_LORA_RANK = 256


def _refuse_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


def _fold_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


Weight = Annotated[float, Field(ge=-1000, le=1000), BeforeValidator(_refuse_bool)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _numbers_are_numbers(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[str(info.field_name)].annotation
        numeric = annotation in (int, float, int | None, float | None)
        return _refuse_bool(value) if numeric else value


class GameSpec(Section):
    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    """A game's id, as `scrimmage games` lists it."""
    options: dict[str, JsonValue] = Field(default={}, max_length=32)
    """The game's own options."""


class WarmStart(Section):
    episodes: int = Field(default=0, ge=0, le=100_000)
    """Scripted games to imitate before RL. 0 turns the warm start off."""
    script: str | None = Field(default=None, max_length=100)
    """Which of the game's scripted players to imitate. Defaults to its first."""
    epochs: int = Field(default=1, ge=1, le=100)
    """Passes over those games."""
    batch_size: int = Field(default=8, ge=1, le=4096)
    """Games in each update."""
    learning_rate: float = Field(default=3e-4, gt=0, le=1)
    """The peak learning rate of the warm start."""


class Lora(Section):
    rank: int = Field(default=16, ge=1, le=MAX_LORA_RANK)
    """The adapter's rank, on every linear layer but the output head."""
    alpha: float = Field(default=32, gt=0, le=4096)
    """The adapter's output is scaled by alpha / rank."""


class Training(Section):
    steps: int = Field(default=100, ge=1, le=1_000_000)
    """Optimiser steps."""
    groups_per_step: int = Field(default=8, ge=1, le=1024)
    """Whole groups in a step. A group whose rewards tie teaches nothing and is replaced."""
    num_generations: int = Field(default=8, ge=2, le=256)
    """Episodes in a group. They share one seed, so one puzzle."""
    learning_rate: float = Field(default=1e-5, gt=0, le=1)
    """AdamW's learning rate."""
    schedule: Annotated[Literal["constant", "linear", "cosine"], BeforeValidator(_fold_case)] = (
        "constant"
    )
    """How the learning rate falls over the steps."""
    lora: Lora = Lora()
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


class Sampling(Section):
    temperature: float = Field(default=1.0, ge=0.05, le=5)
    """Used in sampling and in the trainer's log-probabilities alike."""
    max_tokens_per_turn: int = Field(default=256, ge=1, le=32_768)
    """A longer reply is cut off and played as it stands."""
    max_turns: int = Field(default=100, ge=1, le=1000)
    """An episode that lasts longer is ended as a forfeit."""
    chat_template_kwargs: dict[str, bool | int | str] = Field(
        default={"enable_thinking": False}, max_length=16
    )
    """Variables for the model's chat template."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_truncation(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and (keys := {"top_k", "top_p", "min_p"} & data.keys()):
            raise ValueError(
                f"{', '.join(sorted(keys))} can't be used: the sampler would draw from a truncated "
                "distribution that the trainer doesn't see, which biases the gradient. "
                "Lower sampling.temperature instead"
            )
        return data

    @field_validator("chat_template_kwargs")
    @classmethod
    def _only_variables(cls, variables: dict[str, Any]) -> dict[str, Any]:
        # These are arguments of apply_chat_template itself, and a template is code.
        reserved = {
            "add_generation_prompt", "chat_template", "continue_final_message", "conversation",
            "conversations", "documents", "max_length", "messages", "padding",
            "return_assistant_tokens_mask", "return_dict", "return_tensors", "self", "tokenize",
            "tokenizer_kwargs", "tools", "truncation",
        }  # fmt: skip
        if keys := reserved & variables.keys():
            raise ValueError(f"{', '.join(sorted(keys))} isn't a template variable. Remove it")
        return variables


class Evaluation(Section):
    every: int = Field(default=10, ge=1, le=1_000_000)
    """Steps between evaluations on the eval split, which choose the adapter to deliver."""
    episodes: int = Field(default=128, ge=0, le=100_000)
    """Episodes in each evaluation. 0 turns evaluation off and delivers the last adapter."""
    temperature: float | None = Field(default=None, ge=0, le=5)
    """0 is greedy. Defaults to `sampling.temperature`."""


class Vllm(Section):
    mode: Annotated[Literal["server"], BeforeValidator(_fold_case)] = "server"
    """Where the sampler runs: `server` is a separate one, which jobs may share."""


class Resources(Section):
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for the trainer. Defaults to 1 where there are GPUs, else 0."""


class JobSpec(Section):
    name: str | None = Field(default=None, min_length=1, max_length=100, pattern=r"^\P{Cc}+$")
    """A label for people."""
    model: str = Field(default=DEFAULT_MODEL, min_length=1, max_length=500)
    """A Hugging Face model id. `scrimmage train` also takes a folder."""
    game: GameSpec
    """The game: its id alone, or `id` and `options`."""
    seed: int = Field(default=0, ge=0, le=2**31 - 1)
    """Decides the training puzzles, the adapter's initial weights and the sampling."""
    priority: int = Field(default=0, ge=-100, le=100)
    """In the service's queue, higher goes first."""
    init_from: str | None = Field(default=None, pattern=r"^job-[0-9a-f]{12}$")
    """The id of a job that succeeded on the same service. Training starts from its adapter."""
    warm_start: WarmStart = WarmStart()
    training: Training = Training()
    sampling: Sampling = Sampling()
    rewards: dict[str, Weight] = Field(default=DEFAULT_REWARDS, max_length=32)
    """Weights over outcomes, `score`, `invalid`, `cut_off` and signals, laid over the defaults."""
    evaluation: Evaluation = Evaluation()
    vllm: Vllm = Vllm()
    resources: Resources = Resources()

    @field_validator("game", mode="before", json_schema_input_type=str | GameSpec)
    @classmethod
    def _expand_game_id(cls, game: object) -> object:
        return {"id": game} if isinstance(game, str) else game

    @field_validator("rewards")
    @classmethod
    def _over_defaults(cls, weights: dict[str, float]) -> dict[str, float]:
        merged = DEFAULT_REWARDS | weights
        if not any(merged.values()):
            raise ValueError("every weight is 0, so nothing can be learned. Set win above 0")
        return merged

    @classmethod
    def parse(cls, data: object) -> Self:
        """Validate plain data. Raises `JobError`, which names each field that is wrong."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise JobError(map(describe_error, error.errors())) from None

    @classmethod
    def from_file(cls, path: str | Path, overrides: list[str] | None = None) -> Self:
        """Read a YAML or JSON job, with `KEY=VALUE` overrides such as `training.steps=5`."""
        return cls.parse(read_job_file(Path(path), overrides or []))


def describe_error(error: Mapping[str, Any]) -> Problem:
    """Turn one of pydantic's errors about a job into advice."""
    path = [str(part)[:100] for part in error["loc"]]
    message = error["msg"].removeprefix("Value error, ") + "."
    if error["type"] == "extra_forbidden":
        message = f"Unknown key. {_suggest_key(path)}"
    elif error["type"] == "missing":
        message = "Required. Name a game, for example `game: wordle`."
    elif error["type"] in ("model_type", "model_attributes_type"):
        message = "Should be a mapping of keys to values."
    elif error["type"] == "string_pattern_mismatch":
        wanted = "a job's id" if path == ["init_from"] else "one line of printable text"
        message = f"Should be {wanted}."
    return Problem(".".join(path), message)


def _suggest_key(path: list[str]) -> str:
    *parents, key = path
    known = _dotted_keys(JobSpec)
    for dotted in known:
        if dotted[-1] == key:
            return f"Did you mean '{'.'.join(dotted)}'?"
    return suggest(key, (dotted[-1] for dotted in known if dotted[:-1] == parents))


def _dotted_keys(section: type[BaseModel]) -> list[list[str]]:
    keys = [[name] for name in section.model_fields]
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            keys += [[name, *inner] for inner in _dotted_keys(field.annotation)]
    return keys
