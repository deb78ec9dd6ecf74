"""`scrimmage eval`: an evaluation job on this machine, in a run folder that isn't kept."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from pydantic import Field

from scrimmage.datasets.hub import with_hub_files
from scrimmage.errors import ScrimmageError
from scrimmage.local.envs import checked_env, scratch_own_env
from scrimmage.local.eval_targets import (
    PLAYED_BY,
    EvalTarget,
    find_target,
    scoring_job,
    shared_settings,
)
from scrimmage.local.inputs import copied_inputs
from scrimmage.local.train import local_run
from scrimmage.process.children import require_extra
from scrimmage.remote.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from scrimmage.remote.game_check import Games, evaluation_opponent
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.runs.weights import WeightsStep
from scrimmage.schema.events import Event, Finished
from scrimmage.schema.results import EvaluationResult, Gain, Pairing, PlayerResult, Result, Stored
from scrimmage.spec import JobSpec
from scrimmage.spec.eval_job import is_round_robin, player_names
from scrimmage.spec.file import apply_override
from scrimmage.spec.games import BASE
from scrimmage.spec.inputs import with_paths_from
from scrimmage.spec.weights import WeightsName

Follow = Callable[[Iterable[Event]], Finished | None]


class Score(Stored):
    player: str
    evaluation: EvaluationResult


class Comparison(Stored):
    game: str
    scores: list[Score]
    """In the order in which the players were named."""
    gain: Gain | None = None
    """Of two players who didn't meet, the second's over the first's."""
    players: list[PlayerResult] = Field(default_factory=list)
    """This, `pairings` and `revisions` are as in an evaluation job's result."""
    pairings: list[Pairing] = Field(default_factory=list)
    revisions: dict[str, int] = Field(default_factory=dict)


@dataclass(frozen=True)
class Services:
    """Running ones to use. Those left out are started."""

    env_url: str | None = None
    sampler_url: str | None = None
    adapters_dir: str | Path | None = None


def compare(
    names: Sequence[str],
    job: JobSpec | None,
    game: str | None,
    overrides: list[str],
    services: Services,
    follow: Follow,
    round_robin: bool = False,
) -> Comparison:
    """Without a `job`, the settings are those of the first run among the targets.

    In a game for two, three or more play a round robin, and two do so if asked. Otherwise each
    faces the opponent.
    """
    require_extra("trainer", "choix")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="scrimmage-eval-")))

        def overridden(fields: dict[str, Any]) -> JobSpec:
            fields = deepcopy(fields)
            for override in overrides:
                apply_override(fields, override)
            return with_paths_from(with_hub_files(JobSpec.parse(fields)), Path())

        targets = [find_target(name, stack) for name in names]
        jobs = (t.weights.playable(scratch / "files") for t in targets if t.weights)
        settings = shared_settings(job or next(jobs, None), game)
        plain = scoring_job(overridden(settings), EvalTarget(BASE))
        with copied_inputs(plain) as inputs, scratch_own_env(plain, inputs) as own_env:
            env_url, _, games = stack.enter_context(
                checked_env(plain, services.env_url, own_env.url)
            )
        targets = [_as_script(target, games) or target for target in targets]
        if round_robin := _meet(games, len(targets), round_robin):
            # The opponent that measured a run's progress isn't asked for here.
            settings.get("evaluation", {}).pop("opponent", None)

        shared = overridden(settings | _base_model(targets, names))
        spec = _eval_job(shared, targets, round_robin)
        _require_one_base(spec, targets, games)
        _require_listening(spec)
        run = RunFolder(scratch / "run")
        for target in filter(lambda target: target.is_trained, targets):
            own = dict(settings)
            if target.job and not job:  # a run plays in the format that it was trained in
                own["sampling"] = shared_settings(target.job, spec.game.id)["sampling"]
            _lay_out(target, scoring_job(overridden(own), target), run)
        with local_run(spec, run, env_url, services.sampler_url, services.adapters_dir) as events:
            finished = follow(events)
        if (result := run.read_result()) is None:
            reason = finished.error if finished else "The trainer ended without a result."
            raise ScrimmageError(f"The players couldn't be scored. {reason}")
    return _comparison(result, targets)


def _meet(games: Games, players: int, asked: bool) -> bool:
    counts = {game.players for game in games.values()}
    if asked and 2 not in counts and max(counts) > 2:
        raise ScrimmageError(
            "A round robin needs a game for two. Leave out --round-robin, and each player faces "
            "evaluation.opponent, which fills the other seats."
        )
    return (asked or players > 2) and (2 in counts or max(counts) == 1)


def _as_script(target: EvalTarget, games: Games) -> EvalTarget | None:
    """A near miss counts too, so that it is corrected, and not looked for on the Hub."""
    scripts = [script for game in games.values() for script in game.scripts]
    is_bare = (
        target.player == f"model:{target.name}" and not Path(target.name, "config.json").exists()
    )
    if is_bare and get_close_matches(target.name, scripts):
        return EvalTarget(target.name, script=target.name)
    return None


def _base_model(targets: list[EvalTarget], names: Sequence[str]) -> dict[str, str]:
    """A model that plays beside `base` is another player, so it doesn't say what `base` is."""
    names_base = BASE in map(str.lower, names)
    bases = (target.base_model for target in targets if target.is_trained or not names_base)
    return next(({"model": model} for model in bases if model), {})


def _eval_job(shared: JobSpec, targets: list[EvalTarget], round_robin: bool) -> JobSpec:
    wanted: dict[str, Any] = dict.fromkeys(PLAYED_BY, True)
    wanted |= {"vllm": True, "evaluation": {"episodes", "temperature", "opponent"}}
    fields = shared.model_dump(mode="json", include=wanted)
    fields["evaluation"]["round_robin"] = round_robin
    fields["resources"] = {"gpus": 0 if shared.resources.gpus == 0 else None}
    return JobSpec.parse(fields | {"kind": "eval", "players": [t.player for t in targets]})


def _require_one_base(spec: JobSpec, targets: list[EvalTarget], games: Games) -> None:
    fewest = 3 if is_round_robin(spec) else 2
    faced = {evaluation_opponent(spec, game) for game in games.values() if game.players >= fewest}
    bases = {target.base_model for target in targets if target.model}
    if BASE in faced and len(bases) > 1:
        raise ScrimmageError(
            "The opponent is `base`, and each player has its own base model. Set "
            "evaluation.opponent to a scripted player, or in a game for two have them meet with "
            "--round-robin."
        )


def _require_listening(spec: JobSpec) -> None:
    """A mistyped URL shouldn't be waited for as if it were an outage."""
    for kind, url in player_names(spec).values():
        try:
            with suppress(httpx.ReadError, httpx.ReadTimeout, httpx.ProtocolError):
                if kind == "url":
                    httpx.head(url, timeout=10, trust_env=False)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ScrimmageError(f"Can't reach {url}: {error}") from None


def _lay_out(target: EvalTarget, spec: JobSpec, run: RunFolder) -> None:
    """As a job's copy of named weights lies. Full weights stay where they are, as its `model`."""
    copy = RunFolder(run.named(WeightsName.parse(target.player)))
    copy.write_job(StoredJob(id=new_job_id(), spec=spec))
    WeightsStep(step=target.step).write(copy)
    if target.adapter:
        for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            (copy.path / name).upload(target.adapter / name)
        SeenPuzzles.read(target.adapter).write(copy.path)


def _comparison(result: Result, targets: list[EvalTarget]) -> Comparison:
    by_player = {player.player: player for player in result.players}
    scores = []
    for target in targets:
        figures = by_player[target.player].model_dump(include=set(EvaluationResult.model_fields))
        scores.append(Score(player=target.name, evaluation=EvaluationResult(**figures)))
    written = {target.player: target.name for target in targets}
    for player in result.players:
        player.player = written[player.player]
    for pairing in result.pairings:
        pairing.player, pairing.opponent = written[pairing.player], written[pairing.opponent]
    gains = (player.gain for player in result.players if player.gain and len(targets) == 2)
    return Comparison(
        game=result.game,
        scores=scores,
        gain=next(gains, None),
        players=result.players,
        pairings=result.pairings,
        revisions=result.revisions,
    )
