"""Routes for what a job leaves behind: curves, transcripts, logs, weights and files."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from scrimmage.run_folder import RunFolder
from scrimmage.runs.transcripts import EPISODE_CURSOR, EpisodeFilter, candidates
from scrimmage.runs.weights import NoSuchWeights
from scrimmage.schema.api import (
    ATTEMPT_HEADER,
    NEXT_OFFSET_HEADER,
    Artifact,
    Checkpoint,
    Page,
    Series,
)
from scrimmage.schema.env import Split
from scrimmage.schema.results import CountedOutcome, EpisodeStopReason, Stage
from scrimmage.spec.weights import LAST
from scrimmage_api.jobs.record import Record
from scrimmage_api.outputs.checkpoints import Evaluations, list_checkpoints, open_archive
from scrimmage_api.outputs.episodes import EpisodePage, episode_page
from scrimmage_api.outputs.files import list_artifacts, open_artifact, read_log
from scrimmage_api.outputs.series import read_evaluations, read_series
from scrimmage_api.web.context import TheRecord, TheRun, TheThreads
from scrimmage_api.web.threads import Threads

router = APIRouter(tags=["outputs"])

BINARY = "application/octet-stream"
TAR = "application/x-tar"
# Logs and files hold a model's words, which a browser must never take for a page.
NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}


@router.get("/{job_id}/series")
async def get_series(record: TheRecord, run: TheRun, threads: TheThreads) -> Series:
    """The whole job for charts, in a bounded number of points, with its latest warnings."""
    keep_every = record.spec.training.keep_every
    return await threads.wait_on("storage", partial(read_series, run, keep_every))


@router.get("/{job_id}/episodes")
async def list_episodes(
    threads: TheThreads,
    run: TheRun,
    stage: Literal[Stage, "rollout"] | None = None,
    step: Annotated[int | None, Query(ge=0, le=1_000_000)] = None,
    split: Split | None = None,
    outcome: CountedOutcome | None = None,
    stop_reason: EpisodeStopReason | None = None,
    seed: int | None = None,
    game: Annotated[str | None, Query(max_length=200)] = None,
    order: Literal["latest", "earliest"] = "latest",
    cursor: Annotated[str | None, Query(pattern=EPISODE_CURSOR)] = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    whole_steps: bool = False,
) -> EpisodePage:
    """The transcripts that the trainer kept, by step.

    A request looks at a bounded number, so a page may be short or empty and still have a `next`.
    With `whole_steps`, a page runs past `limit` to the end of a step's group or an evaluation.
    As in win rates, what the opponent's forfeit gave is no `win` or `draw`: it is the outcome
    `opponent_forfeit`.
    """
    wanted = EpisodeFilter(
        stage=stage,
        step=step,
        split=split,
        outcome=outcome,
        stop_reason=stop_reason,
        seed=seed,
        game=game,
    )
    unread = candidates(run, wanted, cursor, order == "earliest")
    return await threads.wait_on(
        "storage", partial(episode_page, unread, wanted, limit, whole_steps)
    )


@router.get(
    "/{job_id}/logs", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
)
async def get_logs(
    threads: TheThreads,
    record: TheRecord,
    run: TheRun,
    attempt: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    offset: Annotated[int | None, Query(ge=0, le=10**15)] = None,
) -> Response:
    """Up to 1 MiB of an attempt's log, from `offset`. By default, the end of the newest one's.

    The headers `Scrimmage-Attempt` and `Scrimmage-Next-Offset` say where to read on.
    """
    if attempt and attempt > record.attempt:
        raise HTTPException(404, f"The job has had {record.attempt} attempts.")
    folder = run.attempt(attempt or record.attempt)
    text, following = await threads.wait_on("storage", partial(read_log, folder, offset))
    headers = {ATTEMPT_HEADER: str(folder.number), NEXT_OFFSET_HEADER: str(following)}
    return PlainTextResponse(text, headers=headers | NO_SNIFFING)


@router.get("/{job_id}/checkpoints")
async def get_checkpoints(threads: TheThreads, record: TheRecord, run: TheRun) -> Page[Checkpoint]:
    """The kept steps, the newest checkpoint and the delivered step, oldest first, in one page."""
    if record.damaged or record.spec.kind == "eval":
        return Page(data=[])
    found = await threads.wait_on("storage", lambda: list_checkpoints(run, _scores(record, run)))
    return Page(data=found)


@router.get(
    "/{job_id}/checkpoints/{step}/archive",
    response_class=Response,
    responses={200: {"content": {TAR: {}}}},
)
async def download_checkpoint(
    threads: TheThreads,
    record: TheRecord,
    run: TheRun,
    step: Annotated[str, Path(pattern=r"^([0-9]{1,9}|last)$")],
) -> Response:
    """A tar file of one step's `adapter/` or `model/`, with `job.json` and `checkpoint.json`."""
    if record.damaged or record.spec.kind == "eval":
        why = record.error if record.damaged else "An evaluation job has no weights."
        raise NoSuchWeights(why)
    at = int(step) if step.isdecimal() else LAST
    archive = await threads.wait_on("storage", lambda: open_archive(run, at, _scores(record, run)))
    headers = {
        "Content-Length": str(archive.size),
        "Content-Disposition": f'attachment; filename="{archive.name}.tar"',
        **NO_SNIFFING,
    }
    return StreamingResponse(_pulled(archive.chunks, threads), media_type=TAR, headers=headers)


def _scores(record: Record, run: RunFolder) -> Evaluations:
    evaluations = read_evaluations(run, record.spec.training.keep_every)
    evaluations += record.result.evaluations if record.result else []
    return {score.step: score for score in evaluations if score.stage == "train"}


@router.get("/{job_id}/artifacts")
async def get_artifacts(
    threads: TheThreads,
    run: TheRun,
    cursor: Annotated[str, Query(max_length=1000)] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> Page[Artifact]:
    """The files in the run folder, by path. The delivered weights are `adapter/` or `model/`."""
    found = await threads.wait_on("storage", partial(list_artifacts, run, cursor, limit + 1))
    return Page(data=found[:limit], next=found[limit - 1].path if found[limit:] else None)


@router.get(
    "/{job_id}/artifacts/{path:path}",
    response_class=Response,
    responses={200: {"content": {BINARY: {}}}},
)
async def download_artifact(threads: TheThreads, run: TheRun, path: str) -> Response:
    if (opened := await threads.wait_on("storage", partial(open_artifact, run, path))) is None:
        raise HTTPException(404, "The job has no such artifact.")
    size, chunks = opened
    headers = {"Content-Length": str(size), **NO_SNIFFING}
    return StreamingResponse(_pulled(chunks, threads), media_type=BINARY, headers=headers)


async def _pulled(chunks: Iterator[bytes], threads: Threads) -> AsyncIterator[bytes]:
    """A thread is held while a chunk is read, and not while a slow client takes it."""
    while chunk := await threads.wait_on("storage", lambda: next(chunks, b"")):
        yield chunk
