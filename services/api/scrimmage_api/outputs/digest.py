"""Fold any number of events into a bounded number of points."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from pydantic import BaseModel

from scrimmage.run_folder import EventCursor
from scrimmage.schema.api import Series
from scrimmage.schema.events import Evaluated, Event, Finished, Progress, Started, Step, Warned
from scrimmage.schema.results import EpisodeStopReason, EvaluationResult

MAX_POINTS = 256
MAX_WARNINGS = 32
NOT_CHARTED = {"type", "time", "attempt", "step", "steps", "totals", "stage"}
# These describe the gap between two attempts, so they are over when the next one starts.
BETWEEN_ATTEMPTS = {"paused", "retrying", "interrupted"}


class Point(BaseModel):
    step: int
    sums: dict[str, tuple[float, int]]
    """Each measure's total, and the number of steps that had it."""

    def absorb(self, later: "Point") -> None:
        self.step = later.step
        for name, (total, count) in later.sums.items():
            earlier_total, earlier_count = self.sums.get(name, (0.0, 0))
            self.sums[name] = (earlier_total + total, earlier_count + count)

    def mean(self, name: str) -> float | None:
        total, count = self.sums.get(name, (0.0, 0))
        return float(f"{total / count:.5g}") if count else None


class Digest(BaseModel):
    format: Literal[1] = 1
    cursor: EventCursor = EventCursor()
    keep_every: int | None = None
    """The evaluations of kept weights are never thinned out."""
    steps_per_point: int = 1
    points: list[Point] = []
    stages: dict[int, int] = {}
    evaluations: list[EvaluationResult] = []
    warnings: list[Warned] = []
    last_step: Step | None = None
    activity: Progress | None = None

    def add(self, event: Event) -> None:
        match event:
            case Started():
                self._go_back_to(event.step)
            case Step():
                self._add_step(event)
            case Evaluated():
                evaluations = [*self.evaluations, event.evaluation]
                self.evaluations = self._thinned(evaluations, self.keep_every)
            case Warned():
                others = [warning for warning in self.warnings if warning.code != event.code]
                self.warnings = [*others, event][-MAX_WARNINGS:]
            case Progress():
                self.activity = event if event.done < event.total else None
            case Finished():
                self.activity = None

    def series(self) -> Series:
        names = dict.fromkeys(name for point in self.points for name in point.sums)
        return Series(
            steps_per_point=self.steps_per_point,
            steps=[point.step for point in self.points],
            values={name: [point.mean(name) for point in self.points] for name in names},
            stages=self.stages,
            evaluations=self._thinned(self.evaluations),
            warnings=self.warnings,
            last_step=self.last_step,
            activity=self.activity,
        )

    def _go_back_to(self, step: int) -> None:
        """A point that straddles `step` goes too, and the steps that follow refill it."""
        self.points = [point for point in self.points if point.step <= step]
        self.stages = {stage: first for stage, first in self.stages.items() if first <= step}
        self.evaluations = [
            evaluation for evaluation in self.evaluations if evaluation.step <= step
        ]
        self.warnings = [
            warning for warning in self.warnings if warning.code not in BETWEEN_ATTEMPTS
        ]
        if self.last_step and self.last_step.step > step:
            self.last_step = None

    def _add_step(self, event: Step) -> None:
        measures = dict(_numbers(event.model_dump(exclude=NOT_CHARTED)))
        if event.stop_reasons:  # one that is left out didn't occur, which a mean must count
            for reason in get_args(EpisodeStopReason):
                measures.setdefault(f"stop_reasons.{reason}", 0.0)
        if event.stage is not None:
            self.stages.setdefault(event.stage, event.step)
        before = self.last_step
        if event.seconds > 0 and (event.step == 1 or (before and before.step == event.step - 1)):
            for name in ("sampled_tokens", "episodes"):
                earlier = getattr(before.totals, name) if before and event.step > 1 else 0
                added = getattr(event.totals, name) - earlier
                measures[f"{name}_per_second"] = added / event.seconds
        self.last_step = event
        self._place(Point(step=event.step, sums={k: (v, 1) for k, v in measures.items()}))
        while len(self.points) > MAX_POINTS:
            self.steps_per_point *= 2
            narrow, self.points = self.points, []
            for point in narrow:
                self._place(point)

    def _place(self, point: Point) -> None:
        if self.points and self._slot(self.points[-1].step) == self._slot(point.step):
            self.points[-1].absorb(point)
        else:
            self.points.append(point)

    def _slot(self, step: int) -> int:
        return (step - 1) // self.steps_per_point

    def _thinned(
        self, evaluations: list[EvaluationResult], sparing_every: int | None = None
    ) -> list[EvaluationResult]:
        def place(evaluation: EvaluationResult) -> tuple[str, int, int | None]:
            step = evaluation.step
            spared = sparing_every and step % sparing_every == 0
            return evaluation.stage, self._slot(step), step if spared else None

        return list({place(evaluation): evaluation for evaluation in evaluations}.values())


def _numbers(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float) and math.isfinite(value):
            yield prefix + name, value
