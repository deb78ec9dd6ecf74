"""The parts of a job that say how rewards become a gradient."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scrimmage.spec.section import Section, fold_case, refusal

LossType = Literal["centered", "grpo", "dapo", "dr_grpo", "cispo", "gspo"]
Scale = Literal["group", "batch", "none"]

DEFAULT_CLIPS: dict[LossType, tuple[float, float]] = {
    "centered": (0.5, 4.0),
    "grpo": (0.2, 0.2),
    "dapo": (0.2, 0.28),
    "dr_grpo": (0.2, 0.2),
    "cispo": (1.0, 4.0),
    "gspo": (3e-4, 4e-4),
}


class Loss(Section):
    type: Annotated[LossType, BeforeValidator(fold_case)] = "centered"
    """Which loss RL trains with. `loss: dapo` is short for `loss: {type: dapo}`."""
    clip_low: float | None = Field(default=None, ge=0, le=1)
    """How far below 1 the ratio of a token's probability in the trainer to that in the sampler may
    fall. Each type has its own default."""
    clip_high: float | None = Field(default=None, ge=0, le=1000)
    """How far above 1 the ratio of a token's probability in the trainer to that in the sampler may
    rise. Each type has its own default."""
    kl: float = Field(default=0.0, ge=0, le=1000)
    """The strength of a KL penalty for moving away from the weights that RL started from."""
    entropy: float = Field(default=0.0, ge=0, le=1000)
    """The strength of a bonus for entropy, which keeps the model's replies varied."""

    @model_validator(mode="after")
    def _leaves_something_to_train(self) -> Self:
        zeros = [key for key in ("clip_low", "clip_high") if getattr(self, key) == 0]
        if self.type == "centered" and zeros:
            message = (
                "centered drops each token whose ratio is out of bounds, so a bound of 0 would "
                "drop tokens for rounding errors alone. Raise it, or choose another type"
            )
            raise refusal(dict.fromkeys(zeros, message))
        return self

    def every_field(self) -> dict[str, Any]:
        return super().every_field() | dict(zip(("clip_low", "clip_high"), self.clips, strict=True))

    @property
    def clips(self) -> tuple[float, float]:
        """`clip_low` and `clip_high`, with the type's defaults."""
        low, high = DEFAULT_CLIPS[self.type]
        return (
            low if self.clip_low is None else self.clip_low,
            high if self.clip_high is None else self.clip_high,
        )


class Advantage(Section):
    scale: Annotated[Scale, BeforeValidator(fold_case)] | None = None
    """Whether advantages are divided by the standard deviation of their group's rewards, by that of
    the whole batch, or by nothing. Defaults to `group`, or `none` for `dr_grpo`."""
