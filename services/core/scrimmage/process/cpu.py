"""Get the most from a machine's processor, in the programs that run a model on it."""

import ctypes
import os
import time
from collections.abc import Callable
from types import ModuleType

import psutil

BORROW_VARIABLE = "SCRIMMAGE_BORROW_CORES"
WINDOW_SECONDS = 0.2
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Otherwise each pass hands its activations back to the kernel, and the next faults them in."""
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # what loading the model freed is far more than a pass will reuse
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)


def prefer_onednn(torch: ModuleType) -> None:
    """On AMD's processors, oneDNN multiplies matrices about twice as fast as MKL does.

    PyTorch hands it float32 products only with leave to round them, which it takes only with AMX.
    """
    cpu = torch.cpu.get_capabilities()
    if cpu["cpu_name"].startswith("AMD") and not cpu.get("amx_bf16"):
        torch.backends.mkldnn.matmul.fp32_precision = "bf16"


def threads_to_use(share: int, used: float, idle: float) -> int:
    """From the cores that this process used and those that sat idle. Never under its share."""
    # Rounding down from well over a half: threads that wait for each other need whole cores.
    return max(share, int(used + idle + 0.25))


class SpareCores:
    """Use the cores that the trainer or the sampler leaves idle while it waits for the other.

    It is off unless `SCRIMMAGE_BORROW_CORES` is 1, since a container sees idle cores that its
    quota doesn't let it use.
    """

    def __init__(self, set_threads: Callable[[int], None]) -> None:
        self._threads: int | None = None
        self._set_threads = set_threads
        self._last = self._clocks() if os.environ.get(BORROW_VARIABLE) == "1" else None

    def adjust(self) -> None:
        """Cheap enough to call between any two pieces of work."""
        if self._last is None or time.monotonic() - self._last[0] < WINDOW_SECONDS:
            return
        last, self._last = self._last, self._clocks()
        wall, used, idle = (now - then for now, then in zip(self._last, last, strict=True))
        threads = threads_to_use(
            int(os.environ.get("OMP_NUM_THREADS", 1)), used / wall, idle / wall
        )
        if (threads := min(threads, len(os.sched_getaffinity(0)))) != self._threads:
            self._threads = threads
            self._set_threads(threads)

    @staticmethod
    def _clocks() -> tuple[float, float, float]:
        ours = os.sched_getaffinity(0)
        idle = sum(core.idle for n, core in enumerate(psutil.cpu_times(percpu=True)) if n in ours)
        return time.monotonic(), time.process_time(), idle


def allowed_cores() -> int:
    """Those that this process may be scheduled on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1
