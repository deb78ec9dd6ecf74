"""Commands that talk to a service, at SCRIMMAGE_URL with the key in SCRIMMAGE_API_KEY."""

import json
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scrimmage.cli.train import JobFile, Overrides

if TYPE_CHECKING:
    from scrimmage.client import Client
    from scrimmage.schema.api import Job

JobId = Annotated[str, typer.Argument(metavar="JOB_ID", help="An id from `scrimmage jobs`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Stay until the job has ended.")]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="A job's label. Repeat it for more."),
]


def submit(
    job: JobFile,
    overrides: Overrides = None,
    label: Labels = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,C", help="Send a job for each value. Repeat it for every combination."
        ),
    ] = None,
    warm_start_file: Annotated[
        Path | None, typer.Option(help="Chats to imitate before RL. Sets warm_start.file.")
    ] = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Send a job to the service, with the files that it names."""
    from scrimmage.spec.file import locate, read_job_file
    from scrimmage.spec.labels import parse_selector

    fields, client = read_job_file(job, overrides or []), _client()
    if label and isinstance(labels := fields.setdefault("labels", {}), dict):
        labels.update(parse_selector(label))
    if warm_start_file:
        section, key = locate(fields, "warm_start.file")
        section[key] = str(warm_start_file.absolute())
    if sweep:
        from scrimmage.cli.sweep import submit_sweep

        submit_sweep(client, fields, sweep, job.parent, follow=follow, as_json=as_json)
        return
    submitted = client.submit(client.uploader(job.parent)(fields))
    if not as_json:
        typer.echo(f"Submitted {submitted.id}.")
    warn_of([submitted])
    if follow:
        _follow(client, submitted, as_json)
    elif as_json:
        _print_json(submitted)
    else:
        typer.echo(f"Watch it with: scrimmage show {submitted.id} --follow")


def warn_of(submitted: "list[Job]") -> None:
    from scrimmage.text import printable

    for message in dict.fromkeys(warning.message for job in submitted for warning in job.warnings):
        typer.secho(f"Warning: {printable(message)}", fg="yellow", err=True)


def jobs(
    status: Annotated[str | None, typer.Option(help="Only jobs with this status.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's, for an admin key.")] = None,
    label: Labels = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="At most this many.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first. With --label, only those that have it."""
    from scrimmage.cli.job_display import show_jobs
    from scrimmage.spec.labels import parse_selector

    wanted: Any = status and status.lower()  # the service checks it
    labels = parse_selector(label or [])
    found = list(islice(_client().jobs(status=wanted, owner=owner, labels=labels), limit + 1))
    if as_json:
        typer.echo(json.dumps([job.model_dump(mode="json") for job in found[:limit]], indent=2))
    elif labels and not found:
        typer.echo("No job matches. `scrimmage jobs` shows the labels in use.")
    else:
        show_jobs(found[:limit])
    if found[limit:]:
        typer.echo("There are older jobs. Raise --limit to see them.", err=True)


def show(job_id: JobId, follow: Follow = False, as_json: AsJson = False) -> None:
    """Show a job's status and, once it has one, its result."""
    from scrimmage.cli.job_display import show_job

    client = _client()
    job = client.show(job_id)
    if follow:
        _follow(client, job, as_json)
    elif as_json:
        _print_json(job)
    else:
        show_job(job)


def logs(
    job_id: JobId,
    attempt: Annotated[
        int | None, typer.Option(min=1, help="Which attempt, if not the newest.")
    ] = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Print the log of a job's trainer."""
    from scrimmage.text import printable

    client = _client()
    if follow:
        pieces = client.follow_logs(job_id, attempt=attempt)
    else:
        pieces = iter([client.logs(job_id, attempt=attempt)])
    for text in pieces:
        typer.echo(json.dumps({"text": text}) + "\n" if as_json else printable(text), nl=False)


def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """End a job for good."""
    client = _client()
    _report(client, client.cancel(job_id), as_json)


def pause(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job at a checkpoint, which frees its GPU."""
    client = _client()
    _report(client, client.pause(job_id), as_json)


def resume(job_id: JobId, as_json: AsJson = False) -> None:
    """Put a paused job back in the queue."""
    client = _client()
    _report(client, client.resume(job_id), as_json)


def checkpoints(job_id: JobId, as_json: AsJson = False) -> None:
    """List the weights that a job has, each of which can be named as JOB@STEP."""
    from scrimmage.cli.checkpoint_table import show_checkpoints

    found = _client().checkpoints(job_id)
    if as_json:
        typer.echo(
            json.dumps([checkpoint.model_dump(mode="json") for checkpoint in found], indent=2)
        )
    else:
        show_checkpoints(job_id, found)


def download(
    job_id: Annotated[
        str, typer.Argument(metavar="JOB_ID", help="A job's id, alone or with @STEP or @last.")
    ],
    output_dir: Annotated[
        Path | None,
        typer.Option("--output-dir", "-o", help="Where to save it. Defaults to JOB_ID."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Save logs, events, transcripts and checkpoints too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save a job's result and its adapter, or its model if every weight was trained."""
    folder = output_dir or Path(job_id)
    files = _client().download(job_id, folder, everything=everything)
    weights = next((name for name in ("adapter", "model") if (folder / name).is_dir()), None)
    if as_json:
        typer.echo(json.dumps({"folder": str(folder), "files": list(map(str, files))}, indent=2))
    elif weights:
        typer.echo(f"Saved {len(files)} files. The {weights} is in {folder / weights}.")
    else:
        typer.echo(f"Saved {len(files)} files in {folder}.")


def delete(job_id: JobId, as_json: AsJson = False) -> None:
    """Remove a job that has ended, with its adapter and all its files."""
    _client().delete(job_id)
    typer.echo(json.dumps({"id": job_id, "deleted": True}) if as_json else f"Deleted {job_id}.")


def whoami(as_json: AsJson = False) -> None:
    """Say whose key is in use."""
    from scrimmage.text import printable

    identity = _client().whoami()
    if as_json:
        typer.echo(identity.model_dump_json(indent=2))
    elif identity.has_key:
        typer.echo(printable(identity.name) + ", with an admin key" * identity.admin)
    else:
        typer.echo("This service has no keys, so everyone is its admin.")


def _client() -> "Client":
    from scrimmage.client import Client

    return Client()


def _print_json(job: "Job") -> None:
    typer.echo(json.dumps(job.model_dump(mode="json"), indent=2))


def _follow(client: "Client", job: "Job", as_json: bool) -> None:
    """Exits with status 1 unless the job succeeds."""
    from scrimmage.cli.job_display import follow_job

    try:
        if not as_json:
            follow_job(client, job)
        job = client.wait(job.id)
    except KeyboardInterrupt:
        typer.echo(f"\nThe job goes on. To end it: scrimmage cancel {job.id}", err=True)
        raise typer.Exit(130) from None
    if as_json:
        _print_json(job)
    if job.status != "succeeded":
        raise typer.Exit(1)


def _report(client: "Client", job: "Job", as_json: bool, patience: float = 90) -> None:
    """Wait for a request to take effect, which for a running job means a checkpoint."""
    if job.pending and not as_json:
        typer.echo("Waiting for the trainer to stop.")
    deadline = time.monotonic() + patience
    while job.pending and time.monotonic() < deadline:
        time.sleep(0.5)
        job = client.show(job.id)
    if as_json:
        _print_json(job)
    elif job.pending:
        typer.echo(
            f"{job.id} is still {job.status}. The service will {job.pending} it when it can."
        )
    else:
        typer.echo(f"{job.id}: {job.status}.")


COMMANDS = [submit, jobs, show, logs, cancel, pause, resume, checkpoints, download, delete, whoami]
