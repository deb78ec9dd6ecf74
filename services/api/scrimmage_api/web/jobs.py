"""Routes that create, list and control jobs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import httpx
from fastapi import APIRouter, Depends, Header, Query, Response

from scrimmage.remote.game_check import check_job
from scrimmage.remote.game_warnings import game_warnings
from scrimmage.runs.sources import named_weights
from scrimmage.schema.api import Job, Page, Status
from scrimmage.spec.labels import parse_selector
from scrimmage.spec.weights import WeightsName
from scrimmage_api.jobs import transitions
from scrimmage_api.jobs.callers import Caller
from scrimmage_api.jobs.index import LIST_CURSOR
from scrimmage_api.jobs.intake import Order
from scrimmage_api.jobs.record import Record
from scrimmage_api.jobs.store import Change
from scrimmage_api.web.context import Service, TheCaller, TheRecord, TheService, TheThreads
from scrimmage_api.web.errors import documented
from scrimmage_api.web.job_body import JSON, YAML, read_any_job_body, read_job_body, unstorable
from scrimmage_api.web.threads import DEADLINES, Threads, TooSlow

router = APIRouter(tags=["jobs"])

COPY_DEADLINE = 1800
"""For a submission that names weights or uploads, which may copy a whole model."""
ANY_MAPPING = {"schema": {"type": "object"}, "example": {"game": "wordle"}}


@router.post("", status_code=201, responses=documented(409, 413, 415, 429, 507))
async def submit_job(
    threads: TheThreads,
    service: TheService,
    caller: TheCaller,
    fields: Annotated[dict[str, Any], Depends(read_any_job_body)],
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Job:
    """Queue a job. Sent again with the same `Idempotency-Key`, it gives the same job."""
    order = await _check(service, threads, caller, fields, idempotency_key)
    if not (record := order.earlier):
        patience = COPY_DEADLINE if named_weights(order.spec) or order.files else None
        record = await threads.wait_on("storage", partial(service.intake.accept, order), patience)
    response.headers["Location"] = f"/v1/jobs/{record.id}"
    return await _after_change(service, threads, record)


@router.post("/check", status_code=204, responses=documented(413, 415, 429))
async def check_submission(
    threads: TheThreads,
    service: TheService,
    caller: TheCaller,
    fields: Annotated[dict[str, Any], Depends(read_any_job_body)],
) -> None:
    """Refuse the job as submitting it would, and queue nothing."""
    await _check(service, threads, caller, fields, None)


@router.post(
    "/parse",
    responses=documented(413, 415),
    openapi_extra={
        "requestBody": {"required": True, "content": {JSON: ANY_MAPPING, YAML: ANY_MAPPING}}
    },
)
async def parse_job(
    threads: TheThreads,
    service: TheService,
    caller: TheCaller,
    fields: Annotated[dict[str, Any], Depends(read_job_body)],
) -> dict[str, Any]:
    """Give a job's text back as JSON, with what it inherits by `resume_from`, and check nothing."""
    return await threads.wait_on("storage", partial(service.intake.whole, fields, caller))


async def _check(
    service: Service, threads: Threads, caller: Caller, fields: dict[str, Any], key: str | None
) -> Order:
    """Every stage runs on what the earlier ones left, so that one refusal has all the problems."""
    intake, settings = service.intake, service.settings
    order = await threads.wait_on(
        "storage", lambda: intake.read(fields, caller, key, unstorable(fields))
    )
    if order.earlier:
        return order
    await threads.wait_on("storage", partial(intake.screen, order))
    spec, findings, servers = order.spec, order.findings, settings.openenv_servers
    check = partial(check_job, spec, settings.env_url, caller.name, DEADLINES["env"], servers)
    try:
        with findings.collecting():
            games = await threads.wait_on("env", check)
            order = order._replace(warnings=tuple(game_warnings(spec, games)))
        if order.files:
            with findings.collecting():
                await threads.wait_on("check of the rows", partial(intake.check_rows, order))
    except (httpx.HTTPError, TooSlow):
        findings.raise_any()  # no retry would mend those
        raise
    findings.raise_any()
    return order


@router.get("")
async def list_jobs(
    threads: TheThreads,
    service: TheService,
    caller: TheCaller,
    status: Status | None = None,
    owner: Annotated[str | None, Query(pattern=r"^[A-Za-z0-9_.@-]{1,63}$")] = None,
    label: Annotated[list[str] | None, Query(description="KEY=VALUE. A job must have all.")] = None,
    idempotency_key: Annotated[
        str | None, Query(min_length=1, max_length=255, description="Of one of your submissions.")
    ] = None,
    cursor: Annotated[str | None, Query(pattern=LIST_CURSOR)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Page[Job]:
    """Newest first. An admin key sees every owner's jobs, and any other key its own.

    With several filters, a page may be short or empty and still have a `next`. With
    `idempotency_key`, it has the job that your submission with that key has made, or none.
    """
    if idempotency_key:
        find = partial(service.intake.submitted, caller, idempotency_key)
        record = await threads.wait_on("storage", find)
        return Page(data=[await get_job(service, threads, record)] if record else [])
    labels = parse_selector(label or [])
    if not caller.admin and owner not in (None, caller.name):
        return Page(data=[])
    scope = owner if caller.admin else caller.name

    def read() -> Page[Job]:
        records, following = service.store.index.page(scope, status, cursor, limit, labels)
        return Page(data=_describe(service, records), next=following)

    return await threads.wait_on("Redis", read)


@router.get("/{job_id}", responses=documented(404))
async def get_job(service: TheService, threads: TheThreads, record: TheRecord) -> Job:
    return (await threads.wait_on("Redis", partial(_describe, service, [record])))[0]


@router.post("/{job_id}/cancel", responses=documented(404, 409))
async def cancel_job(service: TheService, threads: TheThreads, record: TheRecord) -> Job:
    """End the job for good. With a trainer, it is `pending` until that trainer is gone."""
    return await _change(service, threads, record, partial(transitions.cancel, now=time.time()))


@router.post("/{job_id}/pause", responses=documented(404, 409))
async def pause_job(service: TheService, threads: TheThreads, record: TheRecord) -> Job:
    """Have the trainer write a checkpoint and stop, which frees its GPU."""
    return await _change(service, threads, record, transitions.pause)


@router.post("/{job_id}/resume", responses=documented(404, 409, 429))
async def resume_job(service: TheService, threads: TheThreads, record: TheRecord) -> Job:
    """Put a paused job back in the queue, at the place that its priority and arrival give it."""
    record = await threads.wait_on("storage", partial(service.intake.resume, record))
    return await _after_change(service, threads, record)


@router.delete("/{job_id}", status_code=204, responses=documented(404, 409))
async def delete_job(
    service: TheService, caller: TheCaller, threads: TheThreads, record: TheRecord
) -> None:
    """Remove a job that has ended, with its run folder, unless another has yet to copy from it."""
    await threads.wait_on("storage", partial(service.store.delete, record, caller.sees))


async def _change(service: Service, threads: Threads, record: Record, change: Change) -> Job:
    record = await threads.wait_on("storage", partial(service.store.update, record.id, change))
    return await _after_change(service, threads, record)


async def _after_change(service: Service, threads: Threads, record: Record) -> Job:
    job = await get_job(service, threads, record)
    with suppress(TooSlow):  # the next round will do
        await threads.wait_on("Redis", partial(service.nudger.nudge, record))
    return job


def _describe(service: Service, records: Sequence[Record]) -> list[Job]:
    places = service.store.index.places(records)
    return [_job(record, *places.get(record.id, (None, None))) for record in records]


def _job(record: Record, position: int | None, waiting: str | None) -> Job:
    return Job(
        id=record.id,
        owner=record.owner,
        status=record.status,
        status_reason=_status_reason(record, waiting),
        pending=record.pending,
        queue_position=position,
        waits_for=record.waits_for,
        spec=record.spec,
        step=record.progress.step,
        attempt=record.attempt,
        error=record.error,
        damaged=list(record.damaged),
        warnings=list(record.warnings),
        result=record.result,
        created_at=datetime.fromtimestamp(record.created_at, UTC),
        started_at=_moment(record.started_at),
        finished_at=_moment(record.finished_at),
        ran_seconds=record.ran_seconds,
    )


def _status_reason(record: Record, waiting: str | None) -> str | None:
    if record.status == "queued":
        if record.awaited:
            events = dict.fromkeys(map(_awaited_event, record.awaited.values()))
            return f"Waiting for {' and for '.join(events)}, and for a copy of the weights."
        if record.ending and (seconds := record.not_before - time.time()) > 0:
            return f"{record.ending.reason} Retrying in {seconds:.0f} s."
        return waiting or "Waiting for its turn."
    if not record.live:
        return None
    if record.pending:
        return "Waiting for the trainer to stop."
    return record.ending.reason if record.ending else record.waiting


def _awaited_event(weights: str) -> str:
    job_id, at = WeightsName.parse(weights)
    return f"{job_id} to save step {at}" if isinstance(at, int) else f"{job_id} to end"


def _moment(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
