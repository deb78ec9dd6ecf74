"""Peak resident memory during the update, with each side at its leanest setting.

Ours counts the sampler and the env too. Every setting gets new processes, and one step.
"""

from collections.abc import Callable, Iterator
from typing import Any

from benchmarks import Measurement
from benchmarks._harness import Figures, in_own_process, report
from benchmarks._jobs import wordle_warm_start
from benchmarks._recording import recorded_by
from benchmarks._replay import our_step
from benchmarks._stock import stock_update
from benchmarks._wordle import GAME_ID

Settings = dict[str, Any]


def leanest(
    name: str, step: Callable[[Settings], Figures], settings: Settings, checkpointing: str
) -> tuple[Figures, str]:
    """Its figures and its settings, with checkpointing or without."""
    tried = []
    for candidate in (settings | {checkpointing: True}, settings | {checkpointing: False}):
        shown = " ".join(f"{key}={value}" for key, value in candidate.items())
        report(f"{name}, {shown}", figures := step(candidate))
        tried.append((figures, shown))
    return min(tried, key=lambda trial: trial[0]["memory"])


def measure() -> Iterator[Measurement]:
    adapter = wordle_warm_start()
    recording = recorded_by(adapter)

    def our_side(settings: Settings) -> Figures:
        with in_own_process(our_step, adapter, settings, threads=1) as step:
            return step(GAME_ID, recording)

    def stock_side(settings: Settings) -> Figures:
        with in_own_process(stock_update, adapter, recording, settings, threads=1) as update:
            return update()

    # A budget that no two episodes fit in is one episode a pass.
    ours = leanest("ours", our_side, {"token_budget": 64}, "gradient_checkpointing")
    stock = leanest("stock", stock_side, {"episodes_per_pass": 1}, "activation_checkpointing")
    unit = f"MB, with {ours[1]}, and {stock[1]}"
    rival = stock[0]["memory"]
    yield Measurement("update_memory", ours[0]["memory"], rival, unit, higher_is_better=False)
    unit = "MB of the trainer's process alone, at the same settings"
    yield Measurement("trainer_memory", ours[0]["trainer_memory"], rival, unit, False)
