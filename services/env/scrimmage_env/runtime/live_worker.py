"""The process in which one async or stateful game runs, with all its episodes on one event loop.

Its arguments: CHANNEL_FD PROGRESS_FD SETTINGS_JSON
"""

import asyncio
import inspect
import pickle
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from pydantic_core import to_json

from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import Game
from scrimmage_env.limits import Settings
from scrimmage_env.runtime.faults import explain
from scrimmage_env.runtime.match import Match
from scrimmage_env.runtime.own_code import OutOfTime
from scrimmage_env.runtime.registry import load_game
from scrimmage_env.runtime.replay import Replayer, Task, cached_options
from scrimmage_env.runtime.worker import LENGTH, Progress, Result, frame, refusal, set_up

HEARTBEAT_SECONDS = 0.1


@dataclass
class Session:
    """An episode of a stateful game. It exists only here, and each of its moves comes once."""

    game: Game | None = None
    match: Match | None = None
    failed: bool = False
    moving: asyncio.Task[Any] | None = None


class LiveReferee:
    def __init__(self, progress: Progress, settings: Settings) -> None:
        self._progress, self._settings = progress, settings
        self._replayer = Replayer(settings.cached_episodes)
        self.sessions: dict[int | None, Session] = {}
        self._limits: set[asyncio.Timeout] = set()

    async def answer(self, game_id: str, key: int | None, task: Task | None) -> Result:
        """With a `key`, the task has only that session's new moves, and no task closes it."""
        try:
            if task is None:
                await self._close(key)
                return "closed", b""
            if key is None:
                position = await self._replay(game_id, task)
            else:
                position = await self._go_on(
                    game_id, task, self.sessions.setdefault(key, Session())
                )
            return position["outcome"] or "ongoing", to_json(position)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            seed = task.seed if task else 0
            return refusal("play", explain(error, game_id, seed, self._settings))

    async def _close(self, key: int | None) -> None:
        session = self.sessions.pop(key, Session())
        if session.moving:
            session.moving.cancel()
            await asyncio.wait([session.moving], timeout=self._settings.move_seconds)
        if session.game:
            await self._within(self._settings.move_seconds, session.game.close)

    async def keep_time(self) -> NoReturn:
        """The alarm goes off only in code that keeps the event loop from running this."""
        while True:
            self._progress.set_alarm(self._settings.move_seconds + HEARTBEAT_SECONDS)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _replay(self, game_id: str, task: Task) -> dict[str, Any]:
        key, match, actions = self._replayer.take(game_id, task)
        match = match or await self._start(game_id, task, self._new_game(game_id))
        position = await self._play(match, task._replace(actions=actions))
        self._replayer.keep(key, match)
        return position

    async def _go_on(self, game_id: str, task: Task, session: Session) -> dict[str, Any]:
        if session.failed:
            raise EpisodeError("game_failed", "This episode has already ended in an error.")
        session.failed, session.moving = True, asyncio.current_task()
        try:
            session.game = session.game or self._new_game(game_id)
            session.match = session.match or await self._start(game_id, task, session.game)
            position = await self._play(session.match, task)
        finally:
            session.moving = None
        session.failed = False
        return position

    def _new_game(self, game_id: str) -> Game:
        self._progress.set_alarm(self._settings.start_seconds)
        return load_game(game_id)()

    async def _start(self, game_id: str, task: Task, game: Game) -> Match:
        origin = (cached_options(game_id, task.options), task.split, task.seed)
        opening = await self._within(self._settings.start_seconds, partial(game.start, *origin))
        return Match(game, *origin, opening=opening)

    async def _play(self, match: Match, task: Task) -> dict[str, Any]:
        seconds = self._settings.move_seconds
        for action in task.actions:
            match.record(await self._within(seconds, partial(match.answer, action)))
        return match.report(task.script, task.name_puzzle)

    async def _within(self, seconds: float, call: Callable[[], Any]) -> Any:
        self._progress.set_alarm(seconds)
        try:
            async with asyncio.timeout(seconds) as limit:
                with self._sparing_others(limit, seconds):
                    return await result if inspect.isawaitable(result := call()) else result
        except TimeoutError as error:
            if not limit.expired() or not error.__cause__:
                raise
            # The cancellation's traceback shows what the game was waiting for.
            raise OutOfTime().with_traceback(error.__cause__.__traceback__) from None

    @contextmanager
    def _sparing_others(self, limit: asyncio.Timeout, seconds: float) -> Iterator[None]:
        """Code that ran into the alarm held up every other move, so they get that time back."""
        self._limits.add(limit)
        try:
            yield
        except OutOfTime:
            for other in self._limits:
                if not other.expired():
                    other.reschedule((other.when() or 0) + seconds + HEARTBEAT_SECONDS)
            raise
        finally:
            self._limits.remove(limit)


async def serve(channel: socket.socket, referee: LiveReferee) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=channel)
    heartbeat = asyncio.create_task(referee.keep_time())
    running: set[asyncio.Task[None]] = set()

    async def answer(number: int, game_id: str, key: int | None, task: Any) -> None:
        result = await referee.answer(game_id, key, task and Task._make(task))
        writer.write(frame((number, result)))

    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            request = asyncio.create_task(answer(*pickle.loads(await reader.readexactly(length))))
            running.add(request)
            request.add_done_callback(running.discard)
    # The server has gone, and what the open sessions hold must still be let go.
    await asyncio.gather(*running, *(referee.answer("", key, None) for key in referee.sessions))
    heartbeat.cancel()


def _out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


def main() -> None:
    channel, progress, settings = set_up()
    # Not the default, which would end the other episodes too. The server ends code that is deaf.
    signal.signal(signal.SIGALRM, _out_of_time)
    loop = asyncio.new_event_loop()
    serving = loop.create_task(serve(channel, LiveReferee(progress, settings)))
    while not serving.done():
        # asyncio stops when any task raises this, even one that a game made and awaits.
        with suppress(SystemExit):
            loop.run_until_complete(serving)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # a game's threads mustn't outlive the server


if __name__ == "__main__":
    main()
