"""Play episodes on a Scrimmage env, sending the moves of many in one request."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import aiohttp

from scrimmage.errors import ScrimmageError
from scrimmage.remote.game_check import Games, accepted_games
from scrimmage.schema.env import (
    CALLER_HEADER,
    Episode,
    GameCheck,
    GameQuery,
    PlayRequest,
    PlayResponse,
    Position,
    Split,
    Unplayable,
    Wire,
)
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.batcher import Batcher
from scrimmage_trainer.clients.keepalive import connection_turnover
from scrimmage_trainer.clients.live_session import live_session
from scrimmage_trainer.clients.retries import TransientError, Warn, raise_if_transient, with_retries
from scrimmage_trainer.errors import GameError

MAX_BATCH_CHARACTERS = 2_000_000
MAX_TIMEOUTS_IN_A_ROW = 4
"""For a job's own game. Each takes a move's whole time limit, and they come one after another."""
MAX_FORGIVEN_TIMEOUTS = 32
"""A finished episode excuses one more, as a batch's few stuck episodes always end last."""
TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=10)


class EnvClient:
    def __init__(
        self,
        http: aiohttp.ClientSession,
        url: str,
        spec: JobSpec,
        warn: Warn,
        caller: str | None = None,
    ) -> None:
        """Clients that name the same `caller` have one share of the env's time between them."""
        self._http = http
        self.url = url.rstrip("/")
        self.caller = caller or uuid4().hex
        self._spec = spec
        self._games = spec.game.by_name | spec.stage_games
        self._warn = warn
        self._batcher = Batcher(self._send, MAX_BATCH_CHARACTERS)
        self._in_play = 0
        self._turnover = connection_turnover()
        self._headers = {"Content-Type": "application/json", CALLER_HEADER: self.caller}
        self._answered: Counter[str] = Counter()
        self._timeouts: Counter[str] = Counter()
        self._finished: Counter[str] = Counter()
        self._stateful: set[str] = set()

    async def describe(self) -> Games:
        checks = [await self.check(game) for game in self._spec.game.by_name]
        return accepted_games(self._spec, checks)

    async def check(self, game: str) -> GameCheck:
        query = GameQuery(game=self._id_of(game), options=self._games[game].options)
        ask = partial(self._post, "/v1/games/check", query)
        check = GameCheck.model_validate_json(await with_retries("env", ask, self._warn))
        if check.game and check.game.stateful:
            self._stateful.add(game)
        return check

    def _id_of(self, game: str) -> str:
        """A job's own env knows each game by the job's name for it."""
        chosen = self._games[game]
        return game if chosen.file and game in self._spec.game.by_name else chosen.id

    @asynccontextmanager
    async def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AsyncIterator["Session"]:
        chosen, script = self._games[game], next(iter(scripts.values()), None)
        episode = Episode(
            game=self._id_of(game),
            options=chosen.options,
            split=split,
            seed=seed,
            script=script,
            name_puzzle=name_puzzle,
        )
        if game not in self._stateful:
            self._in_play += 1
            try:
                yield Session(self.play, episode, scripts)
            finally:
                self._in_play -= 1
            return
        caller = {CALLER_HEADER: self.caller}
        async with live_session(self._http, f"{self.url}/v1/session", caller, self._warn) as play:
            yield Session(play, episode, scripts)

    async def play(self, episode: Episode) -> Position:
        timed_out = False
        while True:
            result = await with_retries("env", lambda: self._play_once(episode), self._warn)
            self._count_timeouts(episode.game, result)
            if isinstance(result, Position):
                return result
            # The first timeout may be a frozen machine's. A second one is the game's own.
            if result.error.code == "timeout" and not timed_out:
                timed_out = True
            elif result.error.code != "unavailable":
                raise GameError(result.error.message)

    def _count_timeouts(self, game: str, result: Position | Unplayable) -> None:
        if isinstance(result, Position):
            if result.done:
                self._timeouts[game] = 0
                self._finished[game] += 1
        elif result.error.code == "timeout" and game in self._games and self._games[game].file:
            self._timeouts[game] += 1
            forgiven = min(self._finished[game], MAX_FORGIVEN_TIMEOUTS)
            if self._timeouts[game] >= MAX_TIMEOUTS_IN_A_ROW + forgiven:
                raise ScrimmageError(
                    f"{game} ran out of time {self._timeouts[game]} times with no episode "
                    f"finishing in between. {result.error.message}"
                )

    async def _play_once(self, episode: Episode) -> Position | Unplayable:
        answered, size = self._answered[episode.game], sum(map(len, episode.actions))
        result = await self._batcher.ask(None, episode, size, self._in_play)
        # An env that is getting through our other episodes is slow, but it is not down.
        idle = self._answered[episode.game] == answered
        if idle and isinstance(result, Unplayable) and result.error.code == "unavailable":
            raise TransientError(result.error.message)
        return result

    async def _send(
        self, _: None, episodes: list[Episode]
    ) -> AsyncGenerator[Iterable[tuple[int, Position | Unplayable]]]:
        body = await self._post("/v1/play", PlayRequest(episodes=episodes))
        results = PlayResponse.model_validate_json(body).results
        for episode, result in zip(episodes, results, strict=True):
            self._answered[episode.game] += isinstance(result, Position)
        yield enumerate(results)

    async def _post(self, path: str, request: Wire) -> str:
        async with self._http.post(
            self.url + path,
            data=request.model_dump_json(exclude_defaults=True),
            headers=self._headers | next(self._turnover),
            timeout=TIMEOUT,
        ) as response:
            body = await response.text()
        raise_if_transient(response.status, body)
        if not response.ok:
            raise ScrimmageError(f"The env answered {path} with {response.status}: {body[:300]}")
        return body


@dataclass
class Session:
    play: Callable[[Episode], Awaitable[Position]]
    episode: Episode
    scripts: Mapping[int, str]
    """By seat."""

    async def start(self) -> Position:
        return await self._position()

    async def move(self, action: str) -> Position:
        self.episode = self.episode.model_copy(update={"actions": [*self.episode.actions, action]})
        return await self._position()

    async def _position(self) -> Position:
        position = await self.play(self.episode)
        script = self.scripts.get(position.player, self.episode.script)
        if position.done or script == self.episode.script:
            return position
        # Two scripts are playing, and only the answer told whose turn it is.
        return await self.play(self.episode.model_copy(update={"script": script}))
