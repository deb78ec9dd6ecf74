"""`scrimmage eval`."""

from pathlib import Path
from typing import Annotated

import typer

from scrimmage.cli.train import EnvUrl, Overrides

PLAYER = (
    "A run folder or job id, with or without @STEP, an adapter's folder, a model's id or folder, "
    "base, a script's name, or an OpenAI-compatible URL#MODEL."
)
OTHERS = "More players. In a game for two, three or more play a round robin, and are rated."


def eval(
    player: Annotated[str, typer.Argument(help=PLAYER)],
    others: Annotated[list[str] | None, typer.Argument(help=OTHERS)] = None,
    game: Annotated[
        str | None, typer.Option(help="A game's id or its file. Defaults to the job's.")
    ] = None,
    job: Annotated[
        Path | None,
        typer.Option(help="A job file to take the settings from. Defaults to the run's own job."),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="Test games for each player, or for each pair.")
    ] = None,
    round_robin: Annotated[
        bool, typer.Option("--round-robin", help="Have two players meet, as three or more do.")
    ] = False,
    overrides: Overrides = None,
    env_url: EnvUrl = None,
    vllm_server_url: Annotated[
        str | None, typer.Option(help="A running sampler to use. Needs --adapters-dir.")
    ] = None,
    adapters_dir: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The folder or bucket that the sampler reads adapters from."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score players on the same seeds, or rank them in a tournament."""
    from scrimmage.cli.display import console, follow, follow_quietly, show_revisions
    from scrimmage.cli.leaderboard import leaderboard
    from scrimmage.cli.score_table import score_tables
    from scrimmage.local.evaluate import Services, compare
    from scrimmage.spec import JobSpec

    found = compare(
        [player, *(others or [])],
        JobSpec.from_file(job) if job else None,
        game,
        [*(overrides or []), *([] if episodes is None else [f"evaluation.episodes={episodes}"])],
        Services(env_url, vllm_server_url, adapters_dir),
        follow_quietly if as_json else follow,
        round_robin,
    )
    if as_json:
        typer.echo(found.model_dump_json(indent=2))
        return
    if found.pairings or len(found.scores) > 2:
        console.print(leaderboard(found.game, found.players, found.pairings))
    else:
        scores = [(score.player, score.evaluation) for score in found.scores]
        gains = [("Difference", found.gain)] if found.gain else []
        console.print(score_tables(found.game, scores, gains))
    show_revisions(found.revisions)


COMMANDS = [eval]
