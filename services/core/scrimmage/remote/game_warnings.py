"""What a user should know of a job and its games, though the job may run."""

from collections.abc import Iterator, Mapping

from scrimmage.schema.env import GameInfo
from scrimmage.schema.events import Warned
from scrimmage.spec import JobSpec


def game_warnings(spec: JobSpec, games: Mapping[str, GameInfo]) -> list[Warned]:
    """A game that a mixture repeats is warned of once."""
    by_id = {game.id: game for game in games.values()}
    of_games = [warning for game in by_id.values() for warning in _warnings(spec, game)]
    return [*of_games, *_schedule_warnings(spec)]


def uniform_puzzles(game: str) -> Warned:
    message = (
        f"training.puzzle_sampling has no effect on {game}. It needs a game for one player that "
        "isn't stateful, and says at its opening which puzzle a seed is."
    )
    return Warned(code="uniform_puzzles", message=message)


def _schedule_warnings(spec: JobSpec) -> Iterator[Warned]:
    steps, opponent = spec.training.steps, spec.opponent
    staged = sum(stage.until.steps or 0 for stage in spec.curriculum)
    if staged >= steps > 0 and not spec.resume_from:  # whose source may be past those stages
        message = (
            f"The stages' until.steps add up to {staged}, and training.steps is {steps} in all. "
            "Unless a stage ends sooner, the job never trains on the game that it is tested on. "
            "Raise training.steps, or shorten the stages."
        )
        yield Warned(code="long_curriculum", message=message)
    if opponent.draw == "hardness" and len(opponent.pool_at(steps - 1)) == 1:
        message = (
            "opponent.draw has no effect, as the pool never has a second member. That needs a "
            f"pool_size above 1, and a pool_every below training.steps, which is {steps}."
        )
        yield Warned(code="small_pool", message=message)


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
    if spec.training.puzzle_sampling == "adaptive" and not game.is_puzzle:
        yield uniform_puzzles(game.id)
