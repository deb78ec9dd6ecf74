"""The trained weights at one moment, and publishing them to the sampler."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from scrimmage.remote.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS, release_named_adapters
from scrimmage.runs.seen_puzzles import SEEN_PUZZLES_FILE, SeenPuzzles
from scrimmage.storage import Location, locate

ADAPTER_FILES = {ADAPTER_CONFIG, ADAPTER_WEIGHTS}


@dataclass(frozen=True)
class Files:
    """Files that never change. A whole model's are too large to hold in memory, or to copy."""

    folder: Path
    names: tuple[str, ...]

    @classmethod
    def of(cls, folder: Path) -> "Files":
        return cls(folder, tuple(sorted(path.name for path in folder.iterdir() if path.is_file())))

    @classmethod
    def temporary(cls, scratch: Path, fill: Callable[[Path], object]) -> "Files":
        """What `fill` writes to a new folder, which lasts as long as the returned object."""
        scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            fill(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        files = cls.of(folder)
        weakref.finalize(files, shutil.rmtree, folder, ignore_errors=True)
        return files

    def write(self, folder: Path | Location, durable: bool = True) -> None:
        for name in self.names:
            (locate(folder) / name).upload(self.folder / name, durable)


@dataclass(frozen=True)
class Snapshot:
    """An adapter or a whole model, which PEFT or transformers, and vLLM, load as it is."""

    step: int
    _files: Files | Future[Files]

    @classmethod
    def read(cls, folder: Path, step: int) -> "Snapshot":
        if (folder / ADAPTER_CONFIG).exists():
            return cls(step, Files(folder, (ADAPTER_CONFIG, ADAPTER_WEIGHTS)))
        return cls(step, Files.of(folder))

    @classmethod
    def fetch(cls, folder: Location, step: int, scratch: Path) -> "Snapshot":
        """A copy, which is safe from the deletion of that folder."""

        def download(into: Path) -> None:
            names = folder.files().keys() - {SEEN_PUZZLES_FILE}
            for name in names & ADAPTER_FILES if ADAPTER_CONFIG in names else names:
                (folder / name).download(into / name)

        return cls(step, Files.temporary(scratch, download))

    @property
    def files(self) -> Files:
        """Waits for them if they are still being written, and raises if that failed."""
        return self._files.result() if isinstance(self._files, Future) else self._files

    @property
    def is_adapter(self) -> bool:
        return ADAPTER_CONFIG in self.files.names

    def write(self, folder: Path | Location) -> None:
        self.files.write(folder)

    def write_for_users(self, folder: Location, seen: SeenPuzzles, tokenizer: Files | None) -> None:
        """With all that is needed to use it elsewhere. The record of seen puzzles comes last."""
        self.write(folder)
        if tokenizer and self.is_adapter:  # a whole model's snapshot has its own
            tokenizer.write(folder)
        seen.write(folder)


class Publisher:
    """A name never means two sets of weights, since samplers key their caches by name."""

    def __init__(
        self, adapters_dir: Path | Location, job_id: str, attempt: int, replicas_url: str
    ) -> None:
        self._folder = locate(adapters_dir)
        self.prefix = f"{job_id}-{attempt}-v"
        self._replicas_url = replicas_url
        self._live: dict[int, Future[None]] = {}
        self._uploader = ThreadPoolExecutor(1, "uploads")
        self._thread = ThreadPoolExecutor(1, "releases")
        self._release: Future[bool] | None = None
        self._releasing: set[int] = set()
        self._pinned: set[int] = set()

    def publish(self, snapshot: Snapshot) -> str:
        name, upload = self.begin(snapshot)
        upload.result()
        return name

    def pin(self, snapshot: Snapshot) -> str:
        """Publishes weights that only `release_all` releases."""
        self._pinned.add(snapshot.step)
        return self.publish(snapshot)

    def begin(self, snapshot: Snapshot) -> tuple[str, Future[None]]:
        """Uploads beside the next update. No sampler may be given the name until that is done."""
        name = f"{self.prefix}{snapshot.step}"
        if snapshot.step in self._releasing:
            self._finish_release()
        if snapshot.step not in self._live:
            self._live[snapshot.step] = self._uploader.submit(
                lambda: snapshot.files.write(self._folder / name, durable=False)
            )
        return name, self._live[snapshot.step]

    def keep_only(self, steps: set[int]) -> None:
        """Releases the others on a thread, since it takes long to give up on a vanished replica.

        Those that can't be released now are tried again on a later call.
        """
        if self._release is None or self._release.done():
            self._finish_release()
            self._releasing = self._live.keys() - steps - self._pinned
            uploads = {step: self._live[step] for step in self._releasing}
            self._release = self._thread.submit(self._unload, uploads)

    def release_all(self) -> None:
        self._pinned.clear()
        self._finish_release()
        self.keep_only(set())
        self._finish_release()

    def _unload(self, uploads: dict[int, Future[None]]) -> bool:
        wait(uploads.values())
        names = [f"{self.prefix}{step}" for step in uploads]
        return release_named_adapters(self._folder, names, self._replicas_url)

    def _finish_release(self) -> None:
        if self._release and self._release.result():
            for step in self._releasing:
                del self._live[step]
        self._release, self._releasing = None, set()
