"""Benchmarks. An entry is a module here with `measure() -> Iterable[Measurement]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    """Both sides are measured in the same run."""

    name: str
    ours: float
    baseline: float
    unit: str
    higher_is_better: bool = True

    @property
    def speedup(self) -> float:
        """Above 1 always means that ours is better."""
        return self.ours / self.baseline if self.higher_is_better else self.baseline / self.ours
