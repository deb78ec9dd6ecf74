"""What the env and its callers say to each other."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    FailFast,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from scrimmage.text import without_thinking

Split = Literal["train", "eval", "test"]
Outcome = Literal["win", "loss", "draw", "forfeit"]
Checked = Literal["unchecked", "played", "verified"]

FIRST_REVISION = 1
"""What a run played if it recorded none: its game as it was before any correction."""

CALLER_HEADER = "Scrimmage-Caller"
"""Any name. The env shares its time equally between names."""


class Wire(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Episode(Wire):
    """An episode is a value: any env replica can rebuild it from these fields."""

    model_config = ConfigDict(extra="forbid")

    game: str
    options: dict[str, JsonValue] = {}
    split: Split = "train"
    seed: int
    actions: Annotated[list[str], FailFast()] = []
    script: str | None = None
    """A scripted player, whose next move is returned as `scripted_move`."""
    name_puzzle: bool = Field(default=False, exclude_if=lambda asked: not asked)
    """Give `puzzle` before the end. A player could look the secret up by it."""


class Moves(Wire):
    """In a live session, each message after the `Episode`: what has been played since the last."""

    model_config = ConfigDict(extra="forbid")

    actions: Annotated[list[str], FailFast()] = []
    script: str | None = None


class Seat(Wire):
    outcome: Outcome | None = None
    score: float = 0.0
    """If a game leaves it out, the env makes it 1 on a win."""
    role: str | None = Field(default=None, exclude_if=lambda role: role is None)
    """The part that the game dealt this player. It may be secret, so it is given only once done."""


class Position(Wire):
    """Where an episode stands after its last action."""

    observation: str
    """All that `player` hasn't yet seen."""
    messages: list[dict[str, str]] | None = Field(default=None, exclude_if=lambda chat: not chat)
    """At the start: the chat before `observation`, as a `role` and a `content` for each message."""
    player: int = 0
    """Who moves next."""
    done: bool = False
    truncated: bool = Field(default=False, exclude_if=lambda truncated: not truncated)
    """Whether the env's limit on moves ended the episode, and not the game's own rules."""
    invalid: bool = False
    """Whether the game refused the last action."""
    played: str | None = None
    """The move that the game found in the last action. None if it found none, or doesn't say."""
    outcome: Outcome | None = None
    """Seat 0's. `win` means solved, never partial credit."""
    score: float = 0.0
    """Seat 0's partial credit in [0, 1], and 0 for a forfeit."""
    signals: dict[str, float] = {}
    """The game's own measures of the last action."""
    seats: list[Seat] | None = None
    """Each player's outcome and score, in a game for two or more."""
    scripted_move: str | None = None
    puzzle: str | None = None
    """Once done, or if asked: a digest that two episodes share if they are the same puzzle."""


class PlayError(Wire):
    code: str
    message: str


class Unplayable(Wire):
    error: PlayError


class PlayRequest(Wire):
    episodes: list[Episode]


class PlayResponse(Wire):
    results: list[Position | Unplayable]


def move_tool(
    name: str = "move", description: str = "Your move, written as the rules ask."
) -> dict[str, Any]:
    """A function-calling tool with one text argument, also called `name`, which is the move."""
    argument = {"type": "string", "description": description}
    parameters = {"type": "object", "properties": {name: argument}, "required": [name]}
    function = {"name": name, "description": "Make your move.", "parameters": parameters}
    return {"type": "function", "function": function}


class ToolCall(Wire):
    """In a game with `tools`, a move is the JSON text of a call. Any other move is plain text."""

    model_config = ConfigDict(extra="forbid")

    name: str
    arguments: dict[str, JsonValue]
    """Required, or an answer such as `{"name": "Ana"}` would be a call."""

    @classmethod
    def in_move(cls, move: str) -> Self | None:
        # As it is first, since an argument may hold a `<think>` tag.
        for text in (move, without_thinking(move)):
            with suppress(ValidationError):
                return cls.model_validate_json(text)
        return None

    @property
    def move(self) -> str:
        call = {"name": self.name, "arguments": self.arguments}
        return json.dumps(call, ensure_ascii=False, allow_nan=False)


class GameInfo(Wire):
    id: str
    description: str = ""
    players: int = 1
    """How many play, under the given options."""
    player_counts: list[int] = []
    """The values of the option `players`. Empty where the count is fixed."""
    available: bool = True
    reason: str | None = None
    """Why the game isn't available."""
    options_schema: dict[str, Any] = {}
    """A JSON Schema for the game's options."""
    signals: list[str] = []
    scripts: list[str] = []
    """Scripted players."""
    default_script: str | None = None
    """The warm start's teacher and the evaluation's opponent. Left out, it is the first script."""
    move_tool: dict[str, Any] | None = None
    """The move as a function-calling tool."""
    held_out: bool = False
    """Whether the splits share no puzzle, at the default options."""
    chat: bool = False
    """Whether a player's whole message, less any `<think>` text, may be shown to others."""
    tools: list[dict[str, Any]] = []
    """Function-calling schemas. A game that has some takes a `ToolCall` as its move."""
    stateful: bool = False
    """Whether its moves have effects, so that it is played in a live session and never replayed."""
    seeded: bool = True
    """Whether a seed decides the puzzle, so that two evaluations can be paired."""
    puzzles: dict[Split, int] = {}
    """How many different puzzles each split has, where that is known."""
    split_rule: str | None = None
    """For a dataset: a digest that two datasets share if they split their prompts alike."""
    revision: int | None = None
    """Goes up whenever a release changes the game's rules, texts or rewards."""
    checked: Checked | None = None
    """`played` to its end with legal moves, or also `verified` against an independent judge."""
    random_score: float | None = None
    """A seat's mean score when every player makes random legal moves."""
    random_win_rate: float | None = None
    longest: int | None = None
    """The most turns that one seat took in those random games."""
    corrections: list[str] = []
    """The faults of the original game that are corrected here."""
    unsound: str | None = None
    """Why the game's rewards can't be trusted."""

    @model_validator(mode="after")
    def _first_script_by_default(self) -> Self:
        if "default_script" not in self.model_fields_set:
            self.default_script = next(iter(self.scripts), None)
        return self

    @property
    def is_puzzle(self) -> bool:
        """Whether a seed alone decides how hard an episode is, and opening it has no effects."""
        return self.players == 1 and self.seeded and not self.stateful


class GameList(Wire):
    data: list[GameInfo]


class GameQuery(Wire):
    """`POST /v1/games/check`: can this game be played with these options?"""

    game: str
    options: dict[str, JsonValue] = {}


class OptionProblem(Wire):
    field: str
    """`id`, `options` or `options.<name>`."""
    message: str


class GameCheck(Wire):
    game: GameInfo | None = None
    """The game, with `held_out` as it is under these options. None if there are problems."""
    problems: list[OptionProblem] = []
