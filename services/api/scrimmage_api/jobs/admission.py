"""Which queued jobs start now: by priority, then by arrival, within the service's capacity."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from scrimmage.errors import Problem, suggest
from scrimmage.remote.adapters import slots_needed
from scrimmage.spec import JobSpec
from scrimmage_api.jobs import eval_jobs, own_tasks
from scrimmage_api.jobs.eval_jobs import SourceModels
from scrimmage_api.jobs.record import Quota, Record
from scrimmage_api.settings import ModelOffer, Settings

GPUS = "GPUs"
TRAINERS = "places for a trainer"


def never_fits(
    spec: JobSpec, settings: Settings, quota: Quota, source_models: SourceModels
) -> list[Problem]:
    """Why the job couldn't start even on an idle service."""
    if spec.kind == "eval":
        problems = eval_jobs.problems(spec, settings, source_models)
    else:
        problems = _training_problems(spec, settings)
    problems += own_tasks.problems(spec, settings)
    refused = {problem.field for problem in problems}
    over_quota = _quota_problems(spec, settings, quota, source_models)
    return problems + [problem for problem in over_quota if problem.field not in refused]


def source_problems(
    spec: JobSpec, field: str, source: JobSpec, settings: Settings
) -> list[Problem]:
    """Why no sampler here could load the weights of a player or an opponent."""
    if spec.kind == "eval":
        return eval_jobs.source_problems(field, source, settings)
    offer, lora = settings.offer(spec.model), source.training.lora
    on_pool = field in spec.named_opponents and spec.vllm.mode == "server"
    if on_pool and offer and lora and lora.rank > offer.max_lora_rank:
        message = f"Its rank is {lora.rank}, and the sampler takes up to {offer.max_lora_rank}."
        return [Problem(field, f"{message} Set vllm.mode to colocate.")]
    return []


def slots_held(record: Record) -> dict[str, int]:
    """Each model whose pool the job uses while it is live, with its adapter slots there."""
    return _pools(record.spec, record.source_models)


def _pools(spec: JobSpec, source_models: SourceModels) -> dict[str, int]:
    if spec.kind == "eval":
        return eval_jobs.slots(spec, source_models)
    return {spec.model: slots_needed(spec)} if spec.vllm.mode == "server" else {}


def _training_problems(spec: JobSpec, settings: Settings) -> list[Problem]:
    problems = _machine_problems(spec, settings) + _reporting_problems(spec, settings)
    if (offer := settings.offer(spec.model)) is None:
        advice = suggest(spec.model, (offer.id for offer in settings.models))
        return [Problem("model", f"This service doesn't offer that model. {advice}"), *problems]
    if spec.sampling.moves == "tool_calls" and not offer.tool_calls:
        message = "This model's chat template has no tools. Set it to text, or change model."
        problems.append(Problem("sampling.moves", message))
    if spec.vllm.mode == "server":
        problems += _sampler_problems(spec, offer)
    return problems


def _machine_problems(spec: JobSpec, settings: Settings) -> list[Problem]:
    problems = []
    if spec.resources.nodes > 1 and settings.launcher == "process":
        message = "This service runs trainers on one machine. Set it to 1."
        problems.append(Problem("resources.nodes", message))
    elif _places(spec) > settings.max_running_jobs:
        message = f"This service runs {settings.max_running_jobs} CPU trainers. Ask for no more."
        problems.append(Problem("resources.nodes", message))
    if (gpus := _gpus(spec)) > settings.gpus:
        message = f"This service has {settings.gpus} GPUs for trainers, and the job needs {gpus}."
        problems.append(Problem("resources.gpus", f"{message} Ask for no more."))
    if (cores := settings.max_cpu_processes) and spec.resources.cpu_processes > cores:
        message = f"A trainer here has {cores} cores, and each process needs one. Ask for no more."
        problems.append(Problem("resources.cpu_processes", message))
    return problems


def _quota_problems(
    spec: JobSpec, settings: Settings, quota: Quota, source_models: SourceModels
) -> list[Problem]:
    needs = _needs(spec, settings, source_models)
    slots_field = "players" if spec.kind == "eval" else "training.max_staleness"
    return [
        Problem(
            "resources.gpus" if name == GPUS else slots_field,
            f"The limit on an owner's {name} is {limit}, and the job needs {needs[name]}. "
            "Lower it, or ask the operator to raise the limit.",
        )
        for name, limit in _owners_limits(settings, quota).items()
        if needs[name] > limit
    ]


def _sampler_problems(spec: JobSpec, offer: ModelOffer) -> list[Problem]:
    lora, problems = spec.training.lora, []
    if offer.pool == "none":
        return [Problem("vllm.mode", "This service runs no sampler for that model. Use colocate.")]
    if lora is None and not offer.dedicated:
        message = (
            "Full fine-tuning replaces the sampler's weights, and other jobs share this model's. "
            "Set vllm.mode to colocate."
        )
        problems.append(Problem("training.lora", message))
    if lora and lora.rank > offer.max_lora_rank:
        message = f"This model's sampler takes ranks up to {offer.max_lora_rank}. Lower it."
        problems.append(Problem("training.lora.rank", message))
    if (slots := slots_needed(spec)) > offer.job_slots:
        message = (
            f"The job needs {slots} adapter slots and this model's sampler has {offer.job_slots}"
            f"{' for jobs' if offer.chat_slots else ''}. "
            "Lower it: each step of staleness takes a slot."
        )
        if spec.opponent_slots:
            message += " So does each version in opponent.pool_size, and each named opponent."
        problems.append(Problem("training.max_staleness", message))
    return problems


def _reporting_problems(spec: JobSpec, settings: Settings) -> list[Problem]:
    """Trackers publish with the operator's credentials, so only where the operator allows."""
    problems = []
    for name in spec.reporting.trackers:
        if name not in settings.trackers:
            message = f"This service doesn't report to {name}. {suggest(name, settings.trackers)}"
            problems.append(Problem("reporting.report_to", message))
    space = spec.reporting.trackio_space_id
    if space and space not in settings.trackio_spaces:
        advice = suggest(space, settings.trackio_spaces)
        message = f"This service doesn't report to that Space. {advice}"
        problems.append(Problem("reporting.trackio_space_id", message))
    return problems


@dataclass
class Plan:
    start: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The jobs to admit, each with its GPUs."""
    wait: dict[str, str] = field(default_factory=dict)
    refuse: dict[str, str] = field(default_factory=dict)


def plan_admission(
    live: Iterable[Record], queue: Iterable[Record], settings: Settings, now: float
) -> Plan:
    """`queue` is in order. A job may pass a waiting one, but never delay it.

    The first job to wait for a resource has all that it needs set aside, so that a stream of small
    jobs can't starve it. A job that is backing off keeps its share too. A job that waits for its
    own owner's limit sets nothing aside from other owners.
    """
    capacity = {GPUS: settings.gpus, TRAINERS: settings.max_running_jobs}
    capacity |= {_slots(offer.id): offer.job_slots for offer in settings.models}
    capacity |= {_turns(offer.id): 1 for offer in settings.models}
    taken: Counter[str] = Counter()
    idle_gpus = list(range(settings.gpus))
    for record in live:
        needs = _needs(record.spec, settings, record.source_models)
        taken.update(needs + Counter({_owned(record, name): n for name, n in needs.items()}))
        idle_gpus = [gpu for gpu in idle_gpus if gpu not in record.gpus]

    plan = Plan()
    contested: set[str] = set()
    for record in queue:
        if problems := never_fits(record.spec, settings, record.quota, record.source_models):
            plan.refuse[record.id] = " ".join(map(str, problems))
            continue
        shared = _needs(record.spec, settings, record.source_models)
        own = Counter({_owned(record, name): n for name, n in shared.items()})
        limits = _owners_limits(settings, record.quota)
        room = {_owned(record, name): limit for name, limit in limits.items()}
        needs = own
        if not (short := _short(own, taken, room)):
            needs, room = own + shared, capacity
            short = _short(shared, taken, room)
        if short:
            plan.wait[record.id] = "Waiting for " + " and ".join(
                f"{name} (it needs {needs[name]} of the {room[name]})" for name in short
            ) + "."  # fmt: skip
        elif now >= record.not_before:
            plan.start[record.id] = tuple(idle_gpus.pop(0) for _ in range(needs[GPUS]))
        if contested.isdisjoint(short):
            taken.update(needs)
            contested.update(short)
    return plan


def _short(needs: Counter[str], taken: Counter[str], room: dict[str, int]) -> list[str]:
    return [name for name, n in needs.items() if name in room and taken[name] + n > room[name]]


def _owners_limits(settings: Settings, quota: Quota) -> dict[str, int]:
    gpus = settings.max_gpus_per_owner if quota.gpus is None else quota.gpus
    slots = quota.adapter_slots
    slots = settings.max_adapter_slots_per_owner if slots is None else slots
    limits = {GPUS: gpus} | {_slots(offer.id): slots for offer in settings.models}
    return {name: limit for name, limit in limits.items() if limit is not None}


def _owned(record: Record, resource: str) -> str:
    return f"{record.owner}'s {resource}"


def _gpus(spec: JobSpec) -> int:
    return (spec.resources.gpus or 0) * spec.resources.nodes


def _places(spec: JobSpec) -> int:
    """Nothing else limits the machines of a job without GPUs."""
    return 1 if _gpus(spec) else spec.resources.nodes


def _slots(model: str) -> str:
    return f"adapter slots on {model}"


def _turns(model: str) -> str:
    return f"the dedicated sampler of {model}"


def _needs(spec: JobSpec, settings: Settings, source_models: SourceModels) -> Counter[str]:
    needs = {GPUS: _gpus(spec)}
    for model, slots in _pools(spec, source_models).items():
        offer = settings.offer(model)
        needs |= {_turns(model): 1} if offer and offer.dedicated else {_slots(model): slots}
    return +Counter(needs | {TRAINERS: _places(spec)})
