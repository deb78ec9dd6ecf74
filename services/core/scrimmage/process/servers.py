"""The env and the sampler as child processes of `scrimmage train` and `scrimmage up`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from scrimmage.process.children import Child, free_port, module_command, require_extra, running
from scrimmage.process.cpu import BORROW_VARIABLE, allowed_cores
from scrimmage.spec.training import SAMPLERS_GPU_SHARE
from scrimmage.storage import Location

STANDBY_FLAG = "--standby"
"""As a trainer's only argument, has it do its imports and wait to be handed the others."""


@dataclass(frozen=True)
class Server:
    child: Child
    url: str


def compute_environment() -> dict[str, str]:
    """The trainer and the sampler each get half of the cores, and borrow the other's idle ones."""
    if threads := os.environ.get("OMP_NUM_THREADS"):
        return {"OMP_NUM_THREADS": threads}
    return {"OMP_NUM_THREADS": str(max(1, allowed_cores() // 2)), BORROW_VARIABLE: "1"}


@contextmanager
def local_env(log: Path) -> Iterator[Server]:
    """Yields once the env is ready."""
    require_extra("env", "textarena")
    port = free_port()
    command = env_command(port)
    with running("env", command, log) as child:
        url = f"http://127.0.0.1:{port}"
        child.wait_until_healthy(f"{url}/readyz")
        yield Server(child, url)


@contextmanager
def scratch_env() -> Iterator[Server]:
    """An env whose log isn't kept."""
    with TemporaryDirectory() as folder, local_env(Path(folder) / "env.log") as server:
        yield server


@contextmanager
def local_sampler(
    model: str, adapters_dir: Path | Location, log: Path, *arguments: object
) -> Iterator[Server]:
    """Yields at once: the sampler loads its model while the trainer loads its own."""
    require_extra("sampler", "transformers")
    port = free_port()
    command = sampler_command(model, adapters_dir, port, *arguments)
    with running("sampler", command, log, compute_environment()) as child:
        yield Server(child, f"http://127.0.0.1:{port}")


def env_command(port: int) -> list[str]:
    return module_command("scrimmage_env", "--host", "127.0.0.1", "--port", port)


def sampler_command(
    model: str, adapters_dir: Path | Location, port: int, *arguments: object, samplers: int = 1
) -> list[str]:
    """`samplers` is how many run on this machine."""
    return module_command(
        "scrimmage_vllm",
        *(f"--model={model}", "--adapters-dir", adapters_dir),
        *("--gpu-memory-utilization", SAMPLERS_GPU_SHARE / samplers),
        *("--host", "127.0.0.1", "--port", port, *arguments),
    )


def trainer_command(
    run_dir: Path | Location,
    attempt: int,
    env_url: str | None,
    sampler_url: str | None,
    adapters_dir: Path | Location | None,
) -> list[str]:
    """Without a `sampler_url`, the trainer starts a sampler of its own."""
    sampler = ("--vllm-server-url", sampler_url, "--adapters-dir", adapters_dir)
    return module_command(
        "scrimmage_trainer",
        *("--run-dir", run_dir, "--attempt", attempt),
        *(("--env-url", env_url) if env_url else ()),
        *(sampler if sampler_url else ()),
    )
