"""All that the service knows about a job."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from scrimmage.schema.api import FINAL_STATUSES, Status
from scrimmage.schema.events import Step, Totals, Warned
from scrimmage.schema.results import EvaluationResult, Result
from scrimmage.spec import JobSpec
from scrimmage.spec.weights import WeightsName

Cause = Literal["finished", "stopped", "died", "stalled", "not_started"]
FAULTS: frozenset[Cause] = frozenset({"died", "stalled", "not_started"})


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Verdict(Value):
    status: Literal["succeeded", "failed"]
    error: str | None = None


class Progress(Value):
    """A digest of the attempts' events, so that each is read once."""

    offset: int = 0
    """How much of the newest attempt's events this covers."""
    heartbeat: int = 0
    """The heartbeat file's modification time. It is never compared with our own clock."""
    advanced_at: float = 0
    """When we last saw the trainer advance."""
    step: int = 0
    checkpoint: int = -1
    """The highest step with a checkpoint."""
    last_step: Step | None = None
    logprob_gap: float | None = None
    """The latest that was measured. A step with only stale episodes measures none."""
    evaluation: EvaluationResult | None = None
    totals: Totals = Totals()
    """High-water marks: a resumed attempt counts from its checkpoint, but a counter can't fall."""
    warnings: tuple[str, ...] = ()
    """The codes of the warnings since the last step."""
    interruption: str | None = None
    """What the newest attempt's trainer said when it gave up."""
    verdict: Verdict | None = None
    """How the trainer said that the job ended."""


class Ending(Value):
    """Why an attempt is over, or is being stopped."""

    cause: Cause
    reason: str
    recurs: bool = False


class Submission(Value):
    """Digests by which a request that is sent again is recognised."""

    key: str
    body: str


class Quota(Value):
    """What the key that sent a job lets its owner hold. None leaves it to the service's limit."""

    gpus: int | None = None
    adapter_slots: int | None = None


class Record(Value):
    format: Literal[1] = 1
    id: str
    owner: str
    priority: int
    spec: JobSpec
    submission: Submission | None = None
    quota: Quota = Quota()
    """Kept here because workers are given no keys."""
    source_models: dict[str, str] = {}
    """The model of each job whose weights it names, which may be deleted before this one runs."""
    warnings: tuple[Warned, ...] = ()
    """Those of its submission."""
    revision: int = 0
    """Rises with every change. Where Redis and `record.json` differ, the higher one is right."""

    status: Status = "queued"
    pending: Literal["cancel", "pause"] | None = None
    awaited: dict[str, str] = {}
    """The weights that it has yet to copy, by the field that names them."""
    error: str | None = None
    result: Result | None = None
    deleted: bool = False
    damaged: tuple[str, ...] = ()
    """The files that can't be read. Such a record is made from what is left, and never saved."""

    created_at: float
    queued_at: float
    started_at: float | None = None
    finished_at: float | None = None
    attempt_seconds: float | None = None
    """The sum over the attempts that are over. None if the first release ended any of them."""

    attempt: int = 0
    admitted_at: float = 0
    gpus: tuple[int, ...] = ()
    launched: bool = False
    """Whether the launcher has been seen to hold the attempt."""
    waiting: str | None = None
    """Why the launcher hasn't started the attempt."""
    ending: Ending | None = None
    """Set once the newest attempt is to be removed, and kept until the next one begins."""
    holds_adapters: bool = False
    """Whether samplers may still have adapters of this job's."""

    retries: int = 0
    """Faults in a row without a new checkpoint."""
    retried_from: int = -1
    """`progress.checkpoint` at the last fault."""
    not_before: float = 0
    progress: Progress = Progress()

    @property
    def live(self) -> bool:
        """Whether a trainer may exist, so that the job holds its share of the capacity."""
        return self.status in ("starting", "running")

    @property
    def final(self) -> bool:
        return self.status in FINAL_STATUSES

    @property
    def ran_seconds(self) -> float | None:
        if self.live:
            return None
        ran_through = self.attempt == 1 and self.ending and self.ending.cause == "finished"
        if self.attempt_seconds is None and ran_through and self.started_at and self.finished_at:
            return self.finished_at - self.started_at
        return self.attempt_seconds

    @property
    def waits_for(self) -> list[str]:
        """The jobs whose weights it needs before it can take a place in the queue."""
        sources = {WeightsName.parse(name).run for name in self.awaited.values()}
        return [] if self.final else sorted(sources)

    @property
    def needs_worker(self) -> bool:
        return self.live or self.holds_adapters or self.deleted

    def decisions(self) -> dict[str, Any]:
        """The part that can't be worked out again from the run folder's other files."""
        return self.model_dump(exclude={"revision", "spec", "result", "progress"})
