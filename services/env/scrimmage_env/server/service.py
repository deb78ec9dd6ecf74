"""What the env does, apart from how it is asked: play, check and list."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic import JsonValue
from pydantic_core import to_json

from scrimmage.schema.env import Episode, GameCheck, GameInfo, GameQuery
from scrimmage_env import limits
from scrimmage_env.errors import EpisodeError
from scrimmage_env.runtime.metrics import Metrics
from scrimmage_env.runtime.pool import Pool
from scrimmage_env.runtime.registry import game_ids, plug_ins, require_playable, shipped_games
from scrimmage_env.runtime.replay import Task
from scrimmage_env.runtime.session import Session
from scrimmage_env.runtime.worker import Verb, refusal

SUGGESTIONS_PER_BATCH = 16
"""Each takes a millisecond or so, in which the server answers nobody."""


class Service:
    def __init__(self, settings: limits.Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.pool = Pool(settings, self.metrics)
        self._plug_ins: dict[str, GameInfo] = {}

    async def play(self, caller: str, episodes: Sequence[Episode]) -> list[bytes]:
        """Each episode's `Position` or `Unplayable`, as JSON."""
        results = [b""] * len(episodes)
        tasks: dict[str, dict[int, Task]] = defaultdict(dict)
        refused = 0
        for index, episode in enumerate(episodes):
            try:
                task = _admit(episode, with_suggestion=refused < SUGGESTIONS_PER_BATCH)
            except EpisodeError as error:
                refused += 1
                game = episode.game if episode.game in game_ids() else "unknown"
                self.metrics.results.labels(game, error.code).inc()
                results[index] = error.as_json()
            else:
                tasks[episode.game][index] = task

        async def play_game(game_id: str, by_index: dict[int, Task]) -> None:
            answers = await self.pool.run(caller, "play", game_id, list(by_index.values()))
            for index, (_, result) in zip(by_index, answers, strict=True):
                results[index] = result
            for word, count in Counter(word for word, _ in answers).items():
                self.metrics.results.labels(game_id, word).inc(count)

        await asyncio.gather(*(play_game(*task) for task in tasks.items()))
        return results

    @contextmanager
    def session(self, caller: str, game_id: str) -> Iterator[Callable[[Episode], Awaitable[bytes]]]:
        """Plays one episode of any kind of game, given each time with all its moves so far."""
        session = Session(self.pool, caller, game_id)

        async def play(episode: Episode) -> bytes:
            try:
                word, result = await session.play(_admit(episode))
            except EpisodeError as error:
                word, result = refusal("play", error)
            self.metrics.results.labels(game_id if game_id in game_ids() else "unknown", word).inc()
            return result

        try:
            yield play
        finally:
            session.close()

    async def check(self, caller: str, query: GameQuery, verb: Verb = "check") -> GameCheck:
        """Raises `EpisodeError` if the answer can't be had just now."""
        try:
            task = _admit(Episode(game=query.game, options=query.options, seed=0))
        except EpisodeError as error:
            word, result = refusal("check", error)
        else:
            [(word, result)] = await self.pool.run(caller, verb, query.game, [task])
        check = GameCheck.model_validate_json(result)
        if word == "unavailable":
            raise EpisodeError("unavailable", check.problems[0].message)
        return check

    async def games(self, caller: str) -> list[GameInfo]:
        # In a thread, because the first look for NLTK's data imports NLTK.
        games = dict(await asyncio.to_thread(shipped_games))
        described = (self._describe_plug_in(caller, game_id) for game_id in plug_ins())
        for game in await asyncio.gather(*described):
            games[game.id] = game
        return [games[game_id] for game_id in game_ids()]

    async def _describe_plug_in(self, caller: str, game_id: str) -> GameInfo:
        """A user's code runs only in a worker."""
        if game_id not in self._plug_ins:
            try:
                check = await self.check(caller, GameQuery(game=game_id), "describe")
            except EpisodeError as busy:
                return GameInfo(id=game_id, available=False, reason=busy.message)
            reason = " ".join(problem.message for problem in check.problems)
            broken = GameInfo(id=game_id, available=False, reason=reason)
            self._plug_ins[game_id] = check.game or broken
        return self._plug_ins[game_id]


def _admit(episode: Episode, with_suggestion: bool = True) -> Task:
    actions = episode.actions
    require_playable(episode.game, with_suggestion)
    if not 0 <= episode.seed <= limits.MAX_SEED:
        raise EpisodeError("over_limit", "A seed must be at least 0 and below 2**63.")
    if len(actions) > limits.MAX_MOVES:
        raise EpisodeError("over_limit", f"An episode has at most {limits.MAX_MOVES} moves.")
    if actions and max(map(len, actions)) > limits.MAX_MOVE_CHARACTERS:
        message = f"A move has at most {limits.MAX_MOVE_CHARACTERS} characters."
        raise EpisodeError("over_limit", message)
    options = _options_json(episode.options)
    return Task(options, episode.split, episode.seed, actions, episode.script, episode.name_puzzle)


def _options_json(options: Mapping[str, JsonValue]) -> bytes:
    if not options:
        return b"{}"
    if len(encoded := to_json(options)) > limits.MAX_OPTIONS_BYTES:
        message = f"Options take at most {limits.MAX_OPTIONS_BYTES} bytes as JSON."
        raise EpisodeError("over_limit", message)
    return encoded
