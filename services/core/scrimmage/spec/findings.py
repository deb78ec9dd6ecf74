"""Gather all that is wrong with a job, over every stage of its checks.

A value that can't be read is set aside, so that the later stages can check the rest. What they say
of that value, or of a field that depends on it, is left out: it isn't about what the user wrote.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scrimmage.errors import JobError, Problem

MAX_PROBLEMS = 100
"""With more, the checks stop."""
MAX_KEY_PARTS = 101
"""A problem names at most 100 characters of a key."""
UNKNOWN = "?"
STAND_INS: dict[str, object] = {
    "game": UNKNOWN,
    "game.mixture.*": UNKNOWN,
    "grader": {"type": "math", "reference": "0"},
    "curriculum.*": {"options": {UNKNOWN: 0}, "until": {"steps": 1}},
    "curriculum.*.until": {"steps": 1},
    "players.*": UNKNOWN,
}
"""For what can't just be left out. `*` is a place in a list, which the later places count from."""
DECIDES = {
    "kind": ("players", "evaluation.round_robin"),
    "model": ("init_from", "opponent.name", "evaluation.opponent", "sampling.moves"),
    "resume_from": ("game", "dataset", "grader"),
    "game.id": ("dataset",),
    "game.file": ("game.id",),
    "game.players": ("opponent", "evaluation.opponent"),
    "game.mixture": ("game.id",),
    "game.mixture.*.id": ("dataset",),
    "dataset.file": ("dataset", "game.id", "game.mixture", "grader"),
    "dataset.id": ("dataset",),
    "dataset.answer": ("warm_start.episodes", "warm_start.script", "evaluation.script"),
    "grader": ("rewards",),
    "opponent.name": ("opponent",),
    "opponent.pool_size": ("training.max_staleness",),
    "training.steps": ("training.dataset_size", "training.num_epochs", "training.keep_every"),
    "training.groups_per_step": ("training.gradient_accumulation_steps", "training.dataset_size"),
    "training.num_generations": ("training.gradient_accumulation_steps",),
    "training.dataset_size": ("training.num_epochs",),
    "training.loss.type": ("training.loss",),
    "training.lora.rank": ("init_from", "resume_from"),
    "training.lora.alpha": ("resume_from",),
    "sampling.max_tokens_per_turn": ("sampling.max_thinking_tokens",),
    "vllm.mode": ("training.lora", "training.max_staleness"),
    "resources.gpus": ("resources.cpu_processes",),
}
"""The fields that a default in the place of this one could make look wrong."""

Keys = list[str | int]


class Findings:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._unknowable: set[str] = set()

    def add(self, problems: Iterable[Problem]) -> None:
        """One stage's. A field that an earlier stage refused isn't refused again."""
        said = set(self.problems)
        told = {problem.field for problem in said if problem.field}
        self.problems += [
            problem
            for problem in dict.fromkeys(problems)
            if problem.field not in told
            and problem not in said
            and not any(_overlap(problem.field, field) for field in self._unknowable)
        ]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """A `JobError` ends the block, and its problems are added."""
        try:
            yield
        except JobError as error:
            self.add(error.problems)

    def doubts(self, field: str) -> bool:
        """Whether anything in or around this field is wrong, or was set aside."""
        wrong = (*self._unknowable, *(problem.field for problem in self.problems))
        return any(_overlap(field, other) for other in wrong)

    def raise_any(self) -> None:
        if self.problems:
            raise JobError(self.problems) from None

    def set_aside(self, job: Mapping[str, Any], problems: list[Problem]) -> dict[str, Any]:
        """Adds the problems, and gives the job's plain fields without the values that have them."""
        self.add(problems)
        if len(problems) > MAX_PROBLEMS:
            self.raise_any()
        rest = dict(job)
        if rest.get("game") and isinstance(rest["game"], list):  # as problems name it
            rest["game"] = {"mixture": rest["game"]}
        for keys in [_written_keys(rest, problem.field) for problem in problems]:
            if keys:
                rest = _without(rest, keys, STAND_INS.get(_pattern(keys)))
                self._unknowable.add(".".join(map(str, keys)))
                for field, decided in DECIDES.items():
                    self._unknowable.update(decided if _is_within(field, _pattern(keys)) else ())
        return rest


def _is_within(field: str, section: str) -> bool:
    return f"{field}.".startswith(f"{section}.")


def _overlap(one: str, other: str) -> bool:
    return _is_within(one, other) or _is_within(other, one)


def _pattern(keys: Keys) -> str:
    return ".".join(key if isinstance(key, str) else "*" for key in keys)


def _written_keys(job: Mapping[str, Any], field: str) -> Keys:
    """The way to the value to set aside: the field's, or the nearest around it that is written."""
    keys: Keys = []
    value: Any = job
    parts = field.split(".")
    if parts[0] == "grader":  # whose parts all depend on each other
        return ["grader"]
    while parts:
        if isinstance(value, Mapping):
            # A key may itself have dots, by mistake or in a label.
            longest = min(len(parts), MAX_KEY_PARTS)
            written = (n for n in range(longest, 0, -1) if ".".join(parts[:n]) in value)
            if not (count := next(written, 0)):
                break
            keys.append(".".join(parts[:count]))
        elif isinstance(value, list) and parts[0].isdecimal() and int(parts[0]) < len(value):
            count = 1
            keys.append(int(parts[0]))
        else:
            break
        value, parts = value[keys[-1]], parts[count:]
    while keys and isinstance(keys[-1], int) and _pattern(keys) not in STAND_INS:
        keys.pop()
    return keys or (["game"] if field == "game" else [])


def _without(holder: Any, keys: Keys, stand_in: object) -> Any:
    """A copy. What another problem has already taken out stays out."""
    key, *inner = keys
    if isinstance(holder, list) and isinstance(key, int):
        value = _without(holder[key], inner, stand_in) if inner else stand_in
        return [*holder[:key], value, *holder[key + 1 :]]
    if not isinstance(holder, Mapping) or (inner and key not in holder):
        return holder
    value = _without(holder[key], inner, stand_in) if inner else stand_in
    rest = {name: old for name, old in holder.items() if name != key}
    return rest if value is None and not inner else rest | {key: value}
