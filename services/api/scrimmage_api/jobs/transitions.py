"""The job state machine: pure functions from a record to the next one.

    queued -> starting -> running -> succeeded, failed or cancelled
      ^  |        |          |
      |  +--------+----------+-----> paused (and back to queued)
      +-----------+----------+       (a retry)

A queued job that names other jobs' weights isn't admitted until it has received them all.
A job leaves `starting` or `running` only through `conclude`, once its trainer is wholly gone.
That is why two attempts never overlap, and why a cancelled job has no process.
"""

from scrimmage.errors import ScrimmageError
from scrimmage.runs.wording import memory_advice
from scrimmage.schema.results import Result
from scrimmage_api.jobs.record import FAULTS, Ending, Progress, Record
from scrimmage_api.launchers import AttemptState
from scrimmage_api.settings import Settings

MAX_DOUBLINGS = 5
IF_SLOW = "If it only needs longer, ask the operator to raise"


class WrongStatus(ScrimmageError):
    """The job's status doesn't allow what was asked."""


def cancel(record: Record, now: float) -> Record:
    if record.status == "cancelled":
        return record
    if record.final:
        raise WrongStatus(f"The job has already {record.status}, so it can't be cancelled.")
    if record.live:
        return record.but(pending="cancel")
    return record.but(status="cancelled", finished_at=now)


def pause(record: Record) -> Record:
    _require_unfinished(record, "paused")
    return record.but(pending="pause") if record.live else record.but(status="paused")


def resume(record: Record, now: float) -> Record:
    _require_unfinished(record, "resumed")
    if record.status == "paused":
        return record.but(status="queued", queued_at=now, not_before=0)
    return record.but(pending=None)


def delete(record: Record) -> Record:
    if not record.final:
        raise WrongStatus(f"The job is {record.status}. Cancel it before you delete it.")
    return record.but(deleted=True)


def _require_unfinished(record: Record, verb: str) -> None:
    if record.final:
        raise WrongStatus(f"The job has ended ({record.status}), so it can't be {verb}.")
    if record.pending == "cancel":
        raise WrongStatus(f"The job is being cancelled, so it can't be {verb}.")


def receive(record: Record, field: str, now: float) -> Record:
    """The weights that this field names have been copied."""
    if not record.waits_for:
        return record
    awaited = {other: name for other, name in record.awaited.items() if other != field}
    return record.but(awaited=awaited, queued_at=now)


def abandon(record: Record, reason: str, now: float) -> Record:
    """Fail a job, queued or paused, that waits for weights which will never come."""
    if not record.waits_for:
        return record
    return record.but(status="failed", error=reason, finished_at=now)


def admit(record: Record, gpus: tuple[int, ...], now: float) -> Record:
    """Begin the next attempt."""
    if record.status != "queued" or record.awaited or now < record.not_before:
        return record
    return record.but(
        status="starting",
        attempt=record.attempt + 1,
        admitted_at=now,
        started_at=record.started_at or now,
        gpus=gpus,
        launched=False,
        ending=None,
        holds_adapters=True,
        progress=record.progress.but(
            offset=0, heartbeat=0, advanced_at=now, warnings=(), interruption=None
        ),
    )


def refuse(record: Record, reason: str, now: float) -> Record:
    """Fail a queued job that the service can no longer run."""
    if record.status != "queued":
        return record
    return record.but(status="failed", error=reason, finished_at=now)


def observe(
    record: Record,
    state: AttemptState,
    progress: Progress,
    settings: Settings,
    now: float,
    outage_at: float = 0,
) -> Record:
    """Take in what the launcher and the run folder say about a live job's attempt.

    Timeouts count from no earlier than `outage_at`, the last time that the store was seen down.
    """
    if state.phase == "waiting":
        progress = progress.but(advanced_at=now)
    # An attempt that couldn't be launched keeps the last reason for that.
    waiting = {"waiting": state.reason, "absent": state.reason or record.waiting}.get(state.phase)
    record = record.but(
        progress=progress,
        status="running" if progress.offset else record.status,
        launched=record.launched or state.phase != "absent" or progress.offset > 0,
        waiting=waiting,
    )
    ending = _find_ending(record, state, settings, now, outage_at)
    return end(record, ending) if ending else record


def end(record: Record, ending: Ending) -> Record:
    """Have the attempt removed. The first reason given stands."""
    return record.but(ending=ending) if record.live and not record.ending else record


def _find_ending(
    record: Record, state: AttemptState, settings: Settings, now: float, outage_at: float
) -> Ending | None:
    exited = state.phase == "ended" or (state.phase == "absent" and record.launched)
    idle = now - max(record.progress.advanced_at, outage_at)
    if record.progress.verdict:
        lingers = idle > settings.stop_grace_seconds
        return Ending(cause="finished", reason="Cleaning up.") if exited or lingers else None
    if record.pending:
        return Ending(cause="stopped", reason="The trainer was stopped on request.")
    if exited:
        reason = state.reason or "The trainer was removed from outside."
        if state.killed:
            reason += f" {memory_advice(record.spec)}"
        if record.progress.interruption:
            # The trainer can tell that it lost another pod, but not that memory ran out there.
            cause = f" {reason}" if state.killed or state.recurs else ""
            reason = f"The trainer was interrupted: {record.progress.interruption}.{cause}"
        return Ending(cause="died", reason=reason, recurs=state.recurs)
    if state.phase == "running":
        if idle > settings.stall_timeout_seconds:
            reason = f"The trainer didn't advance for {idle:.0f} s."
            advice = f"{IF_SLOW} SCRIMMAGE_STALL_TIMEOUT_SECONDS."
            return Ending(cause="stalled", reason=f"{reason} {advice}")
    elif state.recurs:
        reason = state.reason or "The trainer can't be started."
        return Ending(cause="not_started", reason=reason, recurs=True)
    elif now - max(record.admitted_at, outage_at) > settings.start_timeout_seconds:
        reason = f"The trainer didn't start in {settings.start_timeout_seconds:g} s."
        advice = f"{IF_SLOW} SCRIMMAGE_START_TIMEOUT_SECONDS."
        sentences = filter(None, (reason, record.waiting, advice))
        return Ending(cause="not_started", reason=" ".join(sentences))
    return None


def conclude(
    record: Record,
    progress: Progress,
    result: Result | None,
    settings: Settings,
    now: float,
    outage_at: float = 0,
) -> Record:
    """Decide what follows an attempt that is gone. `progress` covers its last event."""
    if not record.live or not (ending := record.ending):
        return record
    earlier = record.attempt_seconds if record.attempt > 1 else 0
    seconds = None if earlier is None else earlier + max(0, now - record.admitted_at)
    gone = record.but(
        progress=progress, pending=None, gpus=(), waiting=None, attempt_seconds=seconds
    )
    ended = gone.but(finished_at=now)
    # What the trainer decided outranks a request, because its last event has been written.
    if result:
        return ended.but(status="succeeded", result=result)
    if progress.verdict:
        error = progress.verdict.error or "The trainer finished but left no result.json."
        return ended.but(status="failed", error=error)
    if record.pending == "cancel":
        return ended.but(status="cancelled")
    if record.pending == "pause":
        return gone.but(status="paused")
    if ending.recurs:
        return ended.but(status="failed", error=ending.reason)
    requeued = gone.but(status="queued", queued_at=now)
    if ending.cause not in FAULTS:
        return requeued
    if ending.cause == "died" and outage_at >= record.admitted_at > 0:
        return requeued.but(not_before=now + settings.retry_backoff_seconds)  # not the job's fault
    retries = 0 if progress.checkpoint > record.retried_from else record.retries
    if retries >= settings.max_retries:
        error = f"{ending.reason} The job has run out of retries ({retries}). See its logs."
        return ended.but(status="failed", error=error)
    return requeued.but(
        retries=retries + 1,
        retried_from=progress.checkpoint,
        not_before=now + settings.retry_backoff_seconds * 2 ** min(retries, MAX_DOUBLINGS),
    )
