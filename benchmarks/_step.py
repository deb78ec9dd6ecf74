"""One step on the same episodes, ours and the stock trainer's. Three entries read the figures."""

from functools import cache, partial

from benchmarks._harness import Figures, in_own_process, medians
from benchmarks._jobs import warm_start
from benchmarks._replay import our_step
from benchmarks._stock import stock_step
from benchmarks._wordle import GAME_ID


@cache
def step_figures() -> tuple[Figures, Figures]:
    """One thread a process, since more would count their waiting for each other as work."""
    adapter = warm_start()
    with in_own_process(our_step, adapter, threads=1) as ours:
        recording = ours(GAME_ID)
        with in_own_process(stock_step, adapter, recording, threads=1) as stock:
            figures = medians(ours=partial(ours, GAME_ID, recording), stock=stock)
    assert all(figures["ours"][key] == figures["stock"][key] for key in ("turns", "tokens"))
    return figures["ours"], figures["stock"]
