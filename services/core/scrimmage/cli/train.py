"""`scrimmage train` and `scrimmage validate`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="A YAML or JSON job file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a field: training.steps=5."),
]
EnvUrl = Annotated[
    str | None, typer.Option(help="A running env, ours or an OpenEnv text server, to play on.")
]


def _field(name: str, meaning: str) -> Any:
    return typer.Option(help=f"{meaning} Sets {name}.", rich_help_panel="Fields of the job")


def train(
    job: Annotated[
        Path | None,
        typer.Argument(metavar="JOB", help="A YAML or JSON job file. Without one, play Wordle."),
    ] = None,
    output_dir: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="The run folder, here or in a bucket (s3://, gs://, az://). By default a new one "
            "in runs/. An unfinished run is resumed.",
        ),
    ] = None,
    overrides: Overrides = None,
    env_url: EnvUrl = None,
    vllm_server_url: Annotated[
        str | None, typer.Option(help="A running sampler to use. LoRA also needs --adapters-dir.")
    ] = None,
    adapters_dir: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The folder or bucket that the sampler reads new weights from."
        ),
    ] = None,
    warm_start_file: Annotated[
        Path | None, typer.Option(help="Chats to imitate before RL, as JSON Lines.")
    ] = None,
    model: Annotated[str | None, _field("model", "A Hugging Face id or a folder.")] = None,
    dataset_size: Annotated[
        int | None, _field("training.dataset_size", "Groups in an epoch.")
    ] = None,
    num_epochs: Annotated[int | None, _field("training.num_epochs", "Epochs to train.")] = None,
    num_generations: Annotated[
        int | None, _field("training.num_generations", "Episodes in a group.")
    ] = None,
    gradient_accumulation_steps: Annotated[
        int | None, _field("training.gradient_accumulation_steps", "Episodes in a step.")
    ] = None,
    learning_rate: Annotated[
        float | None, _field("training.learning_rate", "The peak rate.")
    ] = None,
    vllm_mode: Annotated[str | None, _field("vllm.mode", "colocate or server.")] = None,
    logging_steps: Annotated[
        int | None, _field("reporting.logging_steps", "Steps between reports to trackers.")
    ] = None,
    trackio_space_id: Annotated[
        str | None, _field("reporting.trackio_space_id", "Report to this Hugging Face Space.")
    ] = None,
) -> None:
    """Run a job on this machine, with no service."""
    from scrimmage.cli.display import console, follow, show_result
    from scrimmage.cli.train_flags import job_from_flags
    from scrimmage.errors import JobError, ScrimmageError
    from scrimmage.local.review import review
    from scrimmage.local.train import local_run
    from scrimmage.run_folder import RunFolder
    from scrimmage.spec.findings import Findings
    from scrimmage.storage import locate

    flags: dict[str, object] = {
        "model": model,
        "training.dataset_size": dataset_size,
        "training.num_epochs": num_epochs,
        "training.num_generations": num_generations,
        "training.gradient_accumulation_steps": gradient_accumulation_steps,
        "training.learning_rate": learning_rate,
        "vllm.mode": vllm_mode or ("server" if vllm_server_url else None),
        "reporting.logging_steps": logging_steps,
        "reporting.trackio_space_id": trackio_space_id,
    }
    earlier = RunFolder(locate(output_dir).resolve()) if output_dir else None
    spec = job_from_flags(job, flags, overrides or [], earlier, findings := Findings())
    if findings.problems:
        review(spec, env_url, findings)  # which raises them with the rest
    again = "Run the same command again"
    if output_dir is None:
        output_dir = time.strftime("runs/%Y-%m-%d-%H%M%S")
        again += f" with --output-dir {output_dir}"
        console.print(f"The run folder is {output_dir}. To resume it, pass that as --output-dir.")
    run = RunFolder(locate(output_dir).resolve())
    tell = partial(console.print, markup=False)
    try:
        with local_run(
            spec, run, env_url, vllm_server_url, adapters_dir, warm_start_file, tell
        ) as events:
            finished = follow(events)
    except JobError as error:
        findings.add(error.problems)
        review(spec, env_url, findings)
        raise
    except KeyboardInterrupt:
        console.print(f"Stopped. {again} to resume.")
        raise typer.Exit(130) from None
    if (result := run.read_result()) is None:
        reason = finished.error if finished else "The trainer ended without a result."
        raise ScrimmageError(f"{reason}\nIts log: {run.attempts()[-1].log}")
    show_result(result)
    if spec.kind == "eval":
        return
    name = (run.adapter if spec.training.lora else run.model).name
    console.print(f"The {name} is in {locate(output_dir) / name}", markup=False, soft_wrap=True)


def validate(job: JobFile, overrides: Overrides = None, env_url: EnvUrl = None) -> None:
    """Print a job with its defaults filled in and estimate its memory, or say what is wrong."""
    from pydantic_core import to_json

    from scrimmage.cli.train_flags import job_from_flags
    from scrimmage.errors import ScrimmageError
    from scrimmage.local.memory import describe
    from scrimmage.local.review import review
    from scrimmage.remote.model_shape import ModelShape
    from scrimmage.spec.findings import Findings
    from scrimmage.text import printable

    spec = job_from_flags(job, {}, overrides or [], findings=(findings := Findings()))
    notes = review(spec, env_url, findings)
    typer.echo(to_json(spec.every_field(), indent=2).decode())
    for note in notes:  # after the job, which is long enough to scroll them away
        typer.echo(printable(note), err=True)
    if spec.kind == "eval":
        return
    try:
        memory = "\n".join(describe(spec, ModelShape.of(spec.model)))
    except ScrimmageError as error:  # it may be a model that only the service can reach
        memory = f"Memory wasn't estimated. {error}"
    typer.echo(printable(memory), err=True)
