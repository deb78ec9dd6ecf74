"""What the service needs from a place that runs trainers.

Every call is short and safe to repeat. A launcher never restarts a trainer: the service alone
retries, as a new attempt. Any exception but `LaunchRefused` means "ask again later".
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from scrimmage.process.servers import trainer_command
from scrimmage.schema.openenv import OPENENV_SERVERS, OpenEnvServer
from scrimmage.storage import Location
from scrimmage_api.settings import Endpoint, ModelOffer

MAX_POD_CODE_BYTES = 1_000_000
"""A job's code reaches its pod in a ConfigMap, which holds 1 MiB, with room left for a manifest."""


@dataclass(frozen=True)
class Launch:
    job_id: str
    attempt: int
    owner: str
    gpus: tuple[int, ...]
    """Which of the service's GPUs admission gave the job. A scheduler needs only their number."""
    run_dir: Location
    """The run folder. The attempt's own folder in it already exists."""
    adapters_dir: Location
    env_url: str
    model: ModelOffer | None
    """None for an evaluation job."""
    colocated: bool = False
    """Whether the trainer starts a sampler of its own, and leaves the model's alone."""
    nodes: int = 1
    """How many machines share `gpus`, evenly."""
    pools: tuple[ModelOffer, ...] = ()
    """The samplers of its players and judges."""
    endpoints: tuple[Endpoint, ...] = ()
    """Each names the variable that holds its key, which is never on a command line."""
    openenv_servers: tuple[OpenEnvServer, ...] = ()
    read_code: Callable[[], dict[str, bytes]] | None = None
    """Fetches the files of the job's own env, by name. None for a job without code."""
    own_env_url: str | None = None
    """Set by a launcher that runs that env. Without it, the trainer starts one."""

    def command(self, python: str = sys.executable) -> list[str]:
        """The trainer's command line. It also needs `SCRIMMAGE_SAMPLER_API_KEY`, if one is set."""
        model = None if self.colocated else self.model
        sampler_url = model.sampler_url if model else None
        _, *arguments = trainer_command(
            self.run_dir, self.attempt, self.env_url, sampler_url, self.adapters_dir
        )
        if model and sampler_url and model.replicas_url:
            arguments += ["--vllm-replicas-url", model.replicas_url]
        if self.model is None:
            arguments += ["--adapters-dir", str(self.adapters_dir)]
        pools = [o.model_dump(include={"id", "sampler_url", "replicas_url"}) for o in self.pools]
        endpoints = [endpoint.model_dump() for endpoint in self.endpoints]
        arguments += ["--pools", json.dumps(pools), "--endpoints", json.dumps(endpoints)]
        if self.openenv_servers:
            servers = OPENENV_SERVERS.dump_json(list(self.openenv_servers), exclude_defaults=True)
            arguments += ["--openenv-servers", servers.decode()]
        if self.own_env_url:
            arguments += ["--own-env-url", self.own_env_url]
        elif self.read_code:
            arguments.append("--clean-code-env")
        return [python, *arguments]


@dataclass(frozen=True)
class AttemptState:
    phase: Literal["absent", "preparing", "waiting", "running", "ended"]
    """
    - `absent`: never launched, or stopped and wholly gone.
    - `preparing`: the job's own env exists, and the trainer doesn't. Call `launch` again.
    - `waiting`: launched, but the trainer hasn't started.
    - `running`: the trainer may be alive, which includes one that is being stopped.
    - `ended`: the trainer has exited, for any cause. `stop` clears what is left of it.
    """
    reason: str | None = None
    """Why it waits or ended, as a sentence for the job's owner."""
    recurs: bool = False
    """Whether another attempt would wait or end in the same way, so the job should fail now."""
    killed: bool = False
    """Whether the trainer got a SIGKILL that nothing explains, as it does when memory runs out."""


class LaunchRefused(Exception):
    """The attempt can't be created, now or later. The message says why and fails the job."""


class Launcher(Protocol):
    def launch(self, launch: Launch) -> None:
        """Start what can be started of the attempt, unless it has been started already."""

    def inspect(self, job_id: str, attempt: int) -> AttemptState:
        """Where the attempt stands."""

    def stop(self, job_id: str, attempt: int) -> None:
        """Begin to remove the attempt, without waiting: SIGTERM, then SIGKILL after the grace.

        The service calls this for every attempt, again and again until `inspect` says `absent`.
        """
