"""One step on the same episodes, ours and the stock trainer's. Three entries read the figures."""

from functools import cache, partial

from benchmarks._harness import Figures, in_own_process, medians
from benchmarks._replay import Work, our_step
from benchmarks._stock import stock_step


@cache
def step_figures() -> tuple[Figures, Figures]:
    """One thread each, since more would count their waiting for each other as work."""
    with (
        in_own_process(our_step, threads=1) as ours,
        in_own_process(stock_step, threads=1) as stock,
    ):
        figures = medians(ours=partial(ours, Work()), stock=stock)
    assert all(figures["ours"][key] == figures["stock"][key] for key in ("turns", "tokens"))
    return figures["ours"], figures["stock"]
