"""What the job service and its clients say to each other."""

from datetime import datetime
from ipaddress import ip_address
from itertools import filterfalse
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, field_validator

from scrimmage.schema.events import Event, Progress, Step, Warned, is_from_later_release
from scrimmage.schema.results import EvaluationResult, Result
from scrimmage.spec import JobSpec
from scrimmage.spec.weights import JOB_ID as JOB_ID

Status = Literal["queued", "starting", "running", "paused", "succeeded", "failed", "cancelled"]
FINAL_STATUSES: frozenset[Status] = frozenset({"succeeded", "failed", "cancelled"})

RATE_LIMITED = "rate_limited"
ATTEMPT_HEADER = "Scrimmage-Attempt"
NEXT_OFFSET_HEADER = "Scrimmage-Next-Offset"

Item = TypeVar("Item")


def is_loopback(host: str) -> bool:
    """Only a service on such a host may run without a key."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Message(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Message, Generic[Item]):
    data: list[Item]
    next: str | None = None
    """The `cursor` that gives the next page, or null on the last one."""


class Job(Message):
    id: str
    owner: str
    status: Status
    status_reason: str | None
    """What a job that is queued, starting or being stopped waits for."""
    pending: Literal["cancel", "pause"] | None
    """A request that takes effect once the trainer has stopped."""
    queue_position: int | None
    """A queued job's place among every owner's, from 1. None while it waits for other jobs."""
    waits_for: list[str] = []
    """The jobs whose weights it names and has yet to copy."""
    spec: JobSpec
    step: int
    attempt: int
    """The newest attempt, from 1. 0 until the job first leaves the queue."""
    error: str | None
    damaged: list[str] = []
    """The job's own files that can't be read. It then shows as failed."""
    warnings: list[Warned] = []
    """What its games were warned of when it was submitted. Later warnings are events."""
    result: Result | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    ran_seconds: float | None = None
    """How long its attempts took, which leaves out pauses and the queue. None during an attempt,
    before the first, and where an earlier release didn't record it."""

    @property
    def done(self) -> bool:
        return self.status in FINAL_STATUSES


class EventPage(Page[Event]):
    last_event_id: str
    """The `cursor`, or `Last-Event-ID`, that gives whatever happens after this page."""

    @field_validator("data", mode="before")
    @classmethod
    def _known_types(cls, events: object) -> object:
        return [*filterfalse(is_from_later_release, events)] if isinstance(events, list) else events


class Series(Message):
    """A job's curves. Steps that were lost with their attempt are left out."""

    steps_per_point: int
    steps: list[int]
    """The last step of each point."""
    values: dict[str, list[float | None]]
    """Each point's mean of every number in a step event, named as in `reward_parts.win`."""
    stages: dict[int, int] = {}
    """With a curriculum: the first step of each stage that has begun, by its number from 0."""
    evaluations: list[EvaluationResult]
    """Of those on the eval split, only each point's last."""
    warnings: list[Warned]
    """The latest with each code."""
    last_step: Step | None
    activity: Progress | None
    """Work other than steps that is under way."""


class Artifact(Message):
    path: str
    """Relative to the run folder."""
    size: int
    """In bytes."""


class Checkpoint(Message):
    """One step's weights, which can be named, downloaded and talked to."""

    step: int
    name: str
    """`JOB@STEP`."""
    size: int
    """In bytes."""
    kept: bool
    """If not, they go when the job writes its next checkpoint."""
    delivered: bool
    """Whether they are the job's result, which its id alone names."""
    full: bool
    """Whether they are a whole model, and not an adapter."""
    evaluation: EvaluationResult | None
    """How they did on the eval split, if they played it."""


class ModelInfo(Message):
    id: str
    default: bool
    """Whether a job that names no model gets this one."""
    max_lora_rank: int
    adapter_slots: int
    pool: Literal["shared", "dedicated", "none"] = "shared"
    """Its running sampler: for many jobs, for one at a time (full weights too), or none."""
    tool_calls: bool = True
    """Whether a job may have it move by calling a tool."""


class Identity(Message):
    """Whose key a request came with."""

    name: str
    """The owner of the jobs and files that are sent with it."""
    admin: bool
    """Whether it sees every owner's jobs."""
    has_key: bool
    """False on a service without keys, where everyone is the admin."""


class FieldProblem(Message):
    field: str
    """A dotted path into the job, or the name of a parameter or header."""
    message: str


class ErrorDetail(Message):
    code: str
    message: str
    problems: list[FieldProblem] = []


class ErrorBody(Message):
    error: ErrorDetail
