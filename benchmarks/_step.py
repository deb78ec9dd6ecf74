"""One step on the same episodes, ours and the stock trainer's. Two entries read the figures."""

import sys
from functools import cache, partial

from benchmarks._harness import Figures, in_own_process, medians
from benchmarks._jobs import wordle_warm_start
from benchmarks._recording import recorded_by
from benchmarks._replay import our_step
from benchmarks._stock import stock_step
from benchmarks._wordle import GAME_ID
from scrimmage.spec import Training

OUR_SETTINGS = {"token_budget": Training().token_budget}


@cache
def step_figures() -> tuple[Figures, Figures]:
    """One thread a process, since more would count their waiting for each other as work."""
    adapter = wordle_warm_start()
    recording = recorded_by(adapter)
    with (
        in_own_process(stock_step, adapter, recording, threads=1) as stock,
        in_own_process(our_step, adapter, OUR_SETTINGS, threads=1) as ours,
    ):
        print(f"  ours runs with {OUR_SETTINGS}", file=sys.stderr)
        figures = medians(ours=partial(ours, GAME_ID, recording), stock=partial(stock, True))
    assert all(figures["ours"][key] == figures["stock"][key] for key in ("turns", "tokens"))
    return figures["ours"], figures["stock"]
