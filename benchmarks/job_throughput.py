"""A real Wordle job on the whole machine: our terse game, and the stock recipe on TextArena's text.

Both start from one adapter that was warm-started on both texts. Neither's start-up is counted.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import Measurement
from benchmarks import _wordle as wordle
from benchmarks._harness import Figures, in_own_process, medians
from benchmarks._jobs import JOB, training, wordle_warm_start
from benchmarks._recording import recorded_by
from benchmarks._stock import stock_step
from scrimmage.process.cpu import allowed_cores
from scrimmage.schema.events import Step
from scrimmage.schema.results import Transcript

MOST_TURNS_IN_A_GROUP = wordle.GENERATIONS * 2 * wordle.GUESSES


def our_job(adapter: Path) -> Figures:
    with training(JOB, adapter) as (run, began, events):
        steps = [event for event in events if isinstance(event, Step)]
        assert run.read_result(), "The job failed."
        # A job keeps the transcripts of one group of each step.
        kept = run.attempt(1).episodes
        lines = [line for name in kept.names() for line in (kept / name).read_bytes().splitlines()]
    games = [[turn.move for turn in Transcript.model_validate_json(line).turns] for line in lines]
    # A tied group isn't trained on, and the events don't say how long it was.
    turns = steps[-1].totals.turns - steps[-1].totals.tied_groups * MOST_TURNS_IN_A_GROUP
    return {"turns": turns, "seconds": steps[-1].time - began} | wordle.variety(games)


def with_rate(figures: Figures) -> Figures:
    return figures | {"rate": figures["turns"] / figures["seconds"]}


def measure() -> Iterator[Measurement]:
    adapter = wordle_warm_start()
    with in_own_process(stock_step, adapter, recorded_by(adapter), threads=allowed_cores()) as step:
        ours, stock = medians(
            ours=lambda: with_rate(our_job(adapter)), stock=lambda: with_rate(step(False))
        ).values()
    yield Measurement("job_throughput", ours["rate"], stock["rate"], "turns trained on/s")
    unit = "% of turns that repeat none of their group's"
    yield Measurement("job_variety", ours["distinct"], stock["distinct"], unit)
