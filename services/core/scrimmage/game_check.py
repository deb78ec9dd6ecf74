"""Check a job against the game that it names, before any model loads."""

import httpx

from scrimmage.env_wire import GameCheck, GameInfo, GameQuery
from scrimmage.errors import JobError, Problem, suggest
from scrimmage.spec import BUILT_IN_REWARDS, JobSpec


def check_job(spec: JobSpec, env_url: str) -> GameInfo:
    """Raises `JobError` for a bad job, and `httpx.HTTPError` if the env can't be asked."""
    query = GameQuery(game=spec.game.id, options=spec.game.options)
    response = httpx.post(f"{env_url}/v1/games/check", json=query.model_dump(), timeout=60)
    return accepted_game(spec, GameCheck.model_validate_json(response.raise_for_status().content))


def accepted_game(spec: JobSpec, check: GameCheck) -> GameInfo:
    if check.game is None:
        raise JobError(Problem(f"game.{each.field}", each.message) for each in check.problems)
    check_job_fits_game(spec, check.game)
    return check.game


def check_job_fits_game(spec: JobSpec, game: GameInfo) -> None:
    problems = []
    if game.players != 1:
        message = f"{game.id} is for {game.players} players. Train on a game for one."
        problems.append(Problem("game.id", message))
    rewards = [*BUILT_IN_REWARDS, *game.signals]
    problems += [
        Problem(f"rewards.{name}", f"{game.id} has no such signal. {suggest(name, rewards)}")
        for name in spec.rewards
        if name not in rewards
    ]
    script = spec.warm_start.script
    if spec.warm_start.episodes and not game.scripts:
        message = f"{game.id} has no scripted player to imitate. Set it to 0."
        problems.append(Problem("warm_start.episodes", message))
    elif script is not None and script not in game.scripts:
        message = f"{game.id} has no such scripted player. {suggest(script, game.scripts)}"
        problems.append(Problem("warm_start.script", message))
    if problems:
        raise JobError(problems)


def is_openenv(url: str) -> bool:
    """Whether this is an OpenEnv server and not our env, which lists its games."""
    if url.startswith(("ws://", "wss://")):
        return True
    return httpx.get(f"{url}/v1/games", timeout=60).status_code == httpx.codes.NOT_FOUND


def openenv_game(spec: JobSpec) -> GameInfo:
    """An OpenEnv server plays the game that it was started with. `game.id` only labels it."""
    if spec.game.options:
        raise JobError([Problem("game.options", "An OpenEnv server takes none. Remove them.")])
    game = GameInfo(id=spec.game.id)
    check_job_fits_game(spec, game)
    return game
