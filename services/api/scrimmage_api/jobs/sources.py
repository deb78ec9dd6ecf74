"""The jobs whose weights a job names: whether it may have them, when, and the copy itself."""

from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.run_folder import RunFolder
from scrimmage.runs.sources import RESUME, bring, is_brought, named_weights, problems, will_keep
from scrimmage.runs.weights import resolve
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.resume import step_problems
from scrimmage.spec.weights import WeightsName
from scrimmage.storage import StoreError, locate
from scrimmage_api.jobs.callers import Caller
from scrimmage_api.jobs.record import Record
from scrimmage_api.jobs.store import Store

COPY_SECONDS = 60
"""For each request of a copy in a bucket, which may be of gigabytes."""
MAX_QUOTED_ERROR = 500


def is_due(name: WeightsName, source: Record) -> bool:
    """Whether waiting longer can change nothing. It asks nothing of the storage."""
    return source.final or (isinstance(name.at, int) and source.progress.checkpoint >= name.at)


def deleted(field: str, job_id: str) -> JobError:
    return _refusal(field, f"{job_id} was deleted before its weights had been copied.")


class Sources:
    """Weights that will never come are a `JobError`, or in `check` a finding."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, field: str, name: WeightsName, caller: Caller) -> Record:
        if not name.names_a_job:
            message = "On a service, name a job by its id, as `scrimmage jobs` lists it."
            raise _refusal(field, message)
        source = self._store.index.get(name.run)
        if source is None or not caller.sees(source):
            raise _refusal(field, "There is no such job.")
        _require_whole(field, source)
        return source

    def check(self, spec: JobSpec, caller: Caller, findings: Findings) -> dict[str, Record]:
        """The job to copy from, for each field that needs one."""
        sources: dict[str, Record] = {}
        for field, name in named_weights(spec).items():
            if RESUME in sources and field in _inherited(spec, sources[RESUME]):
                continue
            with findings.collecting():
                sources[field] = source = self.find(field, name, caller)
                found = problems(spec, field, source.spec)
                if field == RESUME and source.spec.kind != "eval":
                    step = max(0, source.progress.checkpoint)
                    found += step_problems(spec, step, source.status == "succeeded")
                if found:
                    raise JobError(found)
                self.is_ready(field, name, source)
        return sources

    def is_ready(self, field: str, name: WeightsName, source: Record) -> bool:
        """A step is ready once it has been saved, and any other name once its job has ended."""
        _require_whole(field, source)
        if field == RESUME or not (source.final or isinstance(name.at, int)):
            return source.final
        try:
            resolve(self._store.folders.run(source.id), name.at)
        except StoreError:
            raise
        except (ScrimmageError, FileNotFoundError, ValueError) as error:
            self._require_present(field, source)
            lack = str(error) if isinstance(error, ScrimmageError) else _unreadable(source)
            if source.final:
                raise _refusal(field, f"{_ending(source)} {lack}".strip()) from None
            if is_due(name, source) or not will_keep(source.spec, int(name.at or 0)):
                raise _refusal(field, f"{lack} {_keeps(source)}") from None
            return False
        return True

    def copy(self, spec: JobSpec, field: str, source: Record, run: RunFolder) -> None:
        theirs, ours = (
            RunFolder(locate(folder.path, COPY_SECONDS))
            for folder in (self._store.folders.run(source.id), run)
        )
        try:
            bring(spec, field, theirs, ours)
        except JobError:
            self._require_present(field, source)
            raise
        except (FileNotFoundError, ValueError):
            self._require_present(field, source)
            raise _refusal(field, _unreadable(source)) from None
        self._require_present(field, source)
        for opponent in _inherited(spec, source) if field == RESUME else ():
            if not is_brought(spec, opponent, ours):
                message = f"{source.id} ended before it got this opponent. Submit that job afresh."
                raise _refusal(opponent, message)

    def _require_present(self, field: str, source: Record) -> None:
        """A deletion removes `job.json` first. So while that is there, no read was cut short."""
        if not self._store.folders.run(source.id).job_file.is_file():
            raise deleted(field, source.id) from None


def _inherited(spec: JobSpec, source: Record) -> list[str]:
    """The opponents that come with `resume_from`, even if their own jobs have been deleted."""
    theirs = source.spec.named_opponents.values()
    return [field for field, name in spec.named_opponents.items() if name in theirs]


def _require_whole(field: str, source: Record) -> None:
    if source.damaged:
        files = " and ".join(source.damaged)
        raise _refusal(field, f"{source.id} is damaged: its {files} can't be read.")


def _unreadable(source: Record) -> str:
    return f"{source.id} is damaged: some of its files can't be read."


def _ending(source: Record) -> str:
    if source.status == "failed":
        return f"{source.id} failed: {(source.error or '')[:MAX_QUOTED_ERROR].rstrip('.')}."
    return f"{source.id} was cancelled." if source.status == "cancelled" else ""


def _keeps(source: Record) -> str:
    training = source.spec.training
    if training.keep_every:
        kept = f"it has keep_every: {training.keep_every}, and {training.steps} steps"
    else:
        kept = f"it has no keep_every, and so keeps only its last, {training.steps}"
    return f"It won't keep that step: {kept}."


def _refusal(field: str, message: str) -> JobError:
    return JobError([Problem(field, message)])
