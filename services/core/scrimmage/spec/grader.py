"""Graders, in the JSON of OpenAI's fine-tuning graders, with `math` and `json` added."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from scrimmage.errors import suggest
from scrimmage.spec.formula import Formula, extremes, parse_formula, worst_and_best
from scrimmage.spec.grader_fields import (
    GraderSection,
    JsonSchema,
    JudgeMessage,
    JudgeSampling,
    Range,
    TemplateText,
    check_size,
)
from scrimmage.spec.section import FileName, added_field, refusal

REPLY = "{{ sample.output_text }}"
Metric = Literal[
    "fuzzy_match", "bleu", "gleu", "meteor",
    "rouge_1", "rouge_2", "rouge_3", "rouge_4", "rouge_5", "rouge_l",
]  # fmt: skip


class BaseGrader(GraderSection):
    name: str | None = added_field(None, max_length=200)
    pass_threshold: float | None = added_field(None, ge=-1e9, le=1e9)
    """A grade that reaches this is a win. By default it is the highest grade, which is 1."""
    timeout_seconds: float | None = added_field(None, gt=0, le=3600)
    """The time limit of one try. By default its `multi`'s, or 120 for a judge or code, or 10."""
    retries: int | None = added_field(None, ge=0, le=10)
    """Further tries after a failure. The default is 2, or that of the enclosing `multi`."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest grade and the highest, which become scores of 0 and 1."""
        low, high = getattr(self, "range", None) or (0.0, 1.0)
        return low, high


class StringCheckGrader(BaseGrader):
    type: Literal["string_check"]
    input: TemplateText
    reference: TemplateText
    operation: Literal["eq", "ne", "neq", "like", "ilike", "ieq"]
    """`like` is "contains". `ieq` is `eq` apart from case and surrounding whitespace."""


class TextSimilarityGrader(BaseGrader):
    type: Literal["text_similarity"]
    input: TemplateText
    reference: TemplateText
    evaluation_metric: Metric

    @field_validator("evaluation_metric", mode="before")
    @classmethod
    def _needs_no_embeddings(cls, metric: object) -> object:
        if metric == "cosine":
            raise ValueError(
                "cosine needs an embedding model, and none is served. Use fuzzy_match or rouge_l, "
                "or a score_model grader to compare meanings"
            )
        return metric


class MathGrader(BaseGrader):
    type: Literal["math"]
    input: TemplateText = added_field(REPLY)
    reference: TemplateText


class JsonGrader(BaseGrader):
    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["json"]
    input: TemplateText = added_field(REPLY)
    reference: TemplateText | None = added_field(None)
    """Gives JSON, with which the reply is compared field by field."""
    json_schema: JsonSchema | None = added_field(None, alias="schema")
    """A reply that doesn't fit this JSON Schema gets 0."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self.reference is None and self.json_schema is None:
            raise ValueError("A json grader needs a reference, a schema or both")
        return self


class ModelGrader(BaseGrader):
    model: str = Field(min_length=1, max_length=500, pattern=r"^\P{Cc}+$")
    """The judge: a model on the service, or an endpoint that the operator lists."""
    input: tuple[JudgeMessage, ...] = Field(max_length=64)
    sampling_params: JudgeSampling | None = added_field(None)

    @field_validator("model")
    @classmethod
    def _holds_no_secret(cls, name: str) -> str:
        if "://" in name and {"?", "@"} & set(name.partition("#")[0]):
            raise ValueError("A URL here has no password or query. Give a key in a variable")
        return name

    @model_validator(mode="after")
    def _has_a_prompt(self) -> Self:
        if not self.input:
            raise refusal({"input": "A judge needs at least one message"})
        return self


class ScoreModelGrader(ModelGrader):
    type: Literal["score_model"]
    range: Range | None = added_field(None)


class LabelModelGrader(ModelGrader):
    type: Literal["label_model"]
    labels: tuple[str, ...] = Field(min_length=1, max_length=100)
    passing_labels: tuple[str, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _passes_known_labels(self) -> Self:
        for label in self.passing_labels:
            if label not in self.labels:
                advice = suggest(label, self.labels)
                raise refusal({"passing_labels": f"'{label[:100]}' isn't a label. {advice}"})
        return self


class PythonGrader(BaseGrader):
    type: Literal["python"]
    source: str | None = added_field(None, min_length=1, max_length=256 * 1024)
    """Code that defines `grade(sample, item)`."""
    file: FileName | None = added_field(None)
    """A file of such code, beside the job file."""
    image_tag: str | None = added_field(None, max_length=100)
    """Accepted and ignored: the code runs in the job's own env."""
    range: Range | None = added_field(None)

    @model_validator(mode="after")
    def _has_code_once(self) -> Self:
        if (self.source is None) == (self.file is None):
            raise ValueError("A python grader needs either a source or a file")
        return self


Single = (
    StringCheckGrader
    | TextSimilarityGrader
    | MathGrader
    | JsonGrader
    | ScoreModelGrader
    | LabelModelGrader
    | PythonGrader
)


def _of_its_type(data: Any) -> Any:
    """Validated here, its errors don't have the union's tag in their path."""
    if isinstance(data, BaseGrader):
        return data
    kinds = {
        get_args(kind.model_fields["type"].annotation)[0]: kind
        for kind in (*get_args(Single), MultiGrader)
    }
    if not isinstance(data, dict):
        raise ValueError(f"Should be a mapping with a type: {', '.join(kinds)}")
    if (name := str(data.get("type", ""))) not in kinds:
        problem = "Unknown type" if name else "Required"
        raise refusal({"type": f"{problem}. {suggest(name, kinds)}"})
    check_size(data)
    return kinds[name].model_validate(data)


def _a_part(data: Any) -> Any:
    if isinstance(data, dict) and data.get("type") == "multi":
        raise ValueError("A multi can't hold another. Put all the parts into one formula")
    return _of_its_type(data)


class MultiGrader(BaseGrader):
    type: Literal["multi"]
    graders: dict[str, Annotated[Single, BeforeValidator(_a_part)]] = Field(
        min_length=1, max_length=24
    )
    """The parts, by the keys that the formula uses. Each is also a signal."""
    calculate_output: str = Field(max_length=1000)
    range: Range | None = added_field(None)

    @model_validator(mode="after")
    def _formula_fits_parts(self) -> Self:
        for key in self.graders:
            if len(key) > 60 or not key.isidentifier():
                problem = f"The key {key[:60]!r} should be a short name of letters, digits and _"
                raise refusal({"graders": problem})
        try:
            parse_formula(self.calculate_output, tuple(self.graders))
        except ValueError as error:
            raise refusal({"calculate_output": str(error)}) from None
        return self

    @property
    def formula(self) -> Formula:
        return parse_formula(self.calculate_output, tuple(self.graders))

    @property
    def worst_grades(self) -> dict[str, float]:
        ends = worst_and_best(self.formula, {key: p.bounds for key, p in self.graders.items()})
        return {key: worst for key, (worst, _) in ends.items()}

    @property
    def bounds(self) -> tuple[float, float]:
        if self.range:
            return super().bounds
        reached = extremes(self.formula, {key: part.bounds for key, part in self.graders.items()})
        return min([0.0, *reached]), max([1.0, *reached])


Grader = Annotated[Single | MultiGrader, BeforeValidator(_of_its_type)]


def walk(grader: Grader | None) -> Iterator[tuple[str, Grader]]:
    """The grader and its parts, each with its dotted field in the job."""
    if grader is not None:
        yield "grader", grader
    if isinstance(grader, MultiGrader):
        yield from ((f"grader.graders.{key}", part) for key, part in grader.graders.items())


def signals(grader: Grader | None) -> list[str]:
    """A name for each part of a `multi`, in order: its key, unless a built-in reward has that."""
    from scrimmage.spec import BUILT_IN_REWARDS  # the job imports this module

    keys = grader.graders if isinstance(grader, MultiGrader) else ()
    return [f"{key}-part" if key in BUILT_IN_REWARDS else key for key in keys]


def judges(grader: Grader | None) -> dict[str, str]:
    """Each judge, by the dotted field that names it, such as `grader.model`."""
    parts = walk(grader)
    return {f"{field}.model": part.model for field, part in parts if isinstance(part, ModelGrader)}


def default_grader(answer: str) -> Grader:
    return StringCheckGrader(type="string_check", input=REPLY, reference=answer, operation="ieq")
