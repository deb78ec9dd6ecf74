"""What every part of a job has in common."""

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


def refuse_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


def fold_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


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
