"""The job service, from Python."""

import codecs
import json
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.remote.downloads import refuse_other_run, require_inside, unpack
from scrimmage.remote.http import Connection, ServiceError, Unavailable, retrying
from scrimmage.remote.uploads import FileBody, require_welcome, with_ids
from scrimmage.runs.inputs import describe, snapshot
from scrimmage.schema.api import (
    ATTEMPT_HEADER,
    JOB_ID,
    NEXT_OFFSET_HEADER,
    Artifact,
    Checkpoint,
    EventPage,
    Identity,
    Job,
    ModelInfo,
    Page,
    Series,
    Status,
)
from scrimmage.schema.comparison import Comparison, Measure
from scrimmage.schema.env import GameInfo, Split
from scrimmage.schema.events import EVENT, Event, Finished, Started, Step, is_from_later_release
from scrimmage.schema.files import UPLOADS_ONLY, ServiceInfo, Upload
from scrimmage.schema.results import CountedOutcome, EpisodeStopReason, Transcript
from scrimmage.spec import JobSpec
from scrimmage.spec.file import read_job_file
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import file_fields, is_upload_id, with_ids_only
from scrimmage.spec.resume import REPLACED_WHOLE, with_source_settings
from scrimmage.spec.weights import WeightsName
from scrimmage.storage import require_local

__all__ = ["Client", "ServiceError", "Unavailable"]

Model = TypeVar("Model", bound=BaseModel)
JobLike = JobSpec | Mapping[str, Any] | str | Path

DELIVERED = r"(adapter|model)/.+|job\.json|result\.json"
INPUTS = r"inputs/.+"
POLL_SECONDS = 0.5
FOLLOW_PATIENCE = 600.0
"""How long an outage may last before waiting for a job, or following one, gives up."""
FILES_TIMEOUT = httpx.Timeout(1000, connect=10)
"""The service may take 15 minutes to read every row of a job's files."""
MAY_BE_QUEUED = "If the job reached the service, it may be queued: `scrimmage jobs` will tell."


class Client:
    """`url` and `api_key` default to `SCRIMMAGE_URL` and `SCRIMMAGE_API_KEY`.

    While the service is unavailable, a request is sent again for `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 2
    ) -> None:
        self._connection = Connection(url, api_key)
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(self, job: JobLike, *, idempotency_key: str | None = None) -> Job:
        """Queue a job: a spec, plain data or a file. Raises `JobError` if it is bad.

        The files that it names are uploaded first.
        """
        key = quote(idempotency_key) if idempotency_key else uuid.uuid4().hex
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        sending = self._sending(job)
        try:
            return self._ask(Job, "POST", "/v1/jobs", headers=headers, **sending)
        except Unavailable as error:
            raise Unavailable(f"{error}\n{MAY_BE_QUEUED}") from None

    def check(self, job: JobLike) -> None:
        """Raises what `submit` would, and queues nothing. It does upload the job's files."""
        headers = {"Content-Type": "application/json"}
        self._request("POST", "/v1/jobs/check", headers=headers, **self._sending(job))

    def upload(self, path: str | Path) -> Upload:
        """Send a file, or a folder of code as a zip, unless the service has it from you already."""
        try:
            with TemporaryDirectory() as scratch:
                file = (
                    snapshot("", Path(path), Path(scratch)) if Path(path).is_dir() else Path(path)
                )
                return self._upload(file)
        except OSError as error:
            raise ScrimmageError(f"Can't read {path}: {error.strerror}.") from None

    def uploader(self, folder: str | Path = ".") -> Callable[[Mapping[str, Any]], dict[str, Any]]:
        """A function that gives a job with ids in place of its paths, which start at `folder`.

        It reads each file once, however many jobs name it.
        """
        upload = cache(lambda path: self.upload(path).id)

        def with_uploads(fields: Mapping[str, Any]) -> dict[str, Any]:
            with self._refusing_in_full(fields):
                spec = self._whole(fields)
                return with_ids(fields, spec, Path(folder), upload) if spec else dict(fields)

        return with_uploads

    def files(self, *, owner: str | None = None) -> list[Upload]:
        """Your uploads, newest first. An admin key may name another `owner`."""
        return list(self._pages(Page[Upload], "/v1/files", owner=owner))

    def delete_file(self, file_id: str, *, owner: str | None = None) -> None:
        """Jobs that name the upload have copies of their own."""
        if not is_upload_id(file_id):
            message = f"'{file_id[:100]}' isn't an upload's id. `scrimmage files` lists yours."
            raise ServiceError(message, "not_found")
        self._request("DELETE", f"/v1/files/{file_id}", params={"owner": owner})

    def jobs(
        self,
        *,
        status: Status | None = None,
        owner: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Iterator[Job]:
        """Newest first, fetched a page at a time. A job must have every one of `labels`."""
        label = _selector(labels)
        return self._pages(Page[Job], "/v1/jobs", status=status, owner=owner, label=label)

    def compare(
        self,
        jobs: Iterable[str] = (),
        *,
        labels: Mapping[str, object] | None = None,
        by: Measure = "win_rate",
    ) -> Comparison:
        """How these jobs, or those with these labels, differ and how each did on the eval split."""
        params = {"job": list(jobs), "label": _selector(labels), "by": by}
        return self._ask(Comparison, "GET", "/v1/comparison", params=params)

    def show(self, job_id: str) -> Job:
        return self._ask(Job, "GET", _path(job_id))

    def cancel(self, job_id: str) -> Job:
        return self._ask(Job, "POST", _path(job_id, "cancel"))

    def pause(self, job_id: str) -> Job:
        return self._ask(Job, "POST", _path(job_id, "pause"))

    def resume(self, job_id: str) -> Job:
        return self._ask(Job, "POST", _path(job_id, "resume"))

    def delete(self, job_id: str) -> None:
        """Remove a job that has ended, with its adapter and all its files."""
        self._request("DELETE", _path(job_id))

    def wait(self, job_id: str, timeout: float | None = None) -> Job:
        """The job, once it has ended in any way. Raises `TimeoutError` after `timeout` seconds."""
        began = time.monotonic()
        patience = FOLLOW_PATIENCE if timeout is None else min(FOLLOW_PATIENCE, timeout)
        while not (job := retrying(patience)(self.show, job_id)).done:
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"{job_id} is still {job.status} after {timeout:g} s.")
            time.sleep(POLL_SECONDS)
        return job

    def events(self, job_id: str, *, tail: int | None = None) -> Iterator[Event]:
        """The job's events so far, or the last `tail` of them."""
        return self._pages(EventPage, _path(job_id, "events"), tail=tail)

    def steps(self, job_id: str) -> list[Step]:
        """Each step once, for charts. Steps that were lost with their attempt are left out."""
        counted: list[Step] = []
        for event in self.events(job_id):
            if isinstance(event, Started):
                counted = [step for step in counted if step.step <= event.step]
            elif isinstance(event, Step):
                counted.append(event)
        return counted

    def series(self, job_id: str) -> Series:
        """The same curves in a few hundred points at most, however long the job is."""
        return self._ask(Series, "GET", _path(job_id, "series"))

    def follow(self, job_id: str) -> Iterator[Event]:
        """Every event, live, until the job ends. None is missed or repeated across an outage."""
        path, headers = _path(job_id, "events"), {"Accept": "text/event-stream"}
        job = self.show(job_id)
        while True:
            try:
                with self._connection.stream("GET", path, headers=headers) as response:
                    for message in EventSource(response).iter_sse():
                        if message.data:
                            headers["Last-Event-ID"] = message.id
                            if is_from_later_release(fields := message.json()):
                                continue
                            yield (event := EVENT.validate_python(fields))
                            if isinstance(event, Finished):
                                return
                if job.done:
                    return
            except Unavailable:
                time.sleep(POLL_SECONDS)
            job = retrying(FOLLOW_PATIENCE)(self.show, job_id)

    def logs(self, job_id: str, *, attempt: int | None = None) -> str:
        """The whole log of one attempt's trainer: by default, the newest."""
        return "".join(self._log(job_id, attempt, follow=False))

    def follow_logs(self, job_id: str, *, attempt: int | None = None) -> Iterator[str]:
        """That log and every later attempt's, live, until the job ends."""
        return self._log(job_id, attempt, follow=True)

    def episodes(
        self,
        job_id: str,
        *,
        stage: str | None = None,
        step: int | None = None,
        split: Split | None = None,
        outcome: CountedOutcome | None = None,
        stop_reason: EpisodeStopReason | None = None,
        seed: int | None = None,
        game: str | None = None,
    ) -> Iterator[Transcript]:
        """The transcripts that the trainer kept, latest step first.

        A game that the opponent forfeited has the `outcome` `opponent_forfeit`, and not `win`.
        """
        where = {"stage": stage, "step": step, "split": split}
        which = {"outcome": outcome, "stop_reason": stop_reason, "seed": seed, "game": game}
        return self._pages(Page[Transcript], _path(job_id, "episodes"), limit=100, **where, **which)

    def checkpoints(self, job_id: str) -> list[Checkpoint]:
        """The weights that the job has now, oldest first."""
        return list(self._pages(Page[Checkpoint], _path(job_id, "checkpoints")))

    def artifacts(self, job_id: str) -> Iterator[Artifact]:
        return self._pages(Page[Artifact], _path(job_id, "artifacts"))

    def download(
        self, job_id: str, folder: str | Path, *, everything: bool = False, inputs: bool = True
    ) -> list[Path]:
        """Save `adapter/` or `model/`, `result.json` and `job.json`, or else the whole folder.

        For `JOB@STEP` or `JOB@last`, `checkpoint.json` takes the place of `result.json`.
        `inputs` are the job's own data and code, which playing it and scoring it need.
        """
        require_local(folder := Path(folder))
        if (name := WeightsName.parse(job_id)).at is not None:
            if everything:
                raise ScrimmageError(f"To download everything, name the job alone: {name.run}.")
            saved = retrying(self._patience)(self._save_checkpoint, name, folder)
            if inputs and file_fields((job := self.show(name.run)).spec):
                saved += self._save_matching(job, INPUTS, folder)
            return saved
        job = self.show(job_id)
        if job.spec.kind == "eval" and not (job.result or everything):
            raise ScrimmageError(f"{job_id} has no result, as its status is {job.status}.")
        if job.status != "succeeded" and not everything:
            raise ScrimmageError(
                f"{job_id} has no adapter, as its status is {job.status}. Its newest weights are "
                f"{job_id}@last. To get its logs and checkpoints, download everything (--all)."
            )
        refuse_other_run(folder, job_id, checkpoint=False)
        wanted = f"{DELIVERED}|{INPUTS}" if inputs else DELIVERED
        return self._save_matching(job, "(?s).+" if everything else wanted, folder)

    def whoami(self) -> Identity:
        """Whose key this client has."""
        return self._ask(Identity, "GET", "/v1/whoami")

    def games(self) -> list[GameInfo]:
        return list(self._pages(Page[GameInfo], "/v1/games"))

    def models(self) -> list[ModelInfo]:
        return list(self._pages(Page[ModelInfo], "/v1/models"))

    def _sending(self, job: JobLike) -> dict[str, Any]:
        folder = Path(job).parent if isinstance(job, str | Path) else Path()
        written = read_job_file(Path(job), []) if isinstance(job, str | Path) else job
        with self._refusing_in_full(written):
            fields = _job_fields(written)
        fields = self.uploader(folder)(fields)
        has_files = fields.keys() & {"dataset", "warm_start", "resume_from"}
        return {"content": _job_body(fields)} | ({"timeout": FILES_TIMEOUT} if has_files else {})

    @contextmanager
    def _refusing_in_full(self, job: JobSpec | Mapping[str, Any]) -> Iterator[None]:
        """To what is found wrong here, adds what only the service can find, if that answers."""
        try:
            yield
        except JobError as error:
            (findings := Findings()).add(error.problems)
            with suppress(ScrimmageError):
                body = _job_body(_given(job) if isinstance(job, JobSpec) else job)
                headers = {"Content-Type": "application/json"}
                try:
                    self._connection.request(
                        "POST", "/v1/jobs/check", headers=headers, content=body
                    )
                except JobError as theirs:  # which take a path for a file that wasn't uploaded
                    findings.add(it for it in theirs.problems if it.message != UPLOADS_ONLY)
            raise JobError(findings.problems) from None

    def _whole(self, fields: Mapping[str, Any]) -> JobSpec | None:
        """None if the job can name no file of its own, or if the service is sure to refuse it."""
        if not (resumed := fields.get("resume_from")):
            return JobSpec.parse(fields)
        if not fields.keys() & {"dataset", "warm_start", "game", "grader"}:
            return None
        try:
            source = self.show(WeightsName.parse(str(resumed)).run)
        except ServiceError as error:
            if error.code == "not_found":
                return None
            raise
        return JobSpec.parse(with_source_settings(fields, with_ids_only(source.spec)))

    def _upload(self, file: Path) -> Upload:
        require_welcome(file, self._ask(ServiceInfo, "GET", "/v1/service"))
        described = describe(file)
        for held in self._pages(Page[Upload], "/v1/files", sha256=described.sha256):
            if held.name == described.name:
                return cast(Upload, held)
        return self._ask(
            Upload,
            "POST",
            "/v1/files",
            params={"name": described.name},
            content=FileBody(file),
            headers={"Content-Length": str(described.size)},
            timeout=FILES_TIMEOUT,
        )

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return retrying(self._patience)(self._connection.request, method, path, **options)

    def _ask(self, answer: type[Model], method: str, path: str, **options: Any) -> Model:
        content = self._request(method, path, **options).content
        try:
            # A later release's jobs have fields that we don't know.
            return answer.model_validate_json(content, extra="ignore")
        except ValueError as error:
            raise ScrimmageError(
                f"Can't read the answer from {self._connection.url}. Check that it is Scrimmage, "
                "at this client's version."
            ) from error

    def _pages(self, kind: type[Page[Any]], path: str, **params: object) -> Iterator[Any]:
        while True:
            page = self._ask(kind, "GET", path, params=params)
            yield from page.data
            if page.next is None:
                return
            params["cursor"] = page.next

    def _log(self, job_id: str, attempt: int | None, *, follow: bool) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        job, offset = self.show(job_id), 0
        patiently = retrying(FOLLOW_PATIENCE if follow else 0)
        while True:
            params = {"attempt": attempt or None, "offset": offset}
            response = patiently(self._request, "GET", _path(job_id, "logs"), params=params)
            attempt = int(response.headers[ATTEMPT_HEADER])
            offset = int(response.headers[NEXT_OFFSET_HEADER])
            # `job` is older than this read, so an attempt that it shows as over has no more.
            if response.content:
                yield decoder.decode(response.content)
            elif follow and attempt < job.attempt:
                attempt, offset = attempt + 1, 0
            elif follow and not job.done:
                time.sleep(POLL_SECONDS)
                job = patiently(self.show, job_id)
            else:
                return

    def _save_checkpoint(self, name: WeightsName, folder: Path) -> list[Path]:
        path = _path(name.run, "checkpoints", str(name.at), "archive")
        refuse_other_run(folder, name.run, checkpoint=True)
        try:
            with self._connection.stream("GET", path) as response:
                return unpack(response.iter_bytes(), folder)
        except OSError as error:
            raise ScrimmageError(f"Can't write in {folder}: {error.strerror}.") from None

    def _save_matching(self, job: Job, pattern: str, folder: Path) -> list[Path]:
        paths = [each.path for each in self.artifacts(job.id) if re.fullmatch(pattern, each.path)]
        for path in paths:
            require_inside(path)
        saved = []
        # job.json goes first: it marks the folder as this job's, should we have to try again.
        for path in sorted(paths, key=lambda path: path != "job.json"):
            try:
                retrying(self._patience)(self._save, job.id, path, folder / path)
                saved.append(folder / path)
            except ServiceError as error:
                # A running trainer prunes its old checkpoints and transcripts.
                if error.code != "not_found" or job.done:
                    raise
            except OSError as error:
                raise ScrimmageError(f"Can't write {folder / path}: {error.strerror}.") from None
        return saved

    def _save(self, job_id: str, path: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        try:
            with (
                self._connection.stream("GET", _path(job_id, "artifacts", quote(path))) as response,
                partial.open("wb") as file,
            ):
                file.writelines(response.iter_bytes())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _path(job_id: str, *rest: str) -> str:
    if not re.fullmatch(JOB_ID, job_id):
        message = f"'{job_id[:100]}' isn't a job's id. `scrimmage jobs` lists yours."
        raise ServiceError(message, "not_found")
    return "/".join(["/v1/jobs", job_id, *rest])


def _job_fields(fields: JobSpec | Mapping[str, Any]) -> Mapping[str, Any]:
    """What the job leaves out is for the service to fill in."""
    # A job that goes on from another is whole only with that one's settings, which the service has.
    if isinstance(fields, JobSpec) and fields.resume_from:
        return _given(fields)
    if isinstance(fields, Mapping) and fields.get("resume_from"):
        return fields
    return JobSpec.parse(fields).model_dump(exclude_unset=True)


def _job_body(fields: Mapping[str, Any]) -> str:
    try:
        return json.dumps(fields, allow_nan=False, default=to_jsonable_python)
    except (TypeError, ValueError):
        field = "" if fields.get("resume_from") else "game.options"
        raise JobError([Problem(field, "Numbers should be finite.")]) from None


def _given(section: BaseModel) -> dict[str, Any]:
    """`model_dump` drops some fields that were set to their defaults, which would be inherited."""
    return {
        name: _given(value)
        if isinstance(value, BaseModel) and name not in REPLACED_WHOLE
        else value
        for name, value in section
        if name in section.model_fields_set
    }


def _selector(labels: Mapping[str, object] | None) -> list[str]:
    return [f"{key}={value}" for key, value in (labels or {}).items()]
