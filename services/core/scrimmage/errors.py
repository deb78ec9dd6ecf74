"""Errors whose message is meant for the user."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

WRONG_TYPES = {
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "Should be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "Should be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "Should be true or false"),
}


class ScrimmageError(Exception):
    """Says what was wrong and what to do next, so it is shown without a traceback."""


class Problem(NamedTuple):
    field: str
    """A dotted path such as `training.steps`, or empty for the job as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class JobError(ScrimmageError, ValueError):
    """A job that can't run as written."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


def plain_message(error: Mapping[str, Any]) -> str:
    """The message of one of pydantic's errors, without its talk of parsing."""
    return WRONG_TYPES.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from an unknown name to the right one."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word[:100].casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = sorted(by_folded.values())
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def model_load_advice(model: str, error: Exception) -> str:
    if model.startswith((".", "/", "~")) and not Path(model).is_dir():
        return f"The model {model} can't be loaded. There is no folder {Path(model).resolve()}."
    cause = str(error).strip().partition("\n")[0]
    return (
        f"The model {model} can't be loaded. Check its name, that this machine can download it, "
        f"and that HF_TOKEN is set if it is gated. The cause: {cause}"
    )
