"""Check a job against the games that it names, before any model loads."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from urllib.parse import quote

import httpx

from scrimmage.datasets.game import dataset_game
from scrimmage.errors import JobError, Problem, suggest
from scrimmage.remote.openenv import check_server
from scrimmage.remote.player_check import player_problems
from scrimmage.schema.env import CALLER_HEADER, GameCheck, GameInfo, GameQuery, OptionProblem
from scrimmage.schema.openenv import OpenEnvServer
from scrimmage.spec import BUILT_IN_REWARDS, JobSpec, Opponent, WeightedGame
from scrimmage.spec.games import BASE, MODEL_OPPONENTS, PLAYERS, POOL, task_schedule

CHECK_SECONDS = 60.0

Games = Mapping[str, GameInfo]
"""By the names that reports use."""


def check_job(
    spec: JobSpec,
    env_url: str | None,
    owner: str = "",
    seconds: float = CHECK_SECONDS,
    servers: Sequence[OpenEnvServer] = (),
    own_env_url: str | None = None,
) -> Games:
    """Raises `JobError` for a bad job, and `httpx.HTTPError` if an env doesn't answer in time.

    Naming the `owner` keeps this check from waiting behind those of other owners. Without an
    `own_env_url` the job's own games are left out, and its trainer checks them.
    """
    deadline = time.monotonic() + seconds

    def check(name: str, game: WeightedGame) -> GameCheck:
        if (left := deadline - time.monotonic()) <= 0:
            raise httpx.TimeoutException(f"The games weren't checked in {seconds:g} s.")
        if spec.is_dataset(name):
            return GameCheck(game=dataset_game(spec))
        if game.file and not own_env_url:
            return GameCheck()
        if server := outside_server(game, env_url, servers):
            return check_server(server, game, left)
        query = GameQuery(game=name if game.file else game.id, options=game.options)
        url = f"{own_env_url if game.file else env_url}/v1/games/check"
        response = client.post(url, json=query.model_dump(), timeout=left)
        return GameCheck.model_validate_json(response.raise_for_status().content)

    def without_options(name: str, refused: list[OptionProblem]) -> GameInfo | None:
        """What the job's other settings can be checked against, while an option is wrong."""
        game, fields = spec.game.by_name[name], {problem.field for problem in refused}
        if not (refused and game.options) or "id" in fields:
            return None
        keeps_count = PLAYERS in game.options and f"options.{PLAYERS}" not in fields
        options = {PLAYERS: game.options[PLAYERS]} if keeps_count else {}
        return check(name, game.model_copy(update={"options": options})).game

    with httpx.Client(headers={CALLER_HEADER: quote(owner)}) as client:
        checks = {name: check(name, game) for name, game in spec.game.by_name.items()}
        problems = _game_problems(spec, checks)
        game_passed, games = not problems, {}
        try:
            for name, checked in checks.items():
                if info := checked.game or without_options(name, checked.problems):
                    games[name] = info
            if len(games) == len(checks):
                problems += _fit_problems(spec, games)
            for stage in range(len(spec.curriculum)):
                for named in spec.at_stage(stage).game.by_name.items():
                    problems += _stage_problems(spec, stage, check(*named), game_passed)
        except httpx.HTTPError:
            if not problems:  # which no retry would mend
                raise
    if problems:
        raise JobError(problems)
    return games


def outside_server(
    game: WeightedGame, env_url: str | None, servers: Sequence[OpenEnvServer]
) -> OpenEnvServer | str | None:
    """The OpenEnv server that plays this game, if one does."""
    if game.file:
        return None
    if env_url and env_url.startswith(("ws://", "wss://")):
        return env_url
    return next((server for server in servers if server.id == game.id), None)


def accepted_games(spec: JobSpec, checks: list[GameCheck]) -> Games:
    named = dict(zip(spec.game.by_name, checks, strict=True))
    if problems := _game_problems(spec, named):
        raise JobError(problems)
    games = {name: check.game for name, check in named.items() if check.game}
    if len(games) == len(named):
        check_job_fits_games(spec, games)
    return games


def accept_stage(spec: JobSpec, stage: int, check: GameCheck) -> GameInfo:
    """The game as it is in that stage of the curriculum."""
    if check.problems or not check.game:
        raise JobError(_stage_problems(spec, stage, check, game_passed=True))
    return check.game


def _game_problems(spec: JobSpec, checks: Mapping[str, GameCheck]) -> list[Problem]:
    return [
        Problem(_field_of(spec, name, problem), problem.message)
        for name, check in checks.items()
        for problem in check.problems
    ]


def _field_of(spec: JobSpec, name: str, problem: OptionProblem) -> str:
    is_count = problem.field == f"options.{PLAYERS}" and spec.game.by_name[name].players
    return f"{spec.game.field_of(name)}.{PLAYERS if is_count else problem.field}"


def _stage_problems(
    spec: JobSpec, stage: int, check: GameCheck, game_passed: bool
) -> Iterator[Problem]:
    """If the game's own options have passed, all that is wrong comes of the stage's."""
    own = [f"options.{option}" for option in spec.curriculum[stage].options]
    for problem in check.problems:
        if problem.field in own or (game_passed and problem.field == "options"):
            yield Problem(f"curriculum.{stage}.{problem.field}", problem.message)
        elif game_passed:
            message = f"With these, game.{problem.field} is wrong: {problem.message}"
            yield Problem(f"curriculum.{stage}.options", message)


def check_job_fits_games(spec: JobSpec, games: Games) -> None:
    if problems := _fit_problems(spec, games):
        raise JobError(problems)


def _fit_problems(spec: JobSpec, games: Games) -> list[Problem]:
    rules = (_rewards, _scripts, _opponents, _shares, player_problems)
    return [problem for rule in rules for problem in rule(spec, games)]


def evaluation_opponent(spec: JobSpec, game: GameInfo) -> str:
    return spec.evaluation.opponent or game.default_script or BASE


def _rewards(spec: JobSpec, games: Games) -> Iterator[Problem]:
    known = [*BUILT_IN_REWARDS, *(signal for game in games.values() for signal in game.signals)]
    for name in spec.rewards:
        if name not in known:
            message = f"{spec.game.label} has no such signal. {suggest(name, known)}"
            yield Problem(f"rewards.{name}", message)


def _scripts(spec: JobSpec, games: Games) -> Iterator[Problem]:
    label, script = spec.game.label, spec.warm_start.script
    known = [script for game in games.values() for script in game.scripts]
    has_default = any(game.default_script for game in games.values())
    if spec.warm_start.episodes and not known:
        message = f"{label} has no scripted player to imitate. Set it to 0."
        yield Problem("warm_start.episodes", message)
    elif spec.warm_start.episodes and script is None and not has_default:
        message = (
            f"{label} has no script that is imitated unless it is named. Set it to "
            f"{' or '.join(dict.fromkeys(known))}, or set warm_start.episodes to 0."
        )
        yield Problem("warm_start.script", message)
    elif script is not None and script not in known:
        message = f"{label} has no such scripted player. {suggest(script, known)}"
        yield Problem("warm_start.script", message)
    for name, game in games.items():
        if (scored := spec.evaluation.script) and scored not in game.scripts:
            message = f"{name} has no such scripted player. {suggest(scored, game.scripts)}"
            yield Problem("evaluation.script", message)


def _opponents(spec: JobSpec, games: Games) -> Iterator[Problem]:
    contested = {name: game for name, game in games.items() if game.players > 1}
    if not contested:
        message = f"{spec.game.label} is for one player, so there is no opponent. Remove it."
        if spec.opponent != Opponent():
            yield Problem("opponent", message)
        if spec.evaluation.opponent:
            yield Problem("evaluation.opponent", message)
    for name, game in contested.items():
        faced = {"opponent.name": spec.opponent.name}
        if spec.evaluation.episodes:
            faced["evaluation.opponent"] = evaluation_opponent(spec, game)
        for field, opponent in faced.items():
            models = MODEL_OPPONENTS if field == "opponent.name" else (BASE,)
            is_weights = field in spec.named_opponents
            if not is_weights and opponent not in (known := [*models, *game.scripts]):
                yield Problem(field, f"{name} has no such opponent. {suggest(opponent, known)}")
            elif (is_weights or opponent in (BASE, POOL)) and spec.training.lora is None:
                yield Problem(
                    field,
                    f"In full fine-tuning the sampler holds one set of weights, so {name} can't be "
                    f"played against `{opponent}`. Name a scripted player, or set training.lora.",
                )


def _shares(spec: JobSpec, games: Games) -> Iterator[Problem]:
    scheduled = {task.game for task in islice(task_schedule(spec.game), spec.evaluation.episodes)}
    if scheduled and (missing := [name for name in games if name not in scheduled]):
        message = f"Too few to include {', '.join(missing)}. Raise it, or that game's weight."
        yield Problem("evaluation.episodes", message)


def is_openenv(url: str) -> bool:
    """Whether this is an OpenEnv server and not our env, which lists its games."""
    if url.startswith(("ws://", "wss://")):
        return True
    listing = httpx.get(f"{url}/v1/games", timeout=CHECK_SECONDS)
    return listing.status_code == httpx.codes.NOT_FOUND
