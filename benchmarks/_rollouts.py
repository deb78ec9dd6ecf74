"""An env, a sampler and a job's own episode loop, with no trainer."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from benchmarks import _wordle as wordle
from scrimmage.process.servers import Server, local_env, local_sampler
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.storage.snapshot import Publisher, Snapshot

OUR_ENGINE = ("--engine", "transformers")


class Rollouts:
    def __init__(
        self, background: Background, env: Server, sampler: Server, adapters: Path
    ) -> None:
        self.run = background.run
        self.versions = count()
        self._session, self._env_url = background.session, env.url
        self._tokenizer = AutoTokenizer.from_pretrained(wordle.MODEL)
        self._sampler = SamplerClient(background.session, sampler.url, print)
        self._publisher = Publisher(adapters, "bench", 1, sampler.url)

    def runner(self, job: dict[str, Any]) -> RolloutRunner:
        """Waits for the sampler."""
        spec, tokenizer = JobSpec.parse(job), self._tokenizer
        client = EnvClient(self._session, self._env_url, spec, print)
        env = ConnectedEnv(spec, client, self.run(client.describe()))
        context_length = self.run(self._sampler.context_length(spec.model))
        return env.runner(self._sampler, tokenizer, [tokenizer.eos_token_id], context_length, int)

    def publish(self, adapter: Path | Snapshot) -> str:
        """Under a new name each time, as in a job, so nothing is cached from the last."""
        if isinstance(adapter, Path):
            adapter = Snapshot.read(adapter, next(self.versions))
        name = self._publisher.publish(adapter)
        self._publisher.keep_only({adapter.step})
        return name


@contextmanager
def local_rollouts(folder: Path, flags: tuple[str, ...] = OUR_ENGINE) -> Iterator[Rollouts]:
    wordle.install_stock_wordle(folder)
    adapters, log = folder / "adapters", folder / "sampler.log"
    with ExitStack() as stack:
        sampler = stack.enter_context(local_sampler(wordle.MODEL, adapters, log, *flags))
        env = stack.enter_context(local_env(folder / "env.log"))
        background = stack.enter_context(closing(Background(sampler.child.check_alive)))
        sampler.child.wait_until_healthy(f"{sampler.url}/health", timeout=600)
        yield Rollouts(background, env, sampler, adapters)
