"""Look at a dataset before a job starts. `files` has a local path for each of the job's fields."""

from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scrimmage.datasets.files import RowError, read_items
from scrimmage.datasets.index import FILE, RowIndex
from scrimmage.datasets.rows import Row, RowReader
from scrimmage.errors import JobError, Problem
from scrimmage.schema.env import Split
from scrimmage.spec import JobSpec

FIT_ANY_ROW = {"dataset.prompt": "{{ item }}", "dataset.answer": "-"}


class Summary(NamedTuple):
    rows: dict[Split, int]
    warnings: dict[str, str]
    """By code."""


def check_dataset(spec: JobSpec, files: Mapping[str, Path]) -> Summary:
    """Reads every row once. Raises `JobError`, with the file and the line, at the first bad one."""
    try:
        with closing(RowIndex(spec, files, None)) as index:
            return Summary(index.rows, index.warnings)
    except JobError as error:
        raise JobError(_with_later_ones(error.problems[0], spec, files[FILE])) from None


def _with_later_ones(problem: Problem, spec: JobSpec, path: Path, rows: int = 20) -> list[Problem]:
    """A wrong template ends the reading, so the other templates get a try on the first rows."""
    if spec.dataset and (template := FIT_ANY_ROW.get(problem.field)):
        dataset = spec.dataset.model_copy(update={problem.field.removeprefix("dataset."): template})
        spec = spec.model_copy(update={"dataset": dataset})
        try:
            list(islice(RowReader(spec).rows(FILE, path), rows))
        except JobError as error:
            if (later := error.problems[0]).field not in (FILE, problem.field):
                return [problem, *_with_later_ones(later, spec, path)]
    return [problem]


def preview(spec: JobSpec, files: Mapping[str, Path], rows: int = 5) -> list[Row]:
    """The file's first rows. While the job has no prompt for them, they have no messages."""
    reader = RowReader(spec)
    try:
        return [
            reader.row(line, item) if reader.has_prompt(item) else Row(line, item, [], None)
            for line, item in islice(reader.items(files[FILE]), rows)
        ]
    except RowError as error:
        raise error.in_file(FILE, files[FILE]) from None


def columns(path: Path, rows: int = 20) -> list[str]:
    """Those of the file's first rows."""
    try:
        return list({name: None for _, item in islice(read_items(path), rows) for name in item})
    except RowError as error:
        raise error.in_file(FILE, path) from None
