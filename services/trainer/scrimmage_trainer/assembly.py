"""Connect a job to its env, its sampler and its model, and run it."""

import signal
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from scrimmage.adapters import release_adapters
from scrimmage_trainer.arena import Arena, Env
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.background import Background
from scrimmage_trainer.chat import ChatFormat
from scrimmage_trainer.env_client import EnvClient
from scrimmage_trainer.openenv_client import OpenEnvClient
from scrimmage_trainer.sampler_client import SamplerClient
from scrimmage_trainer.snapshot import Publisher


@dataclass(frozen=True)
class Endpoints:
    env_url: str
    sampler_url: str
    replicas_url: str
    adapters_dir: Path


def run_attempt(attempt: Attempt, endpoints: Endpoints) -> None:
    job = attempt.run.read_job()
    spec = job.spec
    adapters_dir, replicas_url = endpoints.adapters_dir, endpoints.replicas_url
    publisher = Publisher(adapters_dir, job.id, attempt.folder.number, replicas_url)

    def between_batches() -> None:
        attempt.beat()
        attempt.check()

    def request_stop(*_: object) -> None:
        attempt.stop_requested = True

    with ExitStack() as stack:
        stack.callback(publisher.keep_only, set())
        background = stack.enter_context(closing(Background(attempt.check)))
        env: Env
        if endpoints.env_url.startswith(("ws://", "wss://")):
            env = OpenEnvClient(background.session, endpoints.env_url, spec, attempt.warn)
        else:
            env = EnvClient(background.session, endpoints.env_url, spec, attempt.warn)
        game = background.run(env.describe())

        attempt.progress("Loading the model", 0, 1)
        # torch and TRL take seconds to import, which a bad job shouldn't wait for.
        from scrimmage_trainer.bridge import Learner
        from scrimmage_trainer.job_run import JobRun

        learner = Learner(spec, attempt.folder.path, between_batches)
        chat = ChatFormat(learner.tokenizer, spec.sampling.chat_template_kwargs, learner.eos_ids)
        sampler = SamplerClient(background.session, endpoints.sampler_url, attempt.warn)
        context_length = background.run(sampler.context_length(spec.model))
        attempt.progress("Loading the model", 1, 1)
        for older in range(1, attempt.folder.number):
            release_adapters(adapters_dir, f"{job.id}-{older}-", replicas_url)

        # Until here there was nothing to save, so a signal simply ended the process.
        signal.signal(signal.SIGTERM, request_stop)
        signal.signal(signal.SIGINT, request_stop)
        arena = Arena(spec, env, sampler, chat, context_length, on_turn=attempt.beat)
        JobRun(arena, game, learner, attempt, background, publisher).run()
