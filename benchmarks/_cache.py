"""Inputs that take minutes to make, kept between runs. No measured figure is ever kept."""

import hashlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

CACHE = Path(__file__).parents[1] / "runs" / "bench-cache"


def cached_path(name: str, settings: object, make: Callable[[Path], Path]) -> Path:
    """`make` is given an empty folder, and returns the file or folder in it to keep."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    path = CACHE / f"{name}-{digest[:12]}"
    if not path.exists():
        print(f"  making {path}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder)).rename(path)
    return path


def cached_json(name: str, settings: object, make: Callable[[], object]) -> Any:
    def write(folder: Path) -> Path:
        (file := folder / name).write_text(json.dumps(make()))
        return file

    return json.loads(cached_path(name, settings, write).read_text())
