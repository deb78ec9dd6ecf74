"""Train language models by reinforcement learning, on your datasets and on text games."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from scrimmage.moved import MovedModules

if TYPE_CHECKING:
    from scrimmage.client import Client
    from scrimmage.errors import JobError, ScrimmageError
    from scrimmage.schema.api import Job
    from scrimmage.schema.events import Event
    from scrimmage.schema.results import Result, Transcript
    from scrimmage.spec import JobSpec

__all__ = [
    "Client",
    "Event",
    "Job",
    "JobError",
    "JobSpec",
    "Result",
    "ScrimmageError",
    "Transcript",
]

_MODULES = {
    "Client": "client",
    "Event": "schema.events",
    "Job": "schema.api",
    "JobError": "errors",
    "JobSpec": "spec",
    "Result": "schema.results",
    "ScrimmageError": "errors",
    "Transcript": "schema.results",
}

sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `scrimmage --help` doesn't wait for pydantic and httpx.
    if name not in _MODULES:
        raise AttributeError(f"module 'scrimmage' has no attribute {name!r}")
    return getattr(import_module(f"scrimmage.{_MODULES[name]}"), name)
