"""What a turn costs to sample and train on, at ten times the episodes and ten times the turns."""

from collections.abc import Iterator
from functools import partial

from benchmarks import Measurement
from benchmarks._harness import in_own_process, medians
from benchmarks._replay import Work, our_step


def work(groups: int, turns: int) -> Work:
    return Work({"id": "wordle", "options": {"guesses": turns}}, groups, 4, turns)


def measure() -> Iterator[Measurement]:
    with in_own_process(our_step, threads=1) as ours:
        figures = medians(
            small=partial(ours, work(1, 3)),
            episodes=partial(ours, work(10, 3)),
            turns=partial(ours, work(1, 30)),
        )
    cost = {name: each["step"] / each["turns"] for name, each in figures.items()}
    for name, sizes in (("episodes", "40 episodes, and 4"), ("turns", "30 turns, and 3")):
        unit = f"CPU-s a turn at {sizes}"
        yield Measurement(f"growth_{name}", cost[name], cost["small"], unit, higher_is_better=False)
