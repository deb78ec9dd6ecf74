"""Wall time on the whole machine to 85% wins on the demo game, for us and for `GRPOTrainer`.

Both start from one warm start, with the demo's rewards, batch and learning rate. The clock runs
from the first rollout. Every few steps a side saves its adapter and stands still, off the clock,
while one evaluator scores it on the demo's evaluation games. BENCH_CAP sets a run's most seconds.
"""

import asyncio
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil

from benchmarks import Measurement
from benchmarks._harness import ROUNDS, Figures, Side, family, in_own_process, report
from benchmarks._jobs import DEMO, demo_warm_start, training, with_training
from benchmarks._rollouts import Rollouts, local_rollouts
from benchmarks._stock import Stock
from scrimmage.process.cpu import allowed_cores, keep_freed_memory
from scrimmage.runs.ledger import Ledger, step_of
from scrimmage.schema.events import Checkpointed, Warned
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.rollout.runner import RolloutRunner

TARGET = 0.85
STEPS_BETWEEN_SCORES, MOST_STEPS = 4, 1000
CAP_SECONDS = float(os.environ.get("BENCH_CAP", 600))
GAMES_AT_ONCE = 32

IsOver = Callable[[Path, int, float], bool]
"""Given an adapter, its step, and the seconds of training that it took."""


async def score(runner: RolloutRunner, adapter: str) -> list[bool]:
    """Which games were won. No more are begun once the target is out of reach."""
    games, won = runner.spec.evaluation.episodes, list[bool]()
    seeds = iter(range(games))

    async def play() -> None:
        for seed in seeds:
            if games - won.count(False) >= TARGET * games:
                policy = runner.model_policy(adapter, runner.spec.evaluation_temperature, seed)
                played = await runner.play("eval", seed, policy)
                assert isinstance(played, Trajectory), played
                won.append(played.won)

    await asyncio.gather(*(play() for _ in range(GAMES_AT_ONCE)))
    return won


@contextmanager
def suspended(processes: set[psutil.Process]) -> Iterator[None]:
    with ExitStack() as stack:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                stack.callback(process.resume)
        yield


def train_ours(job: dict[str, Any], adapter: Path, _: Path, is_over: IsOver) -> None:
    others, pauses = set(family()), list[tuple[float, float]]()
    with training(job, adapter) as (run, began, events):
        for event in events:
            if isinstance(event, Warned):
                print(f"  warning: {event.message}", file=sys.stderr)
            if isinstance(event, Checkpointed) and event.step:
                paused = sum(end - start for start, end in pauses if start < event.time)
                kept = {step_of(path): run.path / path for path in Ledger(run).last.kept}[
                    event.step
                ]
                with suspended(set(family()) - others):
                    start = time.time()
                    if is_over(Path(str(kept)), event.step, event.time - began - paused):
                        return
                    pauses.append((start, time.time()))
        print(f"  the job ended short of the target: {event}", file=sys.stderr)


def train_stock(job: dict[str, Any], adapter: Path, folder: Path, is_over: IsOver) -> None:
    stock, seconds = Stock(folder, job, adapter), list[float]()
    keep_freed_memory()  # as ours does

    def is_done(step: int, took: float) -> bool:
        seconds.append(took)
        if step % STEPS_BETWEEN_SCORES:
            return False
        began, saved = time.perf_counter(), folder / f"seed-{job['seed']}-step-{step}"
        stock.model.save_pretrained(saved)
        seconds.append(time.perf_counter() - began)
        return is_over(saved, step, sum(seconds))

    size = stock.fastest_pass(
        partial(stock.player.play, [*range(job["training"]["groups_per_step"])])
    )
    stock.train(stock.play, size, is_done)


def run_one(rollouts: Rollouts, folder: Path, adapter: Path, side: str, seed: int) -> Figures:
    """The figures of the last adapter that was scored."""
    runner, figures = rollouts.runner(DEMO), dict[str, float]()

    def is_over(weights: Path, step: int, seconds: float) -> bool:
        won = rollouts.run(score(runner, rollouts.publish(weights)))
        reached = sum(won) >= TARGET * runner.spec.evaluation.episodes
        figures.update(step=step, seconds=seconds, wins=sum(won), games=len(won), reached=reached)
        report(f"seed {seed}, {side}", figures)
        return reached or seconds >= CAP_SECONDS

    every = dict.fromkeys(("keep_every", "checkpoint_every"), STEPS_BETWEEN_SCORES)
    job = with_training(DEMO, steps=MOST_STEPS, **every)
    job |= {"seed": seed, "warm_start": {}, "evaluation": {"episodes": 0}}
    {"ours": train_ours, "stock": train_stock}[side](job, adapter, folder, is_over)
    return figures


@contextmanager
def race(folder: Path, adapter: Path) -> Iterator[Side]:
    with local_rollouts(folder) as rollouts:
        del os.environ["OMP_NUM_THREADS"]  # so that our job shares out the cores as it usually does
        won = rollouts.run(score(rollouts.runner(DEMO), rollouts.publish(adapter)))
        report("warm start", {"wins": sum(won), "games": len(won)})
        yield partial(run_one, rollouts, folder, adapter)


def compare(ours: list[Figures], stock: list[Figures]) -> Measurement:
    """A miss never counts for us: ours takes for ever, and stock's only as long as it ran."""
    unit = f"s to {TARGET:.0%} wins, mean of {len(ours)} seeds"
    for side, runs in (("ours", ours), ("stock", stock)):
        if missed := sum(not run.get("reached") for run in runs):
            unit += f"; {side} stopped short in {missed}, and needs longer"
    mean = fmean(run["seconds"] if run.get("reached") else math.inf for run in ours)
    return Measurement("time_to_target", mean, fmean(run["seconds"] for run in stock), unit, False)


def measure() -> Iterator[Measurement]:
    with in_own_process(race, demo_warm_start(), threads=allowed_cores()) as run:
        pairs = [(run("ours", seed), run("stock", seed)) for seed in range(ROUNDS)]
    yield compare([ours for ours, _ in pairs], [stock for _, stock in pairs])
