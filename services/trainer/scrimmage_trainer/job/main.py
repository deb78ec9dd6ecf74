"""Connect a job to its env, its sampler and its model, and run it."""

import shutil
import signal
from contextlib import ExitStack, closing

from scrimmage.process.gpu import gpus_are_withheld, has_gpu
from scrimmage.remote.adapters import release_adapters
from scrimmage_trainer.clients.dedicated_sampler import DedicatedSampler
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.job.colocated_sampler import ColocatedSampler
from scrimmage_trainer.job.endpoints import Endpoints
from scrimmage_trainer.job.launch.followers import Followers
from scrimmage_trainer.job.sampler_setup import SamplerAddress, connect_sampler
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.workers import rollout_workers, worker_count
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.snapshot import Publisher


def run_attempt(
    attempt: Attempt,
    endpoints: Endpoints,
    offers: Offers | None = None,
    followers: Followers | None = None,
    env: ConnectedEnv | None = None,
) -> None:
    """`env` takes the place of those at `endpoints`."""
    job = attempt.run.read_job()
    spec, folder = job.spec, attempt.folder
    colocated: ColocatedSampler | None = None

    def check() -> None:
        if followers:
            followers.check()
        attempt.check()
        if colocated:
            colocated.revive()

    def between_batches() -> None:
        attempt.beat()
        check()

    def request_stop(*_: object) -> None:
        attempt.stop_requested = True

    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder.scratch, ignore_errors=True)
        own_env_url = endpoints.start_own_env(stack, attempt, spec)
        if (address := endpoints.sampler) is None:
            colocated = stack.enter_context(closing(ColocatedSampler(spec, attempt)))
            address = SamplerAddress(colocated.url, colocated.url, colocated.published)
        publisher = Publisher(address.adapters_dir, job.id, folder.number, address.replicas_url)
        stack.callback(publisher.release_all)
        background = stack.enter_context(closing(Background(check)))
        connected_env = env or endpoints.connect(
            background, attempt, spec, own_env_url, address.url, offers
        )

        attempt.progress("Loading the model", 0, 1)
        # torch and TRL take seconds to import, which a bad job shouldn't wait for.
        from scrimmage_trainer.job.loop import JobRun
        from scrimmage_trainer.job.trackers import Trackers
        from scrimmage_trainer.learner import keep_to_free_memory, open_learner, uses_gpu

        if uses_gpu(spec):
            # The GPU may be vLLM's too, which sizes its cache by what is in use while it starts.
            if colocated:
                colocated.wait_until_ready()
            sampler = SamplerClient(background.session, address.url, attempt.warn)
            background.run(sampler.context_length(spec.model))
            keep_to_free_memory(1 - spec.vllm.gpu_memory_utilization if colocated else 0)
        elif spec.resources.gpus is None and has_gpu() and not gpus_are_withheld():
            message = "This machine has a GPU that PyTorch doesn't see, so the CPU trains."
            attempt.warn("unused_gpu", f"{message} Run `scrimmage doctor`.")
        learner = stack.enter_context(
            open_learner(spec, folder.workdir, between_batches, followers)
        )
        if colocated:
            colocated.wait_until_ready()
        for older in range(1, folder.number):
            release_adapters(address.adapters_dir, f"{job.id}-{older}-", address.replicas_url)
        connection = connect_sampler(attempt, job, background, address, restore=not colocated)
        sampler, context_length = stack.enter_context(connection)
        attempt.progress("Loading the model", 1, 1)
        if learner.packed_gap is not None:
            attempt.measured["packed_gap"] = learner.packed_gap
        if reason := learner.why_padded:
            message = "The model trains on padded batches, which is slower than packing them:"
            attempt.warn("padded_batches", f"{message} {reason}.")
        trackers = Trackers(job, folder.workdir, learner.model, attempt.warn)
        attempt.listeners.append(stack.enter_context(closing(trackers)).hear)

        # Until here there was nothing to save, so a signal simply ended the process.
        signal.signal(signal.SIGTERM, request_stop)
        signal.signal(signal.SIGINT, request_stop)
        runner = connected_env.runner(
            sampler, learner.tokenizer, learner.eos_ids, context_length, attempt.beat
        )
        expects_thoughts = spec.sampling.max_thinking_tokens or not spec.sampling.keep_thoughts
        if expects_thoughts and not runner.chat.thinks:
            message = "The job has settings for thoughts, but the model isn't prompted to think."
            advice = "If it can, set sampling.chat_template_kwargs.enable_thinking."
            attempt.warn("no_thinking", f"{message} {advice}")
        play, count = None, worker_count(spec)
        if count and not isinstance(sampler, DedicatedSampler):
            tokens = (learner.tokenizer, learner.eos_ids)
            play = background.enter(rollout_workers(count, runner, *tokens, attempt.warn))
        elif count and spec.resources.rollout_workers:
            message = "Weights take turns on a dedicated sampler, so the trainer plays by itself."
            attempt.warn("no_rollout_workers", f"{message} Remove resources.rollout_workers.")
        JobRun(runner, learner, attempt, background, publisher, play).run()
