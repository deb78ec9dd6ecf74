"""An evaluation job from its players' names to its leaderboard."""

import asyncio
import hashlib
import logging
import shutil
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from scrimmage.run_folder import AttemptFolder, StoredJob
from scrimmage.runs.inputs import Inputs
from scrimmage.schema.events import Checkpointed, Started
from scrimmage.schema.results import Result
from scrimmage.storage import Location
from scrimmage_trainer.clients.endpoint import Endpoint, EndpointClient
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.evaluation.leaderboard import Played, leaderboard, pairings, repetitive
from scrimmage_trainer.evaluation.matches import MatchRunner, PlayedMatch, Seating
from scrimmage_trainer.evaluation.players import (
    EvalPlayer,
    ModelPlayer,
    find_opponent,
    find_players,
)
from scrimmage_trainer.evaluation.pools import Pools
from scrimmage_trainer.evaluation.schedule import Match, schedule
from scrimmage_trainer.evaluation.seating import endpoint_seating, model_seating
from scrimmage_trainer.job.endpoints import Endpoints
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.storage.attempt import Attempt

PHASE = "Playing the matches"
NAMED_MATCHES = 5

logger = logging.getLogger(__name__)


def run_evaluation(attempt: Attempt, endpoints: Endpoints, offers: Offers) -> None:
    job = attempt.run.read_job()
    evaluation: EvaluationRun | None = None

    def check() -> None:
        attempt.check()
        if evaluation:
            evaluation.pools.revive()

    def request_stop(*_: object) -> None:
        attempt.stop_requested = True

    signal.signal(signal.SIGTERM, request_stop)
    signal.signal(signal.SIGINT, request_stop)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, attempt.folder.scratch, ignore_errors=True)
        own_env_url = endpoints.start_own_env(stack, attempt, job.spec)
        background = stack.enter_context(closing(Background(check)))
        connected = endpoints.connect(
            background, attempt, job.spec, own_env_url, endpoints.sampler_url, offers
        )
        evaluation = EvaluationRun(attempt, job, background, connected, endpoints, offers)
        stack.callback(evaluation.pools.close)
        # No request may still name an adapter when it is released.
        stack.callback(background.finish_with, partial(asyncio.sleep, 0))
        played = evaluation.play_all()
    attempt.deliver_result(evaluation.result(played))


class EvaluationRun:
    def __init__(
        self,
        attempt: Attempt,
        job: StoredJob,
        background: Background,
        connected: ConnectedEnv,
        endpoints: Endpoints,
        offers: Offers,
    ) -> None:
        self._attempt, self._background, self._connected = attempt, background, connected
        self._spec = spec = job.spec
        self._matches = schedule(spec, connected.games)
        self._players = find_players(attempt.run, spec, offers)
        fixed = {e.opponent for match in self._matches if not match.rival for e in match.episodes}
        self._opponents = {name: find_opponent(attempt.run, spec, name) for name in fixed if name}
        everyone = [*self._players.values(), *self._opponents.values()]
        models = [player for player in everyone if isinstance(player, ModelPlayer)]
        self.pools = Pools(attempt, job, background, endpoints, offers, models)
        self._clients = {
            player: EndpointClient(background.session, player, attempt.warn)
            for player in everyone
            if isinstance(player, Endpoint)
        }
        self._models = models
        self._vocabulary = cache(_vocabulary)
        weights = sorted({(model.source.id, model.step) for model in models if model.source})
        facts: tuple[object, ...] = (
            spec.model_dump_json(),
            weights,
            [(e.url, e.model) for e in self._clients],
        )
        self._inputs = Inputs(attempt.run.inputs).read()
        facts += tuple(game.revision for game in connected.games.values() if game.revision)
        facts += tuple(file.sha256 for file in self._inputs.values())
        self._key = hashlib.sha256(repr(facts).encode()).hexdigest()

    def play_all(self) -> Played:
        attempt, matches = self._attempt, self._matches
        done = {match.number: saved for match in matches if (saved := self._saved(match))}
        attempt.emit(Started(step=len(done)))
        for client in self._clients.values():  # so that a mistake doesn't wait for its match
            self._background.run(client.find_model())
        for player in self._models:
            self._vocabulary(player.model)
        total = sum(len(match.episodes) for match in matches)
        finished = sum(len(match.episodes) for match in matches if match.number in done)

        def count_episode() -> None:
            nonlocal finished
            finished += 1
            attempt.progress(PHASE, finished, total)

        for match in matches:
            if match.number not in done:
                done[match.number] = played = self._play(match, count_episode)
                attempt.check()
                _match_file(attempt.folder, match).put(played.model_dump_json().encode())
                attempt.emit(Checkpointed(step=len(done)))
            attempt.save_transcripts(done[match.number].transcripts)
        return [(match, done[match.number]) for match in matches]

    def result(self, played: Played) -> Result:
        self._warn_of_flaws(played)
        players = leaderboard(self._spec, self._connected.games, self._players, played)
        transcripts = (transcript for _, result in played for transcript in result.transcripts)
        games = self._connected.games.items()
        return Result(
            model=self._spec.model,
            game=self._spec.game.label,
            steps=0,
            best_step=0,
            stop_reason="completed",
            evaluations=[],
            gain={},
            sample=next(each for each in transcripts if each.player == players[0].player),
            versions={name: version(name) for name in ("scrimmage", "transformers", "choix")},
            revisions={name: game.revision for name, game in games if game.revision is not None},
            inputs=self._inputs,
            players=players,
            pairings=pairings(played),
        )

    def _saved(self, match: Match) -> PlayedMatch | None:
        """Any attempt's will do, even one that was replaced: all play the same episodes."""
        for attempt in self._attempt.run.attempts():
            with suppress(FileNotFoundError, ValueError):
                saved = PlayedMatch.model_validate_json(_match_file(attempt, match).read_bytes())
                if saved.key == self._key:
                    return saved
        return None

    def _play(self, match: Match, on_episode: Callable[[], None]) -> PlayedMatch:
        known = self._players if match.rival else self._opponents
        faced = {name: known[name] for e in match.episodes if (name := e.opponent)}
        player = self._players[match.player]
        served = self.pools.serve(
            [p for p in (player, *faced.values()) if isinstance(p, ModelPlayer)]
        )
        beat = self._attempt.beat

        def seating(who: EvalPlayer) -> Seating:
            if isinstance(who, Script):
                return who
            if isinstance(who, Endpoint):
                return endpoint_seating(self._connected, self._clients[who], beat)
            vocabulary = self._vocabulary(who.model)
            return model_seating(self._connected, who, served[who], vocabulary, beat)

        logger.info("Match %d of %d: %s", match.number, len(self._matches), _title(match))
        opponents = {name: seating(opponent) for name, opponent in faced.items()}
        runner = MatchRunner(self._connected, match, seating(player), opponents, on_episode)
        return self._background.run(runner.play()).model_copy(update={"key": self._key})

    def _warn_of_flaws(self, played: Played) -> None:
        if short := [match for match, result in played if result.unplayed]:
            reasons = [reason for _, result in played for reason in result.unplayed]
            self._attempt.warn(
                "unplayed_episodes",
                f"{len(reasons)} episodes couldn't be played, and count for nobody "
                f"({_titles(short)}). The first cause: {reasons[0]}.",
            )
        if repeated := repetitive(played):
            self._attempt.warn(
                "repeated_games",
                f"Most games were repeats of each other ({_titles(repeated)}), so the intervals "
                "speak only of those few. Greedy players do this: raise evaluation.temperature.",
            )


def _vocabulary(model: str) -> tuple[Any, list[int]]:
    from scrimmage_trainer.job.vocabulary import vocabulary  # slow, and scripts need none

    return vocabulary(model)


def _match_file(attempt: AttemptFolder, match: Match) -> Location:
    return attempt.path / "matches" / f"{match.number:03}.json"


def _title(match: Match) -> str:
    return " against ".join(match.names)


def _titles(matches: list[Match]) -> str:
    more = f", and {len(matches) - NAMED_MATCHES} more" if len(matches) > NAMED_MATCHES else ""
    return ", ".join(map(_title, matches[:NAMED_MATCHES])) + more
