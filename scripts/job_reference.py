"""Print docs/reference/job-reference.md from the job spec."""

import json
from collections.abc import Iterator
from typing import Any

from scrimmage.spec import JobSpec

HEAD = """# Job reference

This page lists every field of a [job](jobs.md), and the [glossary](glossary.md) defines the terms.
A dot stands for nesting, so `training.steps` is written `training: {steps: 100}`. A default of
`null` means that the field isn't set.

<!-- `python scripts/job_reference.py` prints this page from the spec's field descriptions. -->"""
TOP_LEVEL = "Top-level fields"
INTRODUCTIONS = {
    TOP_LEVEL: "[Jobs](jobs.md#rewards) lists the names that `rewards` takes.",
    "game": "The [game](games.md) to train on. `game: wordle` is short for `game: {id: wordle}`. "
    "Each game of a [mixture](../explanation/training.md#mixtures) may also have a `weight`.",
    "dataset": "[Your own rows](../how-to/datasets.md) to train on. A job with a dataset needs no "
    "`game`.",
    "curriculum": "A list of [easier stages](../how-to/curriculum.md). `N` stands for a place in "
    "that list.",
    "opponent": "Who the model plays in a [game for several](../how-to/self-play.md). "
    "`opponent: pool` is short for `opponent: {name: pool}`.",
    "warm_start": "What the model [imitates before RL](../how-to/warm-start.md).",
    "training": "How RL updates the weights. [Losses](losses.md) explains the loss and the "
    "optimiser. `lora: null` [trains every weight](../how-to/full-weights.md).",
    "sampling": "How the model is prompted, and how long it may [play]"
    "(../explanation/training.md#episodes) and [think](../how-to/thinking.md).",
    "evaluation": "How the model is [scored](../explanation/evaluation.md).",
    "vllm": "Where the job's [sampler](samplers.md#where-it-runs) runs.",
    "resources": "The [GPUs, machines and processes](../how-to/several-gpus.md) that train.",
    "reporting": "The [trackers](../how-to/reporting.md) that the job reports to.",
}
COLUMNS = "| Field | Default | Allows | Meaning |\n|---|---|---|---|"


def rows(section: dict[str, Any], sections: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in section["properties"].items():
        choices = field.get("anyOf", [field])
        meaning = " ".join(field.get("description", "").split())
        if name == "grader":
            yield f"| `grader` | `null` | a [grader](graders.md) | {meaning} |"
            continue
        if reference := next((choice["$ref"] for choice in choices if "$ref" in choice), None):
            yield from rows(sections[reference.rpartition("/")[2]], sections, f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(field['default'])}`" if "default" in field else "Required"
        allows = " or ".join(allowed(choice) for choice in choices if choice.get("type") != "null")
        yield f"| `{prefix}{name}` | {default} | {allows} | {meaning} |"
        if name == "curriculum":
            yield from rows(sections["CurriculumStage"], sections, "curriculum.N.")


def allowed(field: dict[str, Any]) -> str:
    if "exclusiveMinimum" in field:
        return f"above {field['exclusiveMinimum']}, up to {field['maximum']:,}"
    if "maximum" in field:
        return f"{field['minimum']} to {field['maximum']:,}"
    if values := field.get("enum") or ([field["const"]] if "const" in field else None):
        return ", ".join(f"`{value}`" for value in values)
    return {"boolean": "true or false", "string": "text", "object": "a mapping", "array": "a list"}[
        field["type"]
    ]


def page() -> str:
    schema = JobSpec.model_json_schema()
    tables: dict[str, list[str]] = {title: [COLUMNS] for title in INTRODUCTIONS}
    for row in rows(schema, schema["$defs"]):
        section, dot, _ = row.split("`")[1].partition(".")
        tables[section if dot or section in tables else TOP_LEVEL].append(row)
    parts = [HEAD]
    for title, table in tables.items():
        heading = title if title == TOP_LEVEL else f"`{title}`"
        parts += [f"## {heading}", INTRODUCTIONS[title], "\n".join(table)]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
