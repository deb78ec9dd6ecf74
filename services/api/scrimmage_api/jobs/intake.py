"""Take a job in: check it against this service, then give it a run folder and a record."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.sources import CHATS, RESUME, named_weights
from scrimmage.schema.events import Warned
from scrimmage.schema.files import DatasetPreview
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.resume import with_source_settings
from scrimmage.spec.weights import WeightsName
from scrimmage_api.jobs import transitions
from scrimmage_api.jobs.admission import never_fits, source_problems
from scrimmage_api.jobs.callers import Caller
from scrimmage_api.jobs.job_files import Files, JobFiles, previewed_job, with_game_ids
from scrimmage_api.jobs.own_tasks import code_problems
from scrimmage_api.jobs.record import Record, Submission
from scrimmage_api.jobs.sources import Sources
from scrimmage_api.jobs.store import NoSuchJob, Store
from scrimmage_api.settings import Settings


class QueueFull(ScrimmageError):
    """The owner has as many queued jobs as one may."""


class KeyReused(ScrimmageError):
    """An idempotency key came again with a different job."""


class Order(NamedTuple):
    spec: JobSpec
    caller: Caller
    submission: Submission | None
    files: Files
    findings: Findings
    """What is wrong so far. With any, `spec` is only what is left of the job to check."""
    earlier: Record | None = None
    """The job that the request has made already, if it is a repeat."""
    warnings: tuple[Warned, ...] = ()


class Intake:
    """Its steps are apart because each waits on something different."""

    def __init__(self, settings: Settings, store: Store, files: JobFiles) -> None:
        self._settings = settings
        self._store = store
        self._sources = Sources(store)
        self._files = files

    def read(
        self,
        fields: dict[str, Any],
        caller: Caller,
        idempotency_key: str | None,
        unstorable: Sequence[Problem] = (),
    ) -> Order:
        submission, findings = None, Findings()
        if unstorable:
            fields = findings.set_aside(fields, list(unstorable))
        elif idempotency_key:
            submission = Submission(key=_key(caller, idempotency_key), body=_digest(fields))
            # A repeat is answered whatever has been deleted, has filled up or is down since.
            if earlier := self._earlier(submission):
                return Order(earlier.spec, caller, submission, {}, findings, earlier)
        try:
            if source := self._resumed(fields, caller):
                fields = with_source_settings(fields, source.spec)
        except JobError as error:
            source, fields = None, findings.set_aside(fields, error.problems)
        spec = self._with_service_defaults(JobSpec.salvage(fields, findings), caller)
        findings.add(code_problems(spec, self._settings))
        files = self._files.find(spec, caller.name, source, findings)
        return Order(with_game_ids(spec, files), caller, submission, files, findings)

    def whole(self, fields: dict[str, Any], caller: Caller) -> dict[str, Any]:
        """With the settings of the job that it goes on from, if there is such a job."""
        with suppress(JobError):
            if source := self._resumed(fields, caller):
                return with_source_settings(fields, source.spec)
        return fields

    def submitted(self, caller: Caller, idempotency_key: str) -> Record | None:
        """The job that this caller's request with that key has made, if it has made one yet."""
        return self._made_by(_key(caller, idempotency_key))

    def preview(self, fields: dict[str, Any], caller: Caller) -> DatasetPreview:
        if source := self._resumed(fields, caller):
            fields = with_source_settings(fields, source.spec)
        spec = previewed_job(fields)
        files = self._files.find(spec, caller.name, source, findings := Findings())
        findings.raise_any()
        return self._files.preview(spec, files)

    def screen(self, order: Order) -> None:
        """Finds what needs no env to find."""
        spec, caller, findings = order.spec, order.caller, order.findings
        sources = self._sources.check(spec, caller, findings)
        for field, source in sources.items():
            findings.add(source_problems(spec, field, source.spec, self._settings))
        findings.add(never_fits(spec, self._settings, caller.quota, _models(sources)))
        if spec.priority > caller.max_priority:
            message = f"This key's jobs may have a priority of at most {caller.max_priority}."
            findings.add([Problem("priority", message)])
        if not findings.problems:
            self._require_room(caller.name)

    def check_rows(self, order: Order) -> None:
        spec, files = order.spec, order.files
        if order.findings.doubts("dataset"):  # then only the warm start's chats can be read
            spec = spec.model_copy(update={"dataset": None})
            files = {field: held for field, held in files.items() if field == CHATS}
        self._files.check(spec, order.caller.name, files)

    def accept(self, order: Order) -> Record:
        """For a job that has passed `screen`, the env's check and `check_rows`."""
        spec, caller, submission, files, findings, _, warnings = order
        job_id, sources = new_job_id(), self._sources.check(spec, caller, findings)
        findings.raise_any()
        with self._store.folders.draft(job_id) as draft:
            self._files.copy(files, draft)
            awaited = self._copy_what_is_ready(spec, sources, draft)
            with self._store.lock(f"owner:{caller.name}"):
                if submission and (earlier := self._earlier(submission)):
                    return earlier
                self._require_room(caller.name)
                if awaited:
                    self._require_room_to_wait(caller.name)
                if submission:
                    self._store.index.note_submission(submission.key, job_id)
                now = time.time()
                record = Record(
                    id=job_id,
                    owner=caller.name,
                    priority=spec.priority,
                    spec=spec,
                    submission=submission,
                    quota=caller.quota,
                    source_models=_models(sources),
                    warnings=warnings,
                    awaited=awaited,
                    created_at=now,
                    queued_at=now,
                )
                draft.write_job(StoredJob(id=job_id, spec=spec))
                self._store.create(record, draft)
        return record

    def resume(self, record: Record) -> Record:
        with self._store.lock(f"owner:{record.owner}"):
            if record.status == "paused":
                if problems := code_problems(record.spec, self._settings):
                    raise JobError(problems)
                self._require_room(record.owner)
            return self._store.update(
                record.id, lambda latest: transitions.resume(latest, time.time())
            )

    def _resumed(self, fields: dict[str, Any], caller: Caller) -> Record | None:
        if (name := fields.get(RESUME)) and isinstance(name, str):
            return self._sources.find(RESUME, WeightsName.parse(name), caller)
        return None

    def _with_service_defaults(self, spec: JobSpec, caller: Caller) -> JobSpec:
        defaults: dict[str, object] = {}
        model = spec.model
        if "model" not in spec.model_fields_set and self._settings.models:
            defaults["model"] = model = self._settings.models[0].id
        if "priority" not in spec.model_fields_set and caller.max_priority < spec.priority:
            defaults["priority"] = caller.max_priority
        trains = spec.kind == "train"
        if spec.resources.gpus is None:
            gpus = min(1, self._settings.gpus) if trains else 0
            defaults["resources"] = spec.resources.model_copy(update={"gpus": gpus})
        offer = self._settings.offer(model)
        if trains and offer and offer.pool == "none" and "mode" not in spec.vllm.model_fields_set:
            defaults["vllm"] = spec.vllm.model_copy(update={"mode": "colocate"})
        return spec.model_copy(update=defaults)

    def _earlier(self, submission: Submission) -> Record | None:
        record = self._made_by(submission.key)
        if record and record.submission != submission:
            raise KeyReused(
                f"That Idempotency-Key was used for a different job, {record.id}. Send a new one."
            )
        return record

    def _made_by(self, key: str) -> Record | None:
        if (job_id := self._store.index.submitted(key)) is None:
            return None
        try:
            record = self._store.repair(job_id)
        except NoSuchJob:
            return None  # the request was cut off before the job came to exist
        return None if record.deleted or record.damaged else record

    def _require_room(self, owner: str) -> None:
        if self._store.index.count("queued", owner) >= self._settings.max_queued_jobs_per_owner:
            raise QueueFull(
                f"{owner} has {self._settings.max_queued_jobs_per_owner} queued jobs, the limit. "
                "Wait for one to start, or cancel one."
            )

    def _require_room_to_wait(self, owner: str) -> None:
        """Every round reads the jobs that wait, so pausing them mustn't make room for more."""
        waiting = sum(record.owner == owner for record in self._store.index.dependent())
        if waiting >= (limit := self._settings.max_queued_jobs_per_owner):
            raise QueueFull(
                f"{owner} has {limit} jobs that wait for other jobs, the limit. Paused ones count. "
                "Wait for one to get its weights, or cancel one."
            )

    def _copy_what_is_ready(
        self, spec: JobSpec, sources: dict[str, Record], draft: RunFolder
    ) -> dict[str, str]:
        """Gives the rest, which a worker copies later."""
        names, awaited = named_weights(spec), {}
        for field, source in sources.items():
            if self._sources.is_ready(field, names[field], source):
                self._sources.copy(spec, field, source, draft)
            else:
                awaited[field] = str(names[field])
        return awaited


def _models(sources: dict[str, Record]) -> dict[str, str]:
    return {source.id: source.spec.model for source in sources.values()}


def _key(caller: Caller, idempotency_key: str) -> str:
    return _digest([caller.name, idempotency_key])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
