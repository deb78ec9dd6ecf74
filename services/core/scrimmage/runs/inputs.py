"""A job's own copy of each file that it names, so that no later edit or deletion changes it."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import Field, ValidationError, field_validator

from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.schema.results import Input, Stored
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import file_fields, is_upload_id
from scrimmage.storage import Location

MAX_FOLDER_FILES, MAX_FOLDER_BYTES = 10_000, 256 * 2**20
"""What a job's own env unpacks."""
NOT_CODE = ("pyvenv.cfg", "job.json")
"""The files that mark a virtual environment and a run folder."""


class Manifest(Stored):
    format: Literal[1] = 1
    files: dict[str, Input] = Field(default={})
    """By the job's field."""

    @field_validator("files")
    @classmethod
    def _no_paths(cls, files: dict[str, Input]) -> dict[str, Input]:
        """A run folder may be someone else's, and these two become parts of paths."""
        for file in files.values():
            is_name = file.name not in ("", ".", "..") and not {"/", "\0"} & set(file.name)
            if not (is_name and re.fullmatch("[0-9a-f]{64}", file.sha256)):
                raise ValueError("each file needs a plain name and a SHA-256 digest")
        return files


@dataclass(frozen=True)
class Inputs:
    folder: Location

    def read(self) -> dict[str, Input]:
        try:
            return Manifest.model_validate_json(self._manifest.read_bytes()).files
        except FileNotFoundError:
            return {}
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ScrimmageError(f"{self._manifest} is damaged: {problem}.") from None

    def by_value(self, spec: JobSpec) -> dict[str, Input]:
        """By what the job that owns them calls each: a path, or an upload's id."""
        held = self.read()
        return {
            file.value: held[field] for field, file in file_fields(spec).items() if field in held
        }

    def add(self, field: str, source: Location | Path, described: Input) -> None:
        """`source` must never change, since the copy may be a hard link."""
        self.location(described).copy_from(source)
        manifest = Manifest(files=self.read() | {field: described})
        self._manifest.put(manifest.model_dump_json(indent=2).encode())

    def gather(self, spec: JobSpec) -> None:
        """Copy the job's files from this machine's paths. `inherit` brings those named by an id."""
        findings = Findings()
        for field, (_, path) in file_fields(spec).items():
            if not is_upload_id(path):
                with findings.collecting(), TemporaryDirectory() as scratch:
                    copy = snapshot(field, Path(path), Path(scratch))
                    self.add(field, copy, describe(copy))
            elif not (spec.resume_from or field in self.read()):
                message = (
                    "That is an upload's id, which only a service knows. Give the file's path."
                )
                findings.add([Problem(field, message)])
        findings.raise_any()

    def inherit(self, spec: JobSpec, source: "Inputs", theirs: JobSpec) -> None:
        """Copy the files that the job lacks, and names as the job that it goes on from did."""
        held, offered = self.read(), source.by_value(theirs)
        for field, (_, value) in file_fields(spec).items():
            if field not in held and value in offered:
                self.add(field, source.location(offered[value]), offered[value])

    def location(self, described: Input) -> Location:
        return self.folder / described.sha256

    def fetch(self, field: str, scratch: Path) -> Path:
        """A file on this machine, under the name that it was given."""
        described = self.read()[field]
        file = scratch / "inputs" / described.sha256[:16] / described.name
        if not file.exists():
            self.location(described).download(file)
        return file

    @property
    def _manifest(self) -> Location:
        return self.folder / "inputs.json"


def describe(file: Path) -> Input:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return Input(name=file.name, sha256=digest, size=file.stat().st_size)


def snapshot(field: str, path: Path, into: Path) -> Path:
    """A copy of a file, or a zip of a folder whose bytes depend on its files' content alone."""
    try:
        if not path.is_dir():
            return Path(shutil.copyfile(path, into / path.name))
        files = sorted(islice(_code_files(path), MAX_FOLDER_FILES + 1))
        size = sum(file.stat().st_size for file in files)
        if len(files) > MAX_FOLDER_FILES or size > MAX_FOLDER_BYTES:
            message = (
                f"{path} holds over {MAX_FOLDER_FILES:,} files or {MAX_FOLDER_BYTES // 2**20} MiB. "
                "Give the code a folder of its own."
            )
            raise JobError([Problem(field, message)])
        packed = into / f"{path.resolve().name.lstrip('.') or 'code'}.zip"
        with zipfile.ZipFile(packed, "w") as archive:
            for file in files:
                entry = zipfile.ZipInfo(file.relative_to(path).as_posix())
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
        return packed
    except OSError as error:
        raise JobError([Problem(field, f"Can't read {path}: {error.strerror}.")]) from None


def _code_files(folder: Path) -> Iterator[Path]:
    """Without hidden files, caches, virtual environments and run folders."""
    for path in folder.iterdir():
        if path.name.startswith((".", "__pycache__")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (
            path.is_symlink() or any((path / n).exists() for n in NOT_CODE)
        ):
            yield from _code_files(path)
