"""A real Wordle job on the whole machine: our terse game, and the stock recipe on TextArena's text.

Both start from one adapter that was warm-started on both texts. Neither's start-up is counted.
"""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import Measurement
from benchmarks import _wordle as wordle
from benchmarks._harness import Figures, in_own_process, medians
from benchmarks._stock import stock_step
from scrimmage.events import Event, Progress, Step
from scrimmage.local_run import local_run
from scrimmage.run_folder import RunFolder
from scrimmage.spec import JobSpec

WARM_START = RunFolder(Path(__file__).parents[1] / "runs" / "bench-warm-start")
"""Kept, since it takes minutes."""
JOB: dict[str, Any] = {
    "model": wordle.MODEL,
    "game": "wordle",
    "training": {
        "steps": 3,
        "groups_per_step": wordle.GROUPS,
        "num_generations": wordle.GENERATIONS,
        "learning_rate": wordle.LEARNING_RATE,
        "lora": {"rank": wordle.LORA_RANK, "alpha": wordle.LORA_ALPHA},
    },
    "sampling": {"max_tokens_per_turn": wordle.MAX_TOKENS_PER_TURN},
    "evaluation": {"episodes": 0},
}
MOST_TURNS_IN_A_GROUP = wordle.GENERATIONS * 2 * wordle.GUESSES


def run_job(job: dict[str, Any], run: RunFolder) -> list[Event]:
    with local_run(JobSpec.parse(job), run) as stream:
        events = list(stream)
    assert run.read_result(), events[-1]
    return events


def warm_start() -> Path:
    imitation = {"script": "random", "epochs": 6, "batch_size": 2, "learning_rate": 1e-3}
    changes = {
        "game": ["wordle", wordle.GAME_ID],
        "warm_start": {"episodes": 16} | imitation,
        "training": JOB["training"] | {"steps": 0},
    }
    wordle.install_stock_wordle(WARM_START.path.with_name("bench-plug-in"))
    run_job(JOB | changes, WARM_START)
    return WARM_START.adapter


def our_job(adapter: Path) -> Figures:
    with TemporaryDirectory() as folder:
        run = RunFolder(Path(folder))
        shutil.copytree(adapter, run.initial_adapter)
        events = run_job(JOB, run)
    began = next(each for each in events if isinstance(each, Progress) and each.phase == "Training")
    last = [each for each in events if isinstance(each, Step)][-1]
    # A tied group isn't trained on, and the events don't say how long it was.
    turns = last.totals.turns - last.totals.tied_groups * MOST_TURNS_IN_A_GROUP
    return {"turns": turns, "turns_per_second": turns / (last.time - began.time)}


def measure() -> Iterator[Measurement]:
    adapter = warm_start()
    with in_own_process(stock_step, adapter, threads=len(os.sched_getaffinity(0))) as stock:
        figures = medians(ours=partial(our_job, adapter), stock=stock)
    ours, baseline = (each["turns_per_second"] for each in figures.values())
    yield Measurement("job_throughput", ours, baseline, "turns trained on/s")
