"""Train language models by having them play text games."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scrimmage.client import Client
    from scrimmage.errors import JobError, ScrimmageError
    from scrimmage.spec import JobSpec

__all__ = ["Client", "JobError", "JobSpec", "ScrimmageError"]

_MODULES = {"Client": "client", "JobError": "errors", "JobSpec": "spec", "ScrimmageError": "errors"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `scrimmage --help` doesn't wait for pydantic and httpx.
    if name not in _MODULES:
        raise AttributeError(f"module 'scrimmage' has no attribute {name!r}")
    return getattr(import_module(f"scrimmage.{_MODULES[name]}"), name)
