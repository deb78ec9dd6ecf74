"""`scrimmage export` and `scrimmage episodes`."""

import json
from enum import StrEnum
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scrimmage.cli.remote import AsJson
from scrimmage.errors import ScrimmageError
from scrimmage.text import printable

if TYPE_CHECKING:
    from scrimmage.runs.transcripts import EpisodeFilter

Run = Annotated[str, typer.Argument(help="A run folder, here or in a bucket, or a job's id.")]
BaseModelOption = Annotated[
    str | None, typer.Option(help="Where the job's base model is, if not where the job says.")
]
# Float32 rounding stays well below this, and 16-bit rounding of a merged adapter seldom does.
NOTABLE_GAP = 1e-3
MOST_RANGES = 8


class Dtype(StrEnum):
    float32 = "float32"
    bfloat16 = "bfloat16"
    float16 = "float16"


def export(
    run: Annotated[
        str, typer.Argument(help="A run folder or a job's id, alone or with @STEP or @last.")
    ],
    output_dir: Annotated[Path, typer.Option("--output-dir", "-o", help="A new folder.")],
    dtype: Annotated[
        Dtype,
        typer.Option(
            case_sensitive=False, help="16 bits halve the size, and round what was learned."
        ),
    ] = Dtype.float32,
    base_model: BaseModelOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a trained model as one folder that transformers and vLLM load."""
    from scrimmage.local.export.atomic import refuse_existing
    from scrimmage.local.export.model import export_model
    from scrimmage.local.find_run import local_weights

    refuse_existing(output_dir)  # before a download that may be long
    with local_weights(run) as weights:
        typer.echo("Loading the model and writing it out...", err=True)
        report = export_model(weights.run, output_dir, dtype.value, base_model)
    if as_json:
        typer.echo(json.dumps({"folder": str(output_dir), **report.model_dump()}, indent=2))
        return
    typer.echo(f"Wrote the model and its card to {printable(str(output_dir))}, in {report.dtype}.")
    typer.echo(
        f"On {report.tokens} tokens, its log-probabilities are at most {report.largest_gap:.1e} "
        "from the run's."
    )
    if report.largest_gap > NOTABLE_GAP and dtype != Dtype.float32:
        typer.echo("That is rounding. --dtype float32 avoids it.")


def episodes(
    run: Run,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new JSON Lines file.")],
    split: Annotated[
        str,
        typer.Option(help="train, eval, test or all. Training on any but train spoils the tests."),
    ] = "train",
    stage: Annotated[
        str | None, typer.Option(help="rollout, or an evaluation: base, warm_start, train, final.")
    ] = None,
    outcome: Annotated[
        str | None,
        typer.Option(help="win, loss, draw, forfeit, or opponent_forfeit, which is no win."),
    ] = None,
    stop_reason: Annotated[
        str | None, typer.Option(help="Why it ended, such as game_over or turn_limit.")
    ] = None,
    step: Annotated[int | None, typer.Option(min=0, help="Only this step's episodes.")] = None,
    seed: Annotated[int | None, typer.Option(help="Only this seed's episodes.")] = None,
    game: Annotated[str | None, typer.Option(help="Only this game of a mixture.")] = None,
    min_reward: Annotated[float | None, typer.Option(help="Only this reward or more.")] = None,
    valid_only: Annotated[
        bool, typer.Option("--valid-only", help="Leave out episodes with an invalid move.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Only the latest this many episodes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save a run's episodes as chats, for `datasets` or for a warm start."""
    from scrimmage.local.export.episodes import write_chats
    from scrimmage.local.find_run import episodes_of

    split = split.lower()
    wanted = _episode_filter(
        split=None if split == "all" else split,
        stage=stage and stage.lower(),
        outcome=outcome and outcome.lower(),
        stop_reason=stop_reason and stop_reason.lower(),
        step=step,
        seed=seed,
        game=game,
    )
    chosen = (
        episode
        for episode in episodes_of(run, wanted)
        if episode.turns
        and (min_reward is None or episode.reward >= min_reward)
        and not (valid_only and any(turn.invalid for turn in episode.turns))
    )
    first = list(islice(chosen, 1))
    if seed is not None and not first:
        _require_kept_seed(run, wanted)
    count = write_chats(islice(chain(first, chosen), limit), output)
    if as_json:
        typer.echo(json.dumps({"file": str(output), "episodes": count}, indent=2))
    else:
        typer.echo(f"Wrote {count} episode{'s' * (count > 1)} to {printable(str(output))}.")
    if split != "train":
        typer.echo("A model that trains on eval or test games can't be scored on them.", err=True)


def _require_kept_seed(run: str, wanted: "EpisodeFilter") -> None:
    from scrimmage.local.find_run import episodes_of

    anyhow = wanted.model_copy(update=dict.fromkeys(("seed", "outcome", "stop_reason")))
    kept = sorted({episode.seed for episode in episodes_of(run, anyhow)})
    if not kept or wanted.seed in kept:
        return
    ranges = []
    for _, neighbours in groupby(enumerate(kept), lambda pair: pair[1] - pair[0]):
        first, *rest = (seed for _, seed in neighbours)
        ranges.append(f"{first} to {rest[-1]}" if rest else str(first))
    listed = ", ".join(ranges[:MOST_RANGES]) + " and more" * (len(ranges) > MOST_RANGES)
    where = f"the {wanted.split} split" if wanted.split else "this run"
    raise ScrimmageError(f"Seed {wanted.seed} wasn't kept. The kept seeds of {where} are {listed}.")


def _episode_filter(**given: Any) -> "EpisodeFilter":
    from pydantic import ValidationError

    from scrimmage.runs.transcripts import EpisodeFilter, split_of

    try:
        wanted = EpisodeFilter(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise ScrimmageError(f"--{option}: {problem['msg']}.") from None
    if wanted.stage and wanted.split not in (None, split := split_of(wanted.stage)):
        raise ScrimmageError(
            f"The stage {wanted.stage} plays on the {split} split. Add --split {split} to get it."
        )
    return wanted


COMMANDS = [export, episodes]
