"""The samplers that serve an evaluation job's models, and its weights on them."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    release_adapters,
    release_named_adapters,
)
from scrimmage.run_folder import RunFolder, StoredJob
from scrimmage.spec import Lora
from scrimmage.storage import Location, locate
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.retries import outage_seconds
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.evaluation.players import ModelPlayer
from scrimmage_trainer.job.colocated_sampler import ColocatedSampler
from scrimmage_trainer.job.endpoints import Endpoints
from scrimmage_trainer.job.sampler_setup import SamplerAddress, connect_sampler
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.storage.attempt import Attempt

MAX_OWN_SAMPLERS = 2
"""Enough for any match, and as many as fit on one GPU at their default share."""


class Served(NamedTuple):
    sampler: SamplerClient
    context_length: int
    name: str
    """The player's, on that sampler."""


@dataclass
class Pool:
    address: SamplerAddress
    sampler: SamplerClient
    context_length: int
    cleanup: ExitStack
    own: ColocatedSampler | None
    published: set[str] = field(default_factory=set)


class Pools:
    """Only the weights of the match in play are published, which is what admission reserved."""

    def __init__(
        self,
        attempt: Attempt,
        job: StoredJob,
        background: Background,
        endpoints: Endpoints,
        offers: Offers,
        players: Iterable[ModelPlayer],
    ) -> None:
        self._attempt, self._job, self._background = attempt, job, background
        self._endpoints, self._offers = endpoints, offers
        self._starts_its_own = not (offers.on_a_service or endpoints.sampler)
        self._prefix = f"{job.id}-{attempt.folder.number}-v"
        self._players = list(dict.fromkeys(players))
        self._open: dict[str, Pool] = {}
        if not self._starts_its_own and self._players:
            self._prepare({player.model for player in self._players})

    def serve(self, players: Collection[ModelPlayer]) -> dict[ModelPlayer, Served]:
        """Makes room for these players, at the cost of those who played before."""
        models = {player: self._served_model(player) for player in players}
        if self._starts_its_own:
            idle = [model for model in self._open if model not in models.values()]
            spare = len(idle) + len(set(models.values())) - MAX_OWN_SAMPLERS
            for model in idle[: max(0, spare)]:
                self._open.pop(model).cleanup.close()
        names = {player: self._name(player, model) for player, model in models.items()}
        for pool in self._open.values():
            done = sorted(pool.published - set(names.values()))
            if release_named_adapters(pool.address.adapters_dir, done, pool.address.replicas_url):
                pool.published -= set(done)
        served = {}
        for player, model in models.items():
            if model not in self._open:
                self._open[model] = self._connect(model)
            pool, name = self._open[model], names[player]
            if player.weights and name not in (model, *pool.published):
                pool.published.add(name)
                self._publish(player.weights, player.full, pool.address.adapters_dir / name)
            served[player] = Served(pool.sampler, pool.context_length, name)
        return served

    def revive(self) -> None:
        for pool in self._open.values():
            if pool.own:
                pool.own.revive()

    def close(self) -> None:
        with ExitStack() as stack:
            while self._open:
                stack.push(self._open.popitem()[1].cleanup)

    def _prepare(self, models: set[str]) -> None:
        """Refuses now what would fail a later match, and clears away older attempts' adapters."""
        for model in models:
            self._is_full(model)
        addresses = [self._address(model) for model in models]
        urls = {address.replicas_url for address in addresses}
        for older in range(1, self._attempt.folder.number):
            release_adapters(addresses[0].adapters_dir, f"{self._job.id}-{older}-", *urls)

    def _served_model(self, player: ModelPlayer) -> str:
        """A sampler that we start can simply be started on full weights."""
        if not (self._starts_its_own and player.full and player.weights):
            return player.model
        folder = self._attempt.folder.scratch / f"model-{self._players.index(player)}"
        return str(folder if folder.exists() else player.weights.fetch(folder))

    def _name(self, player: ModelPlayer, model: str) -> str:
        on_top = player.weights and model == player.model
        return f"{self._prefix}{self._players.index(player)}" if on_top else model

    def _publish(self, weights: Location, full: bool, destination: Location) -> None:
        records = (RunFolder(weights).job_file.name, RunFolder(weights).step_file.name)
        for name in weights.files() if full else (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            if name not in records:
                (destination / name).copy_from(weights / name)
                self._attempt.beat()

    def _is_full(self, model: str) -> bool:
        kinds = {p.full for p in self._players if p.weights and self._served_model(p) == model}
        if len(kinds) > 1:
            raise ScrimmageError(
                f"One sampler can't serve both adapters and full weights of {model}. Score them "
                "in two jobs, or with `scrimmage eval`, which starts a sampler for each."
            )
        return any(kinds)

    def _address(self, model: str) -> SamplerAddress:
        if not self._offers.on_a_service and self._endpoints.sampler:
            return self._endpoints.sampler
        if not ((pool := self._offers.pools().get(model)) and self._endpoints.adapters_dir):
            raise ScrimmageError(
                f"The job has no place on a sampler of {model}. If that is the opponent, as in a "
                "game for several that has no script, say so with `evaluation.opponent: base`."
            )
        adapters_dir = locate(self._endpoints.adapters_dir, outage_seconds())
        return SamplerAddress(pool.sampler_url, pool.replicas_url or pool.sampler_url, adapters_dir)

    def _connect(self, model: str) -> Pool:
        attempt, job, own = self._attempt, self._job_on(model), None
        phase = "Loading the model" if self._starts_its_own else "Reaching the sampler"
        attempt.progress(phase, 0, 1)
        with ExitStack() as stack:
            if self._starts_its_own:
                own = stack.enter_context(closing(ColocatedSampler(job.spec, attempt)))
                self._background.run(asyncio.to_thread(own.wait_until_ready))
            address = (
                SamplerAddress(own.url, own.url, own.published) if own else self._address(model)
            )
            published: set[str] = set()
            release = partial(release_named_adapters, address.adapters_dir)
            stack.callback(lambda: release(sorted(published), address.replicas_url))
            connection = connect_sampler(attempt, job, self._background, address, restore=not own)
            sampler, context_length = stack.enter_context(connection)
            attempt.progress(phase, 1, 1)
            return Pool(address, sampler, context_length, stack.pop_all(), own, published)

    def _job_on(self, model: str) -> StoredJob:
        """A training job that would ask the same of that model's sampler."""
        sources = [p.source for p in self._players if p.source and p.weights and p.model == model]
        ranks = [lora.rank for source in sources if (lora := source.spec.training.lora)]
        lora = None if self._is_full(model) else Lora(rank=max(ranks, default=1))
        training = self._job.spec.training.model_copy(update={"lora": lora})
        spec = self._job.spec.model_copy(update={"model": model, "training": training})
        return StoredJob(id=self._job.id, spec=spec)
