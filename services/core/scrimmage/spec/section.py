"""What every part of a job has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import InitErrorDetails

FileName = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^\P{Cc}+$")]


def refusal(problems: dict[str, str]) -> ValidationError:
    """Raised in a section's validator, this puts each message at the key that can put it right."""
    return ValidationError.from_exception_data(
        "job",
        [
            InitErrorDetails(type="value_error", loc=(key,), input=None, ctx={"error": message})
            for key, message in problems.items()
        ],
    )


def refuse_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Should be a number, not true or false")
    return value


def fold_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def added_field(default: Any, **constraints: Any) -> Any:
    """A field that is left out while at its default, since older clients refuse unknown keys."""
    return Field(default=default, exclude_if=lambda value: value == default, **constraints)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _numbers_are_numbers(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[str(info.field_name)].annotation
        numeric = annotation in (int, float, int | None, float | None)
        return refuse_bool(value) if numeric else value

    def every_field(self) -> dict[str, Any]:
        """Unlike `model_dump`, this has the added fields that are at their defaults too."""
        return {
            name: value.every_field() if isinstance(value, Section) else value
            for name, value in self
        }
