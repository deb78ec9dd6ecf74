"""`scrimmage train` and `scrimmage validate`."""

from pathlib import Path
from typing import Annotated

import typer

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="A YAML or JSON job file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a field: training.steps=5."),
]
EnvUrl = Annotated[
    str | None, typer.Option(help="A running env, ours or an OpenEnv text server, to play on.")
]


def train(
    job: JobFile,
    output_dir: Annotated[
        Path, typer.Option(help="The run folder. An unfinished run in it is resumed.")
    ],
    overrides: Overrides = None,
    env_url: EnvUrl = None,
    vllm_server_url: Annotated[
        str | None, typer.Option(help="A running sampler to use. Needs --adapters-dir.")
    ] = None,
    adapters_dir: Annotated[
        Path | None, typer.Option(help="The folder that the sampler reads adapters from.")
    ] = None,
) -> None:
    """Run a job on this machine, with no Redis."""
    from scrimmage.cli.display import console, follow, show_result
    from scrimmage.errors import ScrimmageError
    from scrimmage.local_run import local_run
    from scrimmage.run_folder import RunFolder
    from scrimmage.spec import JobSpec

    spec = JobSpec.from_file(job, overrides)
    run = RunFolder(output_dir.resolve())
    try:
        with local_run(spec, run, env_url, vllm_server_url, adapters_dir) as events:
            finished = follow(events)
    except KeyboardInterrupt:
        console.print("Stopped. Run the same command again to resume.")
        raise typer.Exit(130) from None
    if (result := run.read_result()) is None:
        reason = finished.error if finished else "The trainer ended without a result."
        raise ScrimmageError(f"{reason}\nIts log: {run.attempts()[-1].log}")
    show_result(result)
    console.print(f"The adapter is in {output_dir / 'adapter'}", markup=False, soft_wrap=True)


def validate(job: JobFile, overrides: Overrides = None, env_url: EnvUrl = None) -> None:
    """Print a job with its defaults filled in, or say what is wrong with it."""
    from importlib.util import find_spec

    from scrimmage.local_run import checked_env
    from scrimmage.spec import JobSpec

    spec = JobSpec.from_file(job, overrides)
    if env_url or find_spec("textarena"):
        with checked_env(spec, env_url):
            pass
    else:
        typer.echo("The game wasn't checked: that needs the 'env' extra, or --env-url.", err=True)
    typer.echo(spec.model_dump_json(indent=2))
