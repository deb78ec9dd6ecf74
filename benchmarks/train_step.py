"""Sampling and update on the same Wordle episodes, against `GRPOTrainer` and the arithmetic."""

from collections.abc import Iterator

from benchmarks import Measurement
from benchmarks._step import step_figures


def measure() -> Iterator[Measurement]:
    ours, stock = step_figures()
    yield Measurement("train_step", ours["step"], stock["step"], "CPU-s", higher_is_better=False)
    unit = "CPU-s of a step, and of its matrix products at full speed"
    yield Measurement("arithmetic_limit", ours["step"], ours["limit"], unit, higher_is_better=False)
