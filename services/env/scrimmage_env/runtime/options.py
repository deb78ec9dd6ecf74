"""Check a game's options, in words that a user can act on."""

from collections.abc import Sequence

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from scrimmage.errors import plain_message, suggest
from scrimmage.schema.env import OptionProblem
from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import Game, GameOptions


class BadOptions(EpisodeError):
    def __init__(self, problems: list[OptionProblem]) -> None:
        super().__init__("bad_options", " ".join(f"{p.field}: {p.message}" for p in problems))
        self.problems = problems


def parse_options(game: type[Game], options_json: bytes) -> GameOptions:
    game.check_installed()
    options_json, problems = _seated(game, options_json)
    try:
        options = game.Options.model_validate_json(options_json)
    except ValidationError as error:
        for problem in error.errors():
            path = [str(part) for part in problem["loc"][:1]]
            if problem["type"] == "extra_forbidden":
                message = f"No such option. {suggest(path[0], game.Options.model_fields)}"
            else:
                message = plain_message(problem).rstrip(".") + "."
            problems.append(OptionProblem(field=".".join(["options", *path]), message=message))
    if problems:
        raise BadOptions(problems)
    return options


def _seated(game: type[Game], options_json: bytes) -> tuple[bytes, list[OptionProblem]]:
    """A game for a fixed number has no option `players`, but may be told that number."""
    given = from_json(options_json)
    its_own = "players" in game.Options.model_fields and not game.player_counts
    if its_own or "players" not in given:
        return options_json, []
    counts = sorted(game.player_counts or [game.players])
    if type(given["players"]) is not int or given["players"] not in counts:
        message = f"This game is for {in_words(counts)} player{'s' * (counts != [1])}."
        del given["players"]  # so that the other options are checked too
        return to_json(given), [OptionProblem(field="options.players", message=message)]
    if not game.player_counts:
        del given["players"]
    return to_json(given), []


def in_words(counts: Sequence[int]) -> str:
    *fewer, most = counts = sorted(counts)
    if len(counts) > 2 and counts == list(range(counts[0], most + 1)):
        return f"{counts[0]} to {most}"
    return f"{', '.join(map(str, fewer))} or {most}" if fewer else str(most)
