"""Print docs/reference/job-reference.md from the job spec."""

import json
from collections.abc import Iterator
from typing import Any

from scrimmage.spec import JobSpec

HEAD = """# Job reference

Every field of a [job](jobs.md). Generated from the spec by `python scripts/job_reference.py`.

| Field | Default | Allows | Meaning |
|---|---|---|---|"""


def rows(section: dict[str, Any], sections: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in section["properties"].items():
        choices = field.get("anyOf", [field])
        if name == "grader":
            yield f"| `grader` | `null` | a [grader](graders.md) | {field['description']} |"
            continue
        if reference := next((choice["$ref"] for choice in choices if "$ref" in choice), None):
            yield from rows(sections[reference.rpartition("/")[2]], sections, f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(field['default'])}`" if "default" in field else "Required"
        allows = " or ".join(allowed(choice) for choice in choices if choice.get("type") != "null")
        yield f"| `{prefix}{name}` | {default} | {allows} | {field['description']} |"
        if name == "curriculum":
            yield from rows(sections["CurriculumStage"], sections, "curriculum.N.")


def allowed(field: dict[str, Any]) -> str:
    if "maximum" in field:
        lowest = field.get("minimum", f"above {field.get('exclusiveMinimum')}")
        return f"{lowest} to {field['maximum']:,}"
    if values := field.get("enum") or ([field["const"]] if "const" in field else None):
        return ", ".join(f"`{value}`" for value in values)
    return {"boolean": "true or false", "string": "text", "object": "a mapping", "array": "a list"}[
        field["type"]
    ]


if __name__ == "__main__":
    schema = JobSpec.model_json_schema()
    print(HEAD, *rows(schema, schema["$defs"]), sep="\n")
