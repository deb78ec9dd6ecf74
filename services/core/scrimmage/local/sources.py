"""Find the runs that a job names, from this machine, and wait for those that aren't ready."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from scrimmage.client import Client
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.local.find_run import run_holding, stored_run, weights_name
from scrimmage.local.inputs import with_ids
from scrimmage.run_folder import RunFolder
from scrimmage.runs import sources
from scrimmage.runs.weights import available
from scrimmage.spec import JobSpec
from scrimmage.spec.eval_job import PlayerName
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import with_ids_only
from scrimmage.spec.resume import with_source_settings
from scrimmage.spec.weights import WeightsName
from scrimmage.storage import work_folder

POLL_SECONDS = 1.0

Tell = Callable[[str], object]


def read_job(
    fields: dict[str, Any], run: RunFolder | None = None, findings: Findings | None = None
) -> JobSpec:
    """A `resume_from` job gets the settings that it leaves out. `run` is where it is to run.

    With `findings`, what is wrong goes there, and the rest of the job is given for further checks.
    """
    found = findings or Findings()
    try:
        fields = _with_source_settings(fields, run)
    except JobError as error:
        fields = found.set_aside(fields, error.problems)
    spec = JobSpec.salvage(fields, found)
    if not findings:
        found.raise_any()
    return spec


def _with_source_settings(fields: dict[str, Any], run: RunFolder | None) -> dict[str, Any]:
    if not isinstance(text := fields.get(sources.RESUME), str) or not text:
        return fields
    if run and (own := _begun(run, text)):  # its source may have been deleted since
        return with_source_settings(fields, own)
    with _about(sources.RESUME):
        folder = stored_run(name := WeightsName.parse(text).run)
        source = with_ids(folder) if folder else _spec_of(name)
    if source.kind == "eval":
        raise JobError(sources.problems(source, sources.RESUME, source))
    return with_source_settings(fields, with_ids_only(source))


def bring_named(spec: JobSpec, run: RunFolder, tell: Tell = lambda _: None) -> None:
    """Gives the run its copies of all the weights that the job names."""
    for field, named in (sources.named_weights(spec) | _players_in_folders(spec)).items():
        if sources.is_brought(spec, field, run):
            continue
        name = weights_name(str(named))
        with _about(field):
            theirs = _spec_of(name.run)
            if problems := sources.problems(spec, field, theirs):
                raise JobError(problems)
            with _when_ready(name, field == sources.RESUME, theirs, tell) as source:
                sources.bring(spec, field, source, run)


def _players_in_folders(spec: JobSpec) -> dict[str, WeightsName]:
    """By its form alone, such a name could be a model's."""
    return {
        f"players.{index}": WeightsName(text)
        for index, text in enumerate(spec.players)
        if PlayerName.parse(text, spec.model) == ("model", text)
        and RunFolder(text).job_file.is_file()
    }


def _begun(run: RunFolder, resume_from: str) -> JobSpec | None:
    try:
        own = run.read_job().spec
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    has_work = any(attempt.checkpoints.names() for attempt in run.attempts())
    return own if has_work and own.resume_from == resume_from else None


@contextmanager
def _about(field: str) -> Iterator[None]:
    try:
        yield
    except JobError:
        raise
    except ScrimmageError as error:
        raise JobError([Problem(field, str(error))]) from None


def _spec_of(source: str) -> JobSpec:
    if run := stored_run(source):
        return run.read_job().spec
    with Client() as client:
        return client.show(source).spec


@contextmanager
def _when_ready(name: WeightsName, whole: bool, spec: JobSpec, tell: Tell) -> Iterator[RunFolder]:
    """The source once it has ended, or has kept the step. A service's is downloaded."""

    def wait(is_running: Callable[[], bool], steps: Callable[[], list[int]]) -> None:
        def is_pending() -> bool:
            if isinstance(name.at, int) and (
                name.at in steps() or not sources.will_keep(spec, name.at)
            ):
                return False
            return is_running()

        if is_pending():
            tell(f"Waiting for {name}. Ctrl-C gives up.")
            while is_pending():
                time.sleep(POLL_SECONDS)

    if run := run_holding(name, whole):
        wait(lambda: _is_training(run), lambda: [weights.step for weights in available(run)])
        yield run
        return
    with Client() as client, TemporaryDirectory(prefix="scrimmage-") as folder:
        wait(
            lambda: not client.show(name.run).done,
            lambda: [checkpoint.step for checkpoint in client.checkpoints(name.run)],
        )
        client.download(name.run if whole else str(name), folder, everything=whole, inputs=whole)
        yield RunFolder(folder)


def _is_training(run: RunFolder) -> bool:
    """Whether a `scrimmage train` on this machine has the run."""
    try:
        with work_folder(run.path).joinpath(".lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
