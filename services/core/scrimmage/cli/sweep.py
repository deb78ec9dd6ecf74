"""`scrimmage submit --sweep`: check every job, then send them."""

import hashlib
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from pydantic_core import to_jsonable_python

from scrimmage.cli.comparison_table import show_comparison
from scrimmage.cli.remote import warn_of
from scrimmage.client import Client, Unavailable
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.schema.api import Job
from scrimmage.schema.comparison import MAX_JOBS
from scrimmage.spec import JobSpec
from scrimmage.spec.sweep import LABEL, Sweep, SweptJob, expand
from scrimmage.text import printable


def submit_sweep(
    client: Client,
    fields: dict[str, Any],
    options: list[str],
    folder: Path,
    *,
    follow: bool,
    as_json: bool,
) -> None:
    sweep = expand(fields, options, MAX_JOBS)
    _check_all(sweep, _local_check())
    with_uploads = client.uploader(folder)
    _check_all(sweep, lambda job: client.check(with_uploads(job.fields)))
    earlier = {job.id for job in client.jobs(labels={LABEL: sweep.name})}
    sent: list[Job] = []
    try:
        for swept in sweep.jobs:
            sent.append(job := _send(client, with_uploads(swept.fields), earlier))
            verb = "Already submitted" if job.id in earlier else "Submitted"
            typer.echo(printable(f"{verb} {job.id}: {swept.choice}"), err=as_json)
    except ScrimmageError as error:
        unsure = isinstance(error, Unavailable)
        raise ScrimmageError(f"{error}\n{_how_far(sweep, len(sent), unsure)}") from None
    except KeyboardInterrupt:
        typer.echo(printable(f"\n{_how_far(sweep, len(sent), unsure=True)}"), err=True)
        raise typer.Exit(130) from None
    finally:
        warn_of(sent)
        if as_json and not (follow and len(sent) == len(sweep.jobs)):
            typer.echo(json.dumps([job.model_dump(mode="json") for job in sent], indent=2))
    typer.echo(f"Read the sweep with: scrimmage compare {_label_flag(sweep)}", err=as_json)
    if follow:
        _follow(client, sweep, sent, as_json)


def _local_check() -> Callable[[SweptJob], None]:
    seen: list[tuple[object, SweptJob]] = []

    def check(job: SweptJob) -> None:
        meaning: object = job.fields | {"name": None}
        # A job that goes on from another is whole only on the service.
        if not job.fields.get("resume_from"):
            meaning = JobSpec.parse(job.fields).every_field() | {"name": None}
        if twin := next((other for its, other in seen if its == meaning), None):
            raise JobError([Problem("", f"It is the same job as {twin.choice}. Remove a value.")])
        seen.append((meaning, job))

    return check


def _check_all(sweep: Sweep, check: Callable[[SweptJob], None]) -> None:
    """A problem that many jobs share is told once."""
    found: dict[Problem, list[str]] = {}
    for job in sweep.jobs:
        try:
            check(job)
        except JobError as error:
            for problem in error.problems:
                found.setdefault(problem, []).append(job.choice)
    if found:
        lines = [
            f"With {first}{f' and {len(more)} more' * bool(more)}: {problem}"
            for problem, (first, *more) in found.items()
        ]
        raise ScrimmageError("\n".join(["No job was submitted.", *lines]))


def _send(client: Client, fields: dict[str, Any], earlier: set[str]) -> Job:
    """Under the same label, a job that was sent before is sent again only if it came to nothing."""
    text = json.dumps(to_jsonable_python(fields), sort_keys=True)
    key = hashlib.sha256(text.encode()).hexdigest()
    job = client.submit(fields, idempotency_key=key)
    while job.id in earlier and job.status in ("failed", "cancelled"):
        job = client.submit(fields, idempotency_key=f"{key}-{job.id}")
    return job


def _how_far(sweep: Sweep, sent: int, unsure: bool) -> str:
    lines = [
        f"{sent} of {len(sweep.jobs)} jobs were submitted, and they go on.",
        *(
            f"{'Perhaps not' if unsure and not place else 'Not'} submitted: {job.choice}"
            for place, job in enumerate(sweep.jobs[sent:])
        ),
        f"To send the rest, repeat the command with {_label_flag(sweep)}. No job is sent twice.",
    ]
    return "\n".join(lines)


def _label_flag(sweep: Sweep) -> str:
    return f"--label {shlex.quote(f'{LABEL}={sweep.name}')}"


def _follow(client: Client, sweep: Sweep, jobs: list[Job], as_json: bool) -> None:
    """Exits with status 1 unless every job succeeds."""
    statuses = set()
    try:
        for swept, job in zip(sweep.jobs, jobs, strict=True):
            statuses.add(status := client.wait(job.id).status)
            typer.echo(printable(f"{job.id} {status}: {swept.choice}"), err=as_json)
    except KeyboardInterrupt:
        typer.echo(f"\nThe jobs go on. To list them: scrimmage jobs {_label_flag(sweep)}", err=True)
        raise typer.Exit(130) from None
    show_comparison(client.compare(labels={LABEL: sweep.name}), as_json)
    if statuses != {"succeeded"}:
        raise typer.Exit(1)
