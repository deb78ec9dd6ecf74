"""Connect a job to its env, its sampler and its model, and run it."""

import signal
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from scrimmage.adapters import release_adapters
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.background import Background
from scrimmage_trainer.sampler_client import SamplerClient
from scrimmage_trainer.snapshot import Publisher
from scrimmage_trainer.venue import open_venue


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
        venue = background.run(
            open_venue(background.session, endpoints.env_url, spec, attempt.warn)
        )

        attempt.progress("Loading the model", 0, 1)
        # torch and TRL take seconds to import, which a bad job shouldn't wait for.
        from scrimmage_trainer.bridge import Learner
        from scrimmage_trainer.job_run import JobRun

        learner = Learner(spec, attempt.folder.path, between_batches)
        sampler = SamplerClient(background.session, endpoints.sampler_url, attempt.warn)
        context_length = background.run(sampler.context_length(spec.model))
        attempt.progress("Loading the model", 1, 1)
        for older in range(1, attempt.folder.number):
            release_adapters(adapters_dir, f"{job.id}-{older}-", replicas_url)

        # Until here there was nothing to save, so a signal simply ended the process.
        signal.signal(signal.SIGTERM, request_stop)
        signal.signal(signal.SIGINT, request_stop)
        arena = venue.arena(
            sampler, learner.tokenizer, learner.eos_ids, context_length, attempt.beat
        )
        JobRun(arena, venue, learner, attempt, background, publisher).run()
