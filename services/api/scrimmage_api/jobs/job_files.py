"""The uploads that a job names: whether it may have them, whether they are sound, its copies."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pydantic_core import to_json
from redis import Redis

from scrimmage.errors import JobError, Problem
from scrimmage.run_folder import RunFolder
from scrimmage.runs.inputs import Inputs
from scrimmage.schema.files import CODE_SUFFIXES, UPLOADS_ONLY, DatasetPreview, is_code
from scrimmage.schema.results import Input
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import FileField, file_fields, is_upload_id, with_files
from scrimmage.storage import Location, locate
from scrimmage_api.jobs.file_reader import DATASET, check_rows, first_rows, in_child
from scrimmage_api.jobs.own_tasks import upload_limits
from scrimmage_api.jobs.record import Record
from scrimmage_api.jobs.sources import COPY_SECONDS
from scrimmage_api.jobs.store import Store
from scrimmage_api.jobs.uploads import Uploads
from scrimmage_api.settings import Settings

PREVIEW_SECONDS = 20
PASSED_SECONDS = 3600
"""For so long, the same rows aren't checked again for another job, as of a sweep."""
UNRELATED = {"name", "labels", "model", "seed", "priority", "rewards", "training", "resources"}


class Held(NamedTuple):
    described: Input
    content: Location


Files = dict[str, Held]
"""By the job's field."""


class JobFiles:
    def __init__(self, settings: Settings, redis: Redis, store: Store, uploads: Uploads) -> None:
        self._redis = redis
        self._settings = settings
        self._store = store
        self._uploads = uploads

    def find(self, spec: JobSpec, owner: str, resumed: Record | None, findings: Findings) -> Files:
        """Those that it may have. One that goes on may name its source's, though deleted since."""
        if spec.dataset and spec.dataset.id:
            findings.add([Problem("dataset.id", UPLOADS_ONLY)])
        if not (named := file_fields(spec)):
            return {}
        held = {
            upload.id: Held(
                Input(name=upload.name, sha256=upload.sha256, size=upload.size),
                self._uploads.content(upload.sha256),
            )
            for upload in self._uploads.of(owner)
        }
        if resumed:
            inputs = Inputs(self._store.folders.run(resumed.id).inputs)
            for file_id, described in inputs.by_value(resumed.spec).items():
                held[file_id] = Held(described, inputs.location(described))
        files = {}
        for field, file in named.items():
            if message := _problem(file, held.get(file.value)):
                findings.add([Problem(field, message)])
            else:
                files[field] = held[file.value]
        with findings.collecting():
            self._require_little_code(files)
        return files

    def check(self, spec: JobSpec, owner: str, files: Files) -> None:
        """Reads every row, which may take minutes."""
        data = {field: held for field, held in files.items() if not is_code(held.described.name)}
        if not data:
            return
        # A job that is being refused may name files that weren't found, and so aren't read.
        passed = f"scrimmage:rows-passed:{owner}:{','.join(sorted(data))}:{_meaning(spec)}"
        if not self._redis.exists(passed):
            with self._fetched(data) as paths:
                in_child(check_rows, spec, paths, self._settings.file_check_seconds)
            self._redis.set(passed, 1, ex=PASSED_SECONDS)

    def preview(self, spec: JobSpec, files: Files) -> DatasetPreview:
        with self._fetched({DATASET: files[DATASET]}) as paths:
            return in_child(first_rows, spec, paths, PREVIEW_SECONDS)

    def copy(self, files: Files, run: RunFolder) -> None:
        inputs = Inputs(locate(run.inputs, COPY_SECONDS))
        for field, held in files.items():
            with _unless_deleted(field):
                inputs.add(field, held.content, held.described)

    @contextmanager
    def _fetched(self, files: Files) -> Iterator[dict[str, Path]]:
        """On this machine, under the names that tell their formats and that messages show."""
        scratch = self._uploads.scratch()
        paths = {field: scratch / field / held.described.name for field, held in files.items()}
        try:
            for field, held in files.items():
                with _unless_deleted(field):
                    held.content.download(paths[field])
            yield dict(paths)
        finally:
            scratch.remove()

    def _require_little_code(self, files: Files) -> None:
        code = {field: held.described for field, held in files.items()}
        code = {field: file for field, file in code.items() if is_code(file.name)}
        size = sum({file.sha256: file.size for file in code.values()}.values())
        if size > (most := upload_limits(self._settings).code_bytes):
            message = f"The job's code has {size:,} bytes in all, and this service takes {most:,}."
            raise JobError([Problem(next(iter(code)), message)])


def with_game_ids(spec: JobSpec, files: Files) -> JobSpec:
    """A game without an id is named after its file, and not after that file's id."""
    ids = {}
    for name, game in spec.game.by_name.items():
        field = spec.game.field_of(name)
        if game.file == game.id and (held := files.get(f"{field}.file")):
            ids[f"{field}.id"] = PurePath(held.described.name).stem[:100].strip()
    return with_files(spec, ids)


def previewed_job(fields: dict[str, Any]) -> JobSpec:
    """Only what shapes a prompt, so that a form can ask while the rest is unfinished."""
    if not fields.get("dataset"):
        raise JobError([Problem("dataset", "Required. Give at least its file, as an upload's id.")])
    sampling = fields.get("sampling")
    system_prompt = sampling.get("system_prompt") if isinstance(sampling, dict) else None
    return JobSpec.parse(
        {"dataset": fields["dataset"], "sampling": {"system_prompt": system_prompt}}
    )


def _meaning(spec: JobSpec) -> str:
    """A digest of all that could make rows unfit for a job. An id stands for one content."""
    fields = spec.model_dump(mode="json", exclude=UNRELATED)
    return hashlib.sha256(to_json([fields, spec.training.steps > 0])).hexdigest()


def _problem(file: FileField, held: Held | None) -> str | None:
    if not is_upload_id(file.value):
        return UPLOADS_ONLY
    if held is None:
        return "There is no such upload. `scrimmage files` lists yours."
    name = held.described.name
    if file.kind == "code" and not is_code(name):
        return f"{name} was uploaded as data. The name of code ends in {', '.join(CODE_SUFFIXES)}."
    if file.kind != "code" and is_code(name):
        return f"{name} was uploaded as code, and this field takes data."
    return None


@contextmanager
def _unless_deleted(field: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise JobError([Problem(field, "That file has been deleted. Upload it again.")]) from None
