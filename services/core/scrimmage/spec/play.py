"""The parts of a job that say how the model plays, and how it is scored."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from scrimmage.spec.games import POOL, SELF, Name, OpponentName
from scrimmage.spec.section import Section, added_field, fold_case, refusal
from scrimmage.spec.warm_start import WarmStart as WarmStart

SWITCH = re.compile(r"(?:add|clear|enable|keep|preserve|use)_|.*thinking$")
"""The names of template variables that are on or off."""
SWITCH_WORDS = dict.fromkeys(("no", "off", "false"), False) | dict.fromkeys(
    ("yes", "on", "true"), True
)

StopString = Annotated[str, Field(min_length=1, max_length=100)]


class Sampling(Section):
    temperature: float = Field(default=1.0, ge=0.05, le=5)
    """How random the model's replies are in training. A higher value explores more."""
    max_tokens_per_turn: int = Field(default=256, ge=1, le=32_768)
    """The most tokens that one reply may have. A longer reply is cut off and played as it
    stands."""
    max_tokens_per_episode: int | None = Field(default=None, ge=1, le=1_000_000)
    """The most tokens that may follow the opening prompt, counting the game's text. A model that
    runs out of them forfeits."""
    max_turns: int = Field(default=100, ge=1, le=1000)
    """The most turns that the model may take in an episode. If it needs more, it forfeits."""
    moves: Annotated[Literal["text", "tool_calls"], BeforeValidator(fold_case)] = "text"
    """How the model moves: in plain text, or by calling the game's tool."""
    prompt: str | None = Field(default=None, min_length=1, max_length=20_000)
    """Your own instructions, which go before the game's opening text. If they contain
    `{observation}`, the opening goes there instead."""
    chat_template_kwargs: dict[str, bool | int | str] = Field(
        default={"enable_thinking": False}, max_length=16
    )
    """Variables for the model's chat template, such as `enable_thinking`."""
    system_prompt: str | None = added_field(None, min_length=1, max_length=20_000)
    """A system message that begins every episode."""
    stop: tuple[StopString, ...] = added_field((), max_length=16)
    """Strings that end a reply, except inside a thought. The string stays in the reply."""
    max_thinking_tokens: int | None = added_field(None, ge=1, le=32_768)
    """A thought that reaches this length is closed for the model, which then has to move."""
    keep_thoughts: bool = added_field(True)
    """Whether the thoughts of earlier turns stay in the context."""

    @field_validator("stop", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _one_or_several(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _leaves_room_to_move(self) -> Self:
        if (self.max_thinking_tokens or 0) >= self.max_tokens_per_turn:
            message = (
                "max_thinking_tokens leaves no room for a move. Lower it, or raise "
                f"max_tokens_per_turn, which is {self.max_tokens_per_turn} and counts the thought"
            )
            raise refusal({"max_thinking_tokens": message})
        return self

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
        # To a template, the word `no` is true.
        return {
            name: SWITCH_WORDS.get(str(value).lower(), value) if SWITCH.match(name) else value
            for name, value in variables.items()
        }


class Evaluation(Section):
    every: int = Field(default=10, ge=1, le=1_000_000)
    """The model is scored on the eval split every this many steps. The best weights are
    delivered."""
    episodes: int = Field(default=128, ge=0, le=100_000)
    """How many episodes each evaluation plays. With 0, the job delivers its last weights
    unscored."""
    temperature: float | None = Field(default=None, ge=0, le=5)
    """The temperature for evaluations. 0 always takes the likeliest token. Defaults to
    `sampling.temperature`."""
    opponent: OpponentName | None = None
    """Who fills the other seats in evaluations: `base`, a scripted player, or weights such as
    `JOB@STEP`. Defaults to the game's default script, or else `base`."""
    base: bool = True
    """Whether to score the base model on the test split."""
    script: Name | None = None
    """A scripted player to score on the test split too, for comparison."""
    patience: int | None = Field(default=None, ge=1, le=1000)
    """The job stops early after this many evaluations in a row that don't beat the best one."""
    round_robin: bool = added_field(True)
    """Whether the players of an `eval` job meet each other, if it has no `opponent`. If false, each
    faces the game's default opponent."""

    @field_validator("opponent")
    @classmethod
    def _fixed_opponent(cls, name: str | None) -> str | None:
        if name in (SELF, POOL):
            raise ValueError(
                f"`{name}` changes as the model learns, so scores against it can't be compared. "
                "Use `base`, a scripted player, or weights such as JOB@STEP"
            )
        return name

    @model_validator(mode="after")
    def _needs_episodes(self) -> Self:
        needing = [key for key in ("patience", "script") if getattr(self, key)]
        if needing and not self.episodes:
            message = "It needs evaluations. Remove it, or set evaluation.episodes above 0"
            raise refusal(dict.fromkeys(needing, message))
        return self
