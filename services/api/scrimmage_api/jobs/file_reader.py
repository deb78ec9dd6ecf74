"""Read users' data in a child process, with limits on its time and memory.

A million rows, a Parquet file that expands hugely or a template that loops would otherwise hold
the API's interpreter, and with it every owner's requests.
"""

import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeVar

from scrimmage.datasets.check import check_dataset, columns, preview
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.runs.warm_start_file import check_chat_file
from scrimmage.schema.files import DatasetPreview
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings

Answer = TypeVar("Answer")
Files = Mapping[str, Path]

MEMORY_BYTES = 2 * 2**30
DATASET, CHATS = "dataset.file", "warm_start.file"

# Each child is forked from a process that has made these imports, so it starts at once.
_CHILDREN = multiprocessing.get_context("forkserver")
_CHILDREN.set_forkserver_preload([__name__])


def check_rows(spec: JobSpec, files: Files) -> None:
    findings = Findings()
    if spec.dataset:
        with findings.collecting():
            check_dataset(spec, files)
    if CHATS in files:
        try:
            check_chat_file(files[CHATS])
        except ScrimmageError as error:
            findings.add([Problem(CHATS, str(error))])
    findings.raise_any()


def first_rows(spec: JobSpec, files: Files) -> DatasetPreview:
    rows = preview(spec, files)
    shown = {"columns": columns(files[DATASET]), "rows": rows}
    return DatasetPreview.model_validate(shown, from_attributes=True)


def in_child(
    read: Callable[[JobSpec, Files], Answer], spec: JobSpec, files: Files, seconds: int
) -> Answer:
    """Raises `JobError` for what `read` refuses, and for files that exceed the limits."""
    try:
        with ProcessPoolExecutor(1, _CHILDREN) as child:
            answer = child.submit(_limited, read, spec, files, seconds, MEMORY_BYTES).result()
    except (BrokenProcessPool, MemoryError):
        message = (
            f"The rows couldn't be read in {seconds} s and {MEMORY_BYTES // 2**30} GiB of memory. "
            "Use fewer or smaller rows, or simpler templates."
        )
        raise JobError([Problem("dataset" if spec.dataset else CHATS, message)]) from None
    if isinstance(answer, list):
        raise JobError(answer)
    return answer


def _limited(
    read: Callable[[JobSpec, Files], Answer], spec: JobSpec, files: Files, seconds: int, memory: int
) -> Answer | list[Problem]:
    signal.alarm(seconds)  # which ends this process even if the API has died
    # Otherwise pyarrow and numpy reserve memory that they don't use, more so on many cores.
    os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system", OPENBLAS_NUM_THREADS="1")
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    os.nice(5)
    try:
        return read(spec, files)
    except JobError as error:
        return error.problems
