"""What an evaluation job needs of the service: pools, adapter slots and outside endpoints."""

from collections import Counter
from collections.abc import Iterator, Mapping

from scrimmage.errors import Problem, suggest
from scrimmage.spec import JobSpec
from scrimmage.spec.eval_job import PlayerName, is_round_robin, opponent_name, player_names
from scrimmage.spec.weights import WeightsName
from scrimmage.storage import Location
from scrimmage_api.jobs.record import Record
from scrimmage_api.launchers import Launch, LaunchRefused
from scrimmage_api.settings import Settings

SourceModels = Mapping[str, str]
"""The base model of each job whose weights are named."""


def slots(spec: JobSpec, source_models: SourceModels) -> dict[str, int]:
    """Each model whose pool the job uses, with the adapter slots that it needs there, if any.

    Matches are played one at a time, so only the adapters that meet are loaded together.
    """
    adapters: Counter[str] = Counter()
    for player in player_names(spec).values():
        if model := _model_of(player, source_models):
            adapters[model] += player.kind == "weights"
    together = 2 if is_round_robin(spec) else 1
    needed = {model: min(count, together) for model, count in adapters.items()}
    if (opponent := opponent_name(spec)) and (model := _model_of(opponent, source_models)):
        needed[model] = needed.get(model, 0) + (opponent.kind == "weights")
    return needed


def problems(spec: JobSpec, settings: Settings, source_models: SourceModels) -> list[Problem]:
    """Why the job couldn't start even on an idle service."""
    names = player_names(spec)
    by_field = {f"players.{index}": names[text] for index, text in enumerate(spec.players)}
    found = [
        Problem(field, message)
        for field, player in (by_field | {"evaluation.opponent": opponent_name(spec)}).items()
        if player and (message := _player_problem(spec, player, settings, source_models))
    ]
    if spec.vllm.mode == "colocate":
        found.append(Problem("vllm.mode", "An evaluation job uses the service's pools. Remove it."))
    return [*found, *_slot_problems(spec, settings, source_models)]


def source_problems(field: str, source: JobSpec, settings: Settings) -> list[Problem]:
    """Why no pool could serve the weights of that job."""
    offer, lora = settings.offer(source.model), source.training.lora
    if offer is None or offer.pool == "none":
        message = f"That job trained {source.model}, for which this service runs no sampler."
    elif lora is None and not offer.dedicated:
        message = "That job trained full weights, which only a dedicated sampler can load."
    elif lora and lora.rank > offer.max_lora_rank:
        message = f"Its rank is {lora.rank}, and the sampler takes up to {offer.max_lora_rank}."
    else:
        return []
    return [Problem(field, f"{message} Score it on your own machine, with `scrimmage eval`.")]


def launch(record: Record, run_dir: Location, settings: Settings) -> Launch:
    """It is told of only the pools and the endpoints that its players need."""
    spec = record.spec
    if found := problems(spec, settings, record.source_models):
        raise LaunchRefused(" ".join(map(str, found)))
    models, players = slots(spec, record.source_models), player_names(spec).values()
    return Launch(
        job_id=record.id,
        attempt=record.attempt,
        owner=record.owner,
        gpus=(),
        run_dir=run_dir,
        adapters_dir=settings.published_adapters,
        env_url=settings.env_url,
        model=None,
        pools=tuple(offer for offer in settings.models if offer.id in models),
        endpoints=tuple(e for e in settings.endpoints if PlayerName("endpoint", e.name) in players),
    )


def _model_of(player: PlayerName, source_models: SourceModels) -> str | None:
    if player.kind == "weights":
        return source_models.get(WeightsName.parse(player.name).run)
    return player.name if player.kind == "model" else None


def _player_problem(
    spec: JobSpec, player: PlayerName, settings: Settings, source_models: SourceModels
) -> str | None:
    if player.kind == "url" or (player.kind == "endpoint" and not settings.endpoint(player.name)):
        listed = (f"endpoint:{endpoint.name}" for endpoint in settings.endpoints)
        advice = suggest(f"endpoint:{player.name}", listed)
        return f"A job may play only the endpoints that the operator lists. {advice}"
    if player.kind == "script" and settings.offer(player.name):
        return f"A bare name means a script. Write model:{player.name} or script:{player.name}."
    if (model := _model_of(player, source_models)) is None:
        return None
    offer = settings.offer(model)
    lacks_tools = offer and spec.sampling.moves == "tool_calls" and not offer.tool_calls
    if lacks_tools and player.kind == "model":
        return "This model's chat template has no tools. Set sampling.moves to text."
    return _pool_problem(model, settings)


def _pool_problem(model: str, settings: Settings) -> str | None:
    if (offer := settings.offer(model)) is None:
        advice = suggest(model, (offer.id for offer in settings.models))
        return f"This service doesn't offer {model}. {advice}"
    if offer.pool == "none":
        return f"This service runs no sampler for {model}, and an evaluation job starts none."
    return None


def _slot_problems(
    spec: JobSpec, settings: Settings, source_models: SourceModels
) -> Iterator[Problem]:
    for model, needed in slots(spec, source_models).items():
        if (offer := settings.offer(model)) and needed > offer.job_slots:
            yield Problem(
                "players",
                f"The job needs {needed} adapter slots on {model}, which has {offer.job_slots} "
                "for jobs. Against a scripted evaluation.opponent, it needs only one.",
            )
