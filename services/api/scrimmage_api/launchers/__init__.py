"""The places where trainers run."""

from importlib import import_module

from scrimmage_api.launchers.protocol import AttemptState, Launch, Launcher, LaunchRefused
from scrimmage_api.settings import Settings

__all__ = ["AttemptState", "Launch", "LaunchRefused", "Launcher", "create_launcher"]

_CLASSES = {"process": "ProcessLauncher", "kubernetes": "KubernetesLauncher"}


def create_launcher(settings: Settings) -> Launcher:
    # Imported on demand, because the Kubernetes client takes seconds to load.
    module = import_module(f"{__name__}.{settings.launcher}")
    launcher: Launcher = getattr(module, _CLASSES[settings.launcher])(settings)
    return launcher
