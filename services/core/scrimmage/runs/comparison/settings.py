"""Which of a job's settings tell it from another, and which decide how it is evaluated."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from scrimmage.runs.comparison.entries import Entry
from scrimmage.schema.results import EvaluationResult
from scrimmage.spec import JobSpec
from scrimmage.spec.games import BASE

Settings = dict[str, JsonValue]

NOT_SETTINGS = ("name", "labels", "priority", "reporting", "seed")


class Conditions(NamedTuple):
    """Two evaluations measure the same thing only if these are equal."""

    settings: Settings
    words: str


def settings_of(spec: JobSpec) -> Settings:
    """By dotted name, with defaults filled in, so that it doesn't matter how a job was written."""
    fields = {name: value for name, value in spec.every_field().items() if name not in NOT_SETTINGS}
    return dict(_flat(to_jsonable_python(fields)))


def varied(specs: Sequence[JobSpec]) -> list[str]:
    """The settings that differ, but not the defaults that follow from one, as a loss's do."""
    written = differing([dict(_flat(to_jsonable_python(spec))) for spec in specs])
    return [name for name in differing([*map(settings_of, specs)]) if name in written]


def differing(all_settings: Sequence[Settings]) -> list[str]:
    names = dict.fromkeys(name for settings in all_settings for name in settings)
    first = all_settings[0] if all_settings else {}
    return [
        name
        for name in names
        if any(settings.get(name) != first.get(name) for settings in all_settings)
    ]


def conditions_of(entry: Entry, evaluation: EvaluationResult) -> Conditions:
    """A job's own model, prompt and limits are what is being tested, so they aren't among these."""
    spec = entry.spec
    opponent, episodes = evaluation.opponent, spec.evaluation.episodes
    settings: Settings = {
        "game": to_jsonable_python(spec.game),
        "evaluation.episodes": episodes,
        "evaluation.temperature": evaluation.temperature,
        "evaluation.opponent": opponent,
    }
    if spec.dataset:
        task = to_jsonable_python({"dataset": spec.dataset, "grader": spec.effective_grader})
        settings |= dict(_flat(task))
    games = " + ".join(
        name + f" {json.dumps(game.options, ensure_ascii=False)}" * bool(game.options)
        for name, game in spec.game.by_name.items()
    )
    against = f" against {opponent}" if opponent else ""
    if BASE in (opponent or "").split(", ") or "evaluation.opponent" in spec.named_opponents:
        # Such an opponent is the job's `model` underneath, and plays by the job's `sampling`.
        sampling = to_jsonable_python(spec.sampling.every_field())
        settings |= {"model": spec.model, **dict(_flat(sampling, "sampling."))}
        against += f" ({spec.model})"
    words = f"{episodes} games of {games}{against} at temperature {evaluation.temperature:g}"
    for game, revision in entry.revisions.items():
        settings[f"the revision of {game}"] = revision
        words += f", on revision {revision} of {game}"
    return Conditions(settings, words)


def _flat(fields: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, JsonValue]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
