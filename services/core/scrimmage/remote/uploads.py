"""Send this machine's files to the service, and put their ids in a job."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.remote.http import Unavailable
from scrimmage.schema.files import CODE_IS_OFF, UPLOADS_ONLY, ServiceInfo, is_code
from scrimmage.spec import JobSpec
from scrimmage.spec.inputs import file_fields, is_upload_id, with_files
from scrimmage.storage import LocalPath


@dataclass(frozen=True)
class FileBody:
    """Unlike an open file, it starts from its first byte each time that a request is repeated."""

    file: Path

    def __iter__(self) -> Iterator[bytes]:
        return LocalPath(self.file).chunks()


def require_welcome(file: Path, service: ServiceInfo) -> None:
    """The service's own refusal would be read only once the whole file had been sent."""
    if is_code(file.name) and not service.allow_code:
        raise ScrimmageError(CODE_IS_OFF)
    size, most = file.stat().st_size, service.upload_limits.for_name(file.name)
    if size > most:
        raise ScrimmageError(f"{file.name} has {size:,} bytes, and the service takes {most:,}.")


def with_ids(
    fields: Mapping[str, Any], spec: JobSpec, folder: Path, upload: Callable[[Path], str]
) -> dict[str, Any]:
    """`fields` are what is to be sent of `spec`. Relative paths start at `folder`."""
    if spec.dataset and spec.dataset.id:
        raise JobError([Problem("dataset.id", UPLOADS_ONLY)])
    local = {
        field: file for field, file in file_fields(spec).items() if not is_upload_id(file.value)
    }
    paths = {field: folder / Path(file.value).expanduser() for field, file in local.items()}
    if problems := [
        Problem(field, message)
        for field, path in paths.items()
        if (message := _path_problem(path, may_be_folder=local[field].kind == "code"))
    ]:
        raise JobError(problems)
    ids = {}
    # Code is small, and the likeliest to be refused.
    for field in sorted(local, key=lambda field: local[field].kind != "code"):
        try:
            ids[field] = upload(paths[field])
        except Unavailable:
            raise
        except ScrimmageError as error:
            raise JobError([Problem(field, str(error))]) from None
    plain: Any = dict(fields)
    if ids and isinstance(plain.get("game"), list):
        plain["game"] = {"mixture": plain["game"]}
    return dict(with_files(plain, ids))


def _path_problem(path: Path, may_be_folder: bool) -> str | None:
    try:
        path.stat()
    except OSError as error:
        return f"Can't read {path}: {error.strerror}."
    if path.is_dir() and not may_be_folder:
        return f"{path} is a folder. Name a file in it."
    return None
