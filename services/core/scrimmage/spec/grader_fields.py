"""What the kinds of grader are made of, with errors that name the field."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)

from scrimmage.errors import plain_message, suggest
from scrimmage.spec.section import Section, added_field, refusal, refuse_bool
from scrimmage.template import compiled

SAMPLE_FIELDS = ("output_text", "output_json", "output_tools", "choices")
MAX_VALUES, MAX_CHARS = 2000, 100_000
SINGLE_BRACES = re.compile(r"(?<!\{)\{ *((?:item|sample)[.\[][^{}\n]{1,100})\}")


def check_size(grader: dict[str, Any]) -> None:
    """Its templates and schemas are compiled in the API, whenever that reads the job."""
    values: list[Any] = [grader]
    chars = 0
    for value in values:  # which grows
        if isinstance(value, dict):
            chars += sum(len(str(key)) for key in value)
            is_code = value.get("type") == "python"
            values += [inner for key, inner in value.items() if not (is_code and key == "source")]
        elif isinstance(value, list | tuple):
            values += value
        elif isinstance(value, str):
            chars += len(value)
        if len(values) > MAX_VALUES or chars > MAX_CHARS:
            raise ValueError(
                f"A grader may have {MAX_VALUES:,} values and {MAX_CHARS:,} characters, apart from "
                "its code. Shorten its templates and schemas"
            )


class GraderSection(Section):
    @model_validator(mode="wrap")
    @classmethod
    def _has_its_own_keys(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        fields = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [str(key) for key in data if key not in fields] if isinstance(data, dict) else []
        if not unknown:
            return validate(data)
        problems = {key: f"Unknown key. {suggest(key, fields)}" for key in unknown[:10]}
        try:
            validate({key: value for key, value in data.items() if key in fields})
        except ValidationError as error:
            # What is missing is likely to be the key that was misspelled.
            problems |= {
                ".".join(map(str, problem["loc"])): plain_message(problem)
                for problem in error.errors()
                if problem["loc"] and problem["type"] != "missing"
            }
        raise refusal(problems)


def _check_template(text: str) -> str:
    paths = compiled(text).paths
    if not paths and (meant := SINGLE_BRACES.search(text)):
        raise ValueError(f"A field needs double braces. Write {{{{ {meant[1].strip()} }}}}")
    for path in paths:
        namespace, name, *_ = [*path.split("."), "output_text"]
        if namespace == "sample" and name not in SAMPLE_FIELDS:
            raise ValueError(f"A sample has no '{name[:100]}'. {suggest(name, SAMPLE_FIELDS)}")
    return text


def _check_range(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("Should be the lowest grade and then the highest, such as [0, 10]")
    return ends


def _check_schema(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if outside := [ref for ref in _references(schema) if not ref.startswith("#")]:
        raise ValueError(f"A $ref must point into this schema, unlike '{outside[0][:100]}'")
    check_schema(json.dumps(schema), patterns=False)
    return schema


@lru_cache(maxsize=256)
def check_schema(text: str, patterns: bool) -> None:
    """Patterns can take minutes to compile, so they are checked with the rows, outside the API."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        kind = validators.validator_for(schema := json.loads(text), Draft202012Validator)
        kind.check_schema(schema, format_checker=kind.FORMAT_CHECKER if patterns else None)
    except SchemaError as error:
        raise ValueError(
            f"Not a JSON Schema: at {error.json_path}, {error.message[:300]}"
        ) from None
    except (RecursionError, TypeError, AttributeError, OverflowError):
        raise ValueError("Not a JSON Schema, or one that is nested too deeply") from None


def _references(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (
            ref for key in ("$ref", "$dynamicRef") if isinstance(ref := value.get(key), str)
        )
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _references(inner)


def _only_text(content: Any) -> Any:
    """OpenAI's content is a string, a block or a list of them."""
    blocks = content if isinstance(content, list) else [content]
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("Should be text, or blocks of text. A judge is shown no image or audio")
    return "\n".join(map(str, texts))


TemplateText = Annotated[str, AfterValidator(_check_template)]
Bound = Annotated[float, Field(ge=-1e9, le=1e9), BeforeValidator(refuse_bool)]
Range = Annotated[tuple[Bound, ...], AfterValidator(_check_range)]
JsonSchema = Annotated[dict[str, JsonValue], AfterValidator(_check_schema)]


class JudgeMessage(GraderSection):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[TemplateText, BeforeValidator(_only_text)]
    type: Literal["message"] | None = added_field(None)


class JudgeSampling(GraderSection):
    max_completions_tokens: int | None = added_field(None, ge=1, le=1_000_000)
    reasoning_effort: str | None = added_field(None, max_length=20)
    seed: int | None = added_field(None, ge=-(2**63), le=2**63 - 1)
    temperature: float | None = added_field(None, ge=0, le=2)
    top_p: float | None = added_field(None, gt=0, le=1)
