"""The parts of a job that say what is played, and how."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from scrimmage.spec.section import Section, fold_case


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


class Sampling(Section):
    temperature: float = Field(default=1.0, ge=0.05, le=5)
    """Used in sampling and in the trainer's log-probabilities alike."""
    max_tokens_per_turn: int = Field(default=256, ge=1, le=32_768)
    """A longer reply is cut off and played as it stands."""
    max_tokens_per_episode: int | None = Field(default=None, ge=1, le=1_000_000)
    """Tokens after the opening prompt, the game's included. Running out of them is a forfeit."""
    max_turns: int = Field(default=100, ge=1, le=1000)
    """An episode that lasts longer is ended as a forfeit."""
    moves: Annotated[Literal["text", "tool_calls"], BeforeValidator(fold_case)] = "text"
    """How the model moves: in plain text, or by calling the game's tool."""
    prompt: str | None = Field(default=None, min_length=1, max_length=20_000)
    """The job's own words, put before the game's opening, or around it at `{observation}`."""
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
