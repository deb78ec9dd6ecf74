"""Where an attempt finds its envs and its sampler, and how it connects to the envs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from scrimmage.process.own_env import own_env
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.own_code import code_files
from scrimmage.schema.openenv import OpenEnvServer
from scrimmage.spec import JobSpec
from scrimmage.storage import Location, locate
from scrimmage_trainer.clients.judge import SamplerUrl
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.retries import outage_seconds
from scrimmage_trainer.job.sampler_setup import SamplerAddress
from scrimmage_trainer.rollout.env_routes import Places, routed_env
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.storage.attempt import Attempt


@dataclass(frozen=True)
class Endpoints:
    env_url: str | None
    sampler_url: str | None = None
    replicas_url: str | None = None
    adapters_dir: str | Path | Location | None = None
    own_env_url: str | None = None
    """None has the trainer start the job's own env, if the job has code."""
    clean_code_env: bool = False
    servers: Sequence[OpenEnvServer] = ()

    @property
    def sampler(self) -> SamplerAddress | None:
        """None has the trainer start its own."""
        if not (self.sampler_url and self.adapters_dir):
            return None
        replicas_url = self.replicas_url or self.sampler_url
        adapters_dir = locate(self.adapters_dir, outage_seconds())
        return SamplerAddress(self.sampler_url, replicas_url, adapters_dir)

    def start_own_env(self, stack: ExitStack, attempt: Attempt, spec: JobSpec) -> str | None:
        """Its URL, once the job's code has passed conformance. None if the job has no code."""
        if self.own_env_url or not (files := code_files(spec, Inputs(attempt.run.inputs))):
            return self.own_env_url
        attempt.progress("Checking the job's code", 0, 1)
        started = own_env(files, attempt.folder.scratch, clean=self.clean_code_env)
        return stack.enter_context(started)

    def connect(
        self,
        background: Background,
        attempt: Attempt,
        spec: JobSpec,
        own_env_url: str | None,
        judge_url: SamplerUrl,
        offers: Offers | None,
    ) -> ConnectedEnv:
        """`judge_url` is the sampler of the job's own model. Closing `background` disconnects."""
        inputs, scratch = Inputs(attempt.run.inputs), attempt.folder.scratch
        places = Places(inputs, scratch, self.env_url, own_env_url, self.servers, judge_url, offers)
        env = background.enter(routed_env(background.session, spec, places, attempt.warn))
        games = background.run(env.describe())
        return ConnectedEnv(spec, env, games, background.run(env.describe_stages()))
