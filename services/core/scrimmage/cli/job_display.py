"""A service's jobs in the terminal."""

import time
from datetime import timedelta

from rich import box
from rich.table import Column, Table
from rich.text import Text

from scrimmage.cli.display import console, follow, show_result
from scrimmage.client import FOLLOW_PATIENCE, Client
from scrimmage.remote.http import retrying
from scrimmage.runs.comparison.entries import delivered_evaluation
from scrimmage.schema.api import Job
from scrimmage.text import printable

COLOURS = {"running": "cyan", "succeeded": "green", "failed": "red", "paused": "yellow"}


def show_jobs(jobs: list[Job]) -> None:
    if not jobs:
        console.print("No jobs. Send one with: scrimmage submit JOB")
        return
    shared = len({job.owner for job in jobs}) > 1
    labelled = any(job.spec.labels for job in jobs)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Id", min_width=len(jobs[0].id), no_wrap=True)
    about = ("Name", *["Owner"] * shared, *["Labels"] * labelled, "Game")
    for heading in (*about, "Status", "Step", "Eval\nwins"):
        table.add_column(heading, overflow="fold")
    for job in jobs:
        words = (job.spec.name or "-", *[job.owner] * shared, *[_labels(job)] * labelled)
        # A list invites choosing, which the test split mustn't do.
        evaluation = job.result and delivered_evaluation(job.result)
        wins = f"{evaluation.win_rate:.0%}" if evaluation else ""
        game = _text(job.spec.game.label)
        table.add_row(job.id, *map(_text, words), game, _status(job), _steps(job), wins)
    console.print(table)


def show_job(job: Job) -> None:
    rows = {
        "Job": _text(f"{job.id} {job.spec.name or ''}"),
        "Labels": _text(_labels(job)),
        "Status": _status(job),
        "Reason": _text(job.error or job.status_reason or ""),
        "Warnings": _text("\n".join(warning.message for warning in job.warnings)),
        "Model": _text(job.spec.model),
        "Game": _text(job.spec.game.label),
        "Step": Text(_steps(job) if job.spec.kind == "train" else ""),
        "Attempt": Text(str(job.attempt or "")),
        "Ran for": Text(str(timedelta(seconds=round(job.ran_seconds))) if job.ran_seconds else ""),
        "Owner": _text(job.owner),
        "Submitted": Text(f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S %Z}"),
    }
    grid = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows.items():
        if value:
            grid.add_row(label, value)
    console.print(grid)
    if job.result:
        show_result(job.result)


def follow_job(client: Client, job: Job) -> None:
    """Say what the job waits for, show its progress, and then how it ended."""
    said = None
    while job.status in ("queued", "starting", "paused") and not job.step:
        if (line := _waiting_line(job)) != said:
            console.print(_text(said := line), soft_wrap=True)
        time.sleep(1)
        job = retrying(FOLLOW_PATIENCE)(client.show, job.id)
    follow(client.follow(job.id))
    job = client.wait(job.id)
    if job.result:
        show_result(job.result)
        if job.spec.kind == "train":
            weights = "adapter" if job.spec.training.lora else "model"
            console.print(f"Get the {weights} with: scrimmage download {job.id}", soft_wrap=True)
    else:
        console.print(_text(f"{job.id}: {job.status}. {job.error or ''}"), soft_wrap=True)


def _waiting_line(job: Job) -> str:
    # The countdown to a retry would make a new line every second.
    reason = (job.status_reason or "").partition(" Retrying in")[0]
    return f"{_status(job).plain.capitalize()}. {reason}".strip()


def _status(job: Job) -> Text:
    place = f", place {job.queue_position}" if job.queue_position else ""
    pending = f", about to {job.pending}" if job.pending else ""
    waiting = ", waits for weights" if job.status == "queued" and job.waits_for else ""
    status = "damaged" if job.damaged else job.status
    return Text(f"{status}{place}{waiting}{pending}", COLOURS.get(job.status, ""))


def _steps(job: Job) -> str:
    return "eval" if job.spec.kind == "eval" else f"{job.step}/{job.spec.training.steps}"


def _labels(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.spec.labels.items())


def _text(untrusted: str) -> Text:
    return Text(printable(untrusted))
