"""Which queued jobs start now: by priority, then by arrival, within the service's capacity."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from scrimmage.adapters import slots_needed
from scrimmage.errors import Problem, suggest
from scrimmage.spec import JobSpec
from scrimmage_api.jobs.record import Record
from scrimmage_api.settings import Settings

GPUS = "GPUs"
TRAINERS = "places for a trainer"


def never_fits(spec: JobSpec, settings: Settings) -> list[Problem]:
    """Why the job couldn't start even on an idle service."""
    if (offer := settings.offer(spec.model)) is None:
        advice = suggest(spec.model, (offer.id for offer in settings.models))
        return [Problem("model", f"This service doesn't offer that model. {advice}")]
    problems = []
    if (spec.resources.gpus or 0) > settings.gpus:
        message = f"This service has {settings.gpus} GPUs for trainers. Ask for no more."
        problems.append(Problem("resources.gpus", message))
    if spec.training.lora.rank > offer.max_lora_rank:
        message = f"This model's sampler takes ranks up to {offer.max_lora_rank}. Lower it."
        problems.append(Problem("training.lora.rank", message))
    if (slots := slots_needed(spec)) > offer.adapter_slots:
        message = (
            f"The job needs {slots} adapter slots and this model's sampler has "
            f"{offer.adapter_slots}. Lower it: each step of staleness takes a slot."
        )
        problems.append(Problem("training.max_staleness", message))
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
    jobs can't starve it. A job that is backing off keeps its share too.
    """
    capacity = {GPUS: settings.gpus, TRAINERS: settings.max_running_jobs}
    capacity |= {_slots(offer.id): offer.adapter_slots for offer in settings.models}
    taken: Counter[str] = Counter()
    idle_gpus = list(range(settings.gpus))
    for record in live:
        taken.update(_needs(record.spec))
        idle_gpus = [gpu for gpu in idle_gpus if gpu not in record.gpus]

    plan = Plan()
    contested: set[str] = set()
    for record in queue:
        if problems := never_fits(record.spec, settings):
            plan.refuse[record.id] = " ".join(map(str, problems))
            continue
        needs = _needs(record.spec)
        short = [name for name, n in needs.items() if taken[name] + n > capacity[name]]
        if short:
            plan.wait[record.id] = "Waiting for " + " and ".join(
                f"{name} (it needs {needs[name]} of the {capacity[name]})" for name in short
            ) + "."  # fmt: skip
        elif now >= record.not_before:
            plan.start[record.id] = tuple(idle_gpus.pop(0) for _ in range(needs[GPUS]))
        if contested.isdisjoint(short):
            taken.update(needs)
            contested.update(short)
    return plan


def _slots(model: str) -> str:
    return f"adapter slots on {model}"


def _needs(spec: JobSpec) -> Counter[str]:
    needs = {GPUS: spec.resources.gpus or 0, _slots(spec.model): slots_needed(spec), TRAINERS: 1}
    return +Counter(needs)
