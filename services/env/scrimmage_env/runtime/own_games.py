"""The games of a job's own env. `folder` is the job's code, as `own/unpack.py` lays it out."""

import inspect
import re
from importlib.metadata import distributions
from pathlib import Path

from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import Game, seating_problem
from scrimmage_env.runtime.own_code import (
    add_to_path,
    confine,
    import_code,
    place_of,
    read_manifest,
)

ENTRY_POINT_GROUP = "scrimmage.games"


def own_ids(folder: Path) -> list[str]:
    """Finding them runs none of the code."""
    return list(read_manifest(folder).games)


def load_own(folder: Path, game_id: str) -> type[Game]:
    """Runs the user's code, so only a worker may call it."""
    confine()
    code = read_manifest(folder).games[game_id]
    place = place_of(folder, code)
    games = _entry_points(place) or _classes(place)
    if not games:
        raise _unavailable(f"{place.name} holds no game. Define a subclass of scrimmage_env.Game.")
    named = [name for name in games if _folded(name) == _folded(code.id) or len(games) == 1]
    if not named:
        raise _unavailable(
            f"{place.name} holds several games, and none is called '{code.id}'. "
            f"Set the game's `id` to one of: {', '.join(games)}."
        )
    game = games[named[0]]
    if not (isinstance(game, type) and issubclass(game, Game)):
        raise _unavailable(f"{named[0]} must be a subclass of scrimmage_env.Game.")
    if inspect.isabstract(game):
        raise _unavailable(
            f"{named[0]} must define {' and '.join(sorted(game.__abstractmethods__))}."
        )
    if problem := seating_problem(game):
        raise _unavailable(f"{named[0]} {problem}")
    return game


def _entry_points(place: Path) -> dict[str, object]:
    """A wheel's own list of its games."""
    if place.is_file():
        return {}
    add_to_path(place)
    return {
        entry.name: entry.load()
        for wheel in distributions(path=[str(place)])
        for entry in wheel.entry_points.select(group=ENTRY_POINT_GROUP)
    }


def _classes(place: Path) -> dict[str, object]:
    found = [
        value
        for module in import_code(place, b"scrimmage_env")
        for _, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, Game) and value.__module__ == module.__name__
    ]
    complete = [game for game in found if not inspect.isabstract(game)]
    return {game.__name__: game for game in complete or found}


def _folded(name: str) -> str:
    """So that `sort-letters` and `sort_letters` both name the class `SortLetters`."""
    return re.sub(r"[-_ ]", "", name).casefold()


def _unavailable(message: str) -> EpisodeError:
    return EpisodeError("game_unavailable", message)
