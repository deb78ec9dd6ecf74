"""What a user should know of a job's games, though the job may run."""

from collections.abc import Iterator, Mapping

from scrimmage.schema.env import GameInfo
from scrimmage.schema.events import Warned
from scrimmage.spec import JobSpec


def game_warnings(spec: JobSpec, games: Mapping[str, GameInfo]) -> list[Warned]:
    """A game that a mixture repeats is warned of once."""
    by_id = {game.id: game for game in games.values()}
    return [warning for game in by_id.values() for warning in _warnings(spec, game)]


def _warnings(spec: JobSpec, game: GameInfo) -> Iterator[Warned]:
    if game.unsound:
        message = f"The rewards of {game.id} can't be trusted. {game.unsound}"
        yield Warned(code="unsound_game", message=message)
    elif game.checked == "unchecked":
        message = (
            f"{game.id} is unchecked: we haven't played it to its end with legal moves, so its "
            "rules and rewards may be wrong. Read some of its episodes before you trust a score."
        )
        yield Warned(code="unchecked_game", message=message)
    if (game.longest or 0) > (limit := spec.sampling.max_turns):
        message = (
            f"In random play of {game.id} a player took up to {game.longest} turns, and one that "
            f"needs more than {limit} here forfeits. To let such games end by their own rules, "
            f"set sampling.max_turns to {game.longest} or more."
        )
        yield Warned(code="long_game", message=message)
