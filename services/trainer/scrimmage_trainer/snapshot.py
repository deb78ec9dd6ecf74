"""An adapter's weights at one moment, and publishing them to the sampler."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scrimmage.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS, release_named_adapters


def write_durably(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


@dataclass(frozen=True)
class Snapshot:
    """The files of an adapter that PEFT and vLLM load as they are."""

    step: int
    config: bytes = field(repr=False)
    weights: bytes = field(repr=False)

    @classmethod
    def read(cls, folder: Path, step: int) -> "Snapshot":
        config, weights = (folder / name for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS))
        return cls(step, config.read_bytes(), weights.read_bytes())

    def write(self, folder: Path) -> None:
        write_durably(folder, {ADAPTER_CONFIG: self.config, ADAPTER_WEIGHTS: self.weights})


class Publisher:
    """A name never means two sets of weights, since samplers key their caches by name."""

    def __init__(self, adapters_dir: Path, job_id: str, attempt: int, replicas_url: str) -> None:
        self._folder = adapters_dir
        self._prefix = f"{job_id}-{attempt}-v"
        self._replicas_url = replicas_url
        self._live: set[int] = set()

    def publish(self, snapshot: Snapshot) -> str:
        name = f"{self._prefix}{snapshot.step}"
        if snapshot.step not in self._live:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial = self._folder / f"{name}.partial"
            try:
                snapshot.write(partial)
                partial.rename(self._folder / name)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            self._live.add(snapshot.step)
        return name

    def keep_only(self, steps: set[int]) -> None:
        """Adapters that can't be released now are tried again on the next call."""
        names = [f"{self._prefix}{step}" for step in self._live - steps]
        if release_named_adapters(self._folder, names, self._replicas_url):
            self._live &= steps
