"""Run each side in a process of its own, in turns, and count what it costs."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

ROUNDS = int(os.environ.get("BENCH_ROUNDS", 3))

Figures = dict[str, float]
Side = Callable[..., Figures]
"""Does the work once."""

_stack = ExitStack()
_side: Side


def report(title: str, figures: Figures) -> None:
    shown = ", ".join(f"{key} {value:,.4g}" for key, value in figures.items())
    print(f"  {title}: {shown}", file=sys.stderr)


def medians(**sides: Side) -> dict[str, Figures]:
    """The sides take turns, so that a change in the machine's speed falls on all of them."""
    rounds: dict[str, list[Figures]] = {name: [] for name in sides}
    for number in range(1, ROUNDS + 1):
        for name, side in sides.items():
            rounds[name].append(figures := side())
            report(f"round {number}, {name}", figures)
    return {
        name: {key: median(result[key] for result in results) for key in results[0]}
        for name, results in rounds.items()
    }


@contextmanager
def in_own_process(side: Any, *arguments: object, threads: int) -> Iterator[Side]:
    """`side(folder, *arguments)` is a context manager that yields a `Side`."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            process.submit(_enter, side, arguments, threads).result()
            yield lambda *work: process.submit(_run, *work).result()
        finally:
            process.submit(_close).result()


def _enter(side: Any, arguments: tuple[object, ...], threads: int) -> None:
    global _side
    import torch

    from scrimmage.process.cpu import prefer_onednn

    prefer_onednn(torch)  # for the rival too
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    folder = Path(_stack.enter_context(TemporaryDirectory()))
    _side = _stack.enter_context(side(folder, *arguments))


def _run(*work: object) -> Figures:
    return _side(*work)


def _close() -> None:
    _stack.close()


def family(pid: int | None = None) -> list[psutil.Process]:
    """A process, by default this one, and all that it has started."""
    head = psutil.Process(pid)
    return [head, *head.children(recursive=True)]


def cpu_seconds(pid: int | None = None) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def forget_peak_memory() -> None:
    for process in family():
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def peak_megabytes(alone: bool = False) -> float:
    """The sum of each process's resident peak, as the kernel kept it, or this one's `alone`."""
    processes = family()[: 1 if alone else None]
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e6


def matmul_flops(device: str = "cpu", dtype: Any = None, size: int = 1536) -> float:
    """A second of the best of several large matrix products."""
    import torch

    square, best = torch.randn(size, size, device=device, dtype=dtype), float("inf")
    for _ in range(12):
        began = time.perf_counter()
        (square @ square)[0, 0].item()
        best = min(best, time.perf_counter() - began)
    return 2 * size**3 / best
