"""What a person plays with `scrimmage play`: a game's id, a game's file, or a job file's game."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrimmage.datasets.hub import with_hub_files
from scrimmage.datasets.index import RowIndex
from scrimmage.datasets.rows import Row
from scrimmage.errors import ScrimmageError, suggest
from scrimmage.local.envs import OwnEnv, game_by_id_or_path, scratch_own_env
from scrimmage.local.inputs import copied_inputs
from scrimmage.run_folder import RunFolder
from scrimmage.schema.env import Split
from scrimmage.spec import JobSpec, WeightedGame
from scrimmage.spec.inputs import file_fields

JOB_SUFFIXES = (".yaml", ".yml", ".json")


def find_game(text: str, name: str | None, options: dict[str, Any]) -> WeightedGame | JobSpec:
    """`name` chooses among several. A job comes back whole if its dataset is what is meant."""
    if text.lower().endswith(JOB_SUFFIXES):
        spec = JobSpec.from_file(text)
        games = spec.game.by_name
        if (name := name or next(iter(games))) not in games:
            raise ScrimmageError(f"The job has no game '{name}'. {suggest(name, games)}")
        if spec.is_dataset(name) and options:
            raise ScrimmageError("A dataset takes no options. Leave out --set.")
        if spec.is_dataset(name):
            return with_hub_files(spec)
        return games[name].model_copy(update={"options": games[name].options | options})
    game = game_by_id_or_path(text)
    if "file" not in game and name:
        raise ScrimmageError("--game chooses among the games of a job file or a game's file.")
    if "file" in game and RunFolder(game["file"]).job_file.is_file():
        raise ScrimmageError(f"That is a run. To watch its model: scrimmage play --job {text}")
    fields = {**game, "options": options} | ({"id": name} if name else {})
    return next(iter(JobSpec.parse({"game": fields}).game.by_name.values()))


@contextmanager
def serving(game: WeightedGame) -> Iterator[OwnEnv]:
    """An env for a game's file. It has no URL for a game that has none."""
    spec = JobSpec.parse({"game": game.model_dump(exclude={"weight", "players"})})
    with copied_inputs(spec) as inputs, scratch_own_env(spec, inputs) as env:
        yield env


def dataset_row(spec: JobSpec, split: Split, seed: int) -> Row:
    named = file_fields(spec).items()
    files = {field: Path(file.value) for field, file in named if file.kind == "data"}
    with (
        TemporaryDirectory(prefix="scrimmage-") as folder,
        closing(RowIndex(spec, files, Path(folder) / "rows.sqlite")) as index,
    ):
        return index.pick(split, seed)
