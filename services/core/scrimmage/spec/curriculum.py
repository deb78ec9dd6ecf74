"""The easier forms of a job's game, which are trained on before the game itself."""

from typing import Self

from pydantic import Field, JsonValue, model_validator

from scrimmage.spec.section import Section
from scrimmage.spec.training import MAX_STEPS

MAX_STAGES = 16


class Until(Section):
    win_rate: float | None = Field(default=None, gt=0, le=1)
    """The stage ends once the model wins this share of its recent training episodes."""
    steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    """The stage ends after this many steps of its own."""
    window: int = Field(default=32, ge=1, le=1024)
    """How many of the latest groups `win_rate` is measured over, including tied ones."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.win_rate is None and self.steps is None:
            raise ValueError("the stage would never end. Give win_rate, steps or both")
        return self


class CurriculumStage(Section):
    options: dict[str, JsonValue] = Field(min_length=1, max_length=32)
    """The options that override `game.options` during this stage."""
    until: Until
