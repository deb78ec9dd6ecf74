"""A job's files on this machine: copied once, checked, and then given to its run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from scrimmage.datasets.check import check_dataset
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.local.find_run import stored_run
from scrimmage.run_folder import RunFolder
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.warm_start_file import check_chat_file
from scrimmage.schema.results import Input
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import file_fields, is_upload_id, with_files
from scrimmage.spec.weights import WeightsName
from scrimmage.storage import locate


@contextmanager
def copied_inputs(
    spec: JobSpec, run: RunFolder | None = None, findings: Findings | None = None
) -> Iterator[Inputs]:
    """Copies that last as long as this does, so that what was checked is what is used.

    They lack the files that `resume_from` names on a service, until `run` has been given those.
    With `findings`, a file that can't be read goes there, and the others are copied.
    """
    with TemporaryDirectory(prefix="scrimmage-") as folder:
        inputs = Inputs(locate(folder))
        for field, (_, value) in file_fields(spec).items():
            if is_upload_id(value):
                _inherit(field, value, _holders(spec, run), inputs)
            elif run and Path(str(run.path)).resolve().is_relative_to(Path(value).resolve()):
                message = "That folder holds the run's. Choose an --output-dir outside it."
                raise JobError([Problem(field, message)])
        with findings.collecting() if findings else nullcontext():
            inputs.gather(spec)
        yield inputs


def check_inputs(spec: JobSpec, inputs: Inputs, with_rows: bool = True) -> list[str]:
    """Reads the rows and the chats. Returns what to tell the user of them."""
    kinds, held = {field: file.kind for field, file in file_fields(spec).items()}, inputs.read()
    data = [field for field, kind in kinds.items() if kind == "data"]
    findings, summary = Findings(), None
    with TemporaryDirectory(prefix="scrimmage-") as folder:
        for field in (field for field in held if kinds[field] == "chats"):
            try:
                check_chat_file(inputs.fetch(field, Path(folder)))
            except ScrimmageError as error:
                findings.add([Problem(field, str(error))])
        if with_rows and data and held.keys() >= set(data):
            with findings.collecting():
                files = {field: inputs.fetch(field, Path(folder)) for field in data}
                summary = check_dataset(spec, files)
    findings.raise_any()
    if summary is None:
        return []
    counts = ", ".join(f"{count:,} {split}" for split, count in summary.rows.items())
    return [f"The dataset's rows: {counts}.", *summary.warnings.values()]


def edited(inputs: Inputs, run: RunFolder) -> list[str]:
    """The fields whose files differ from the run's copies."""
    held = Inputs(run.inputs).read()
    return [
        field for field, new in inputs.read().items() if held.get(field, new).sha256 != new.sha256
    ]


def give_inputs(inputs: Inputs, run: RunFolder) -> None:
    """In place of any that the run has."""
    if (wanted := inputs.read()) != (own := Inputs(run.inputs)).read():
        run.inputs.remove()
        for field, described in wanted.items():
            own.add(field, inputs.location(described), described)


def without_paths(spec: JobSpec) -> JobSpec:
    """For comparing jobs, as where their files lie makes no difference."""
    return with_files(spec, dict.fromkeys(file_fields(spec), "-"))


def with_ids(run: RunFolder) -> JobSpec:
    """The run's job with an id for each path, by which a later job can name its copies."""
    spec, held = run.read_job().spec, Inputs(run.inputs).read()
    return with_files(
        spec, {field: _id_of(held[field]) for field in file_fields(spec).keys() & held}
    )


def _id_of(described: Input) -> str:
    return f"file-{described.sha256[:32]}"


def _holders(spec: JobSpec, run: RunFolder | None) -> Iterator[RunFolder]:
    """The run comes first, since its source may have been deleted."""
    if run and run.job_file.exists():
        yield run
    if spec.resume_from and (source := stored_run(WeightsName.parse(spec.resume_from).run)):
        yield source


def _inherit(field: str, file_id: str, holders: Iterator[RunFolder], inputs: Inputs) -> None:
    for holder in holders:
        theirs = Inputs(holder.inputs)
        named = theirs.by_value(holder.read_job().spec)
        if found := (named | {_id_of(file): file for file in named.values()}).get(file_id):
            inputs.add(field, theirs.location(found), found)
            return
