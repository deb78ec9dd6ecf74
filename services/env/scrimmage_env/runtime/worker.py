"""The process in which games run. The server starts it, and replaces it if a game kills it.

Its arguments: CHANNEL_FD PROGRESS_FD SETTINGS_JSON
"""

import asyncio
import gc
import mmap
import pickle
import signal
import socket
import struct
import sys
import time
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from scrimmage.schema.env import GameCheck, OptionProblem
from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import Game, GameOptions
from scrimmage_env.limits import Settings
from scrimmage_env.runtime.faults import explain
from scrimmage_env.runtime.match import Match
from scrimmage_env.runtime.options import BadOptions, parse_options
from scrimmage_env.runtime.registry import describe, load_game
from scrimmage_env.runtime.replay import Replayer, Task
from scrimmage_env.runtime.scheduler import SLICE_SECONDS
from scrimmage_env.textarena.catalogue import catalogue

Verb = Literal["play", "describe", "check"]
"""To check a game is to describe it, and to start one episode."""
Result = tuple[str, bytes]
"""A word for the metrics, and the JSON to send."""

AWAITS: Result = ("awaits", b"")
"""The answer for an async game, whose episodes belong in a live worker."""

LENGTH = struct.Struct("Q")

_RUNNER = asyncio.Runner()
"""One event loop for all checks, as an async game may keep a client that belongs to it."""


class Progress:
    """Shared memory, in which the server sees what a worker is at and by when it must be done."""

    BYTES = 16

    def __init__(self, memory: mmap.mmap) -> None:
        # Not `struct`, which zeroes a field before it writes it, in sight of the other process.
        self._fields = memoryview(memory).cast("d")

    @property
    def running(self) -> int | None:
        """The index of the task in hand, so that a death can be blamed on it."""
        return int(self._fields[0]) - 1 if self._fields[0] else None

    @running.setter
    def running(self, index: int | None) -> None:
        self._fields[0] = 0 if index is None else index + 1

    @property
    def deadline(self) -> float:
        return self._fields[1]

    def allow(self, seconds: float) -> None:
        self._fields[1] = time.monotonic() + seconds

    def set_alarm(self, seconds: float) -> None:
        # SIGALRM's default action ends the process, even inside C code or with the server gone.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        self.allow(seconds)


class Answers(NamedTuple):
    results: list[Result]
    """For each task that was reached."""
    cached: int
    moves_played: int


def frame(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


def refusal(verb: Verb, error: EpisodeError) -> Result:
    if verb == "play":
        return error.code, error.as_json()
    if isinstance(error, BadOptions):
        return error.code, to_json(GameCheck(problems=error.problems))
    field = "options" if error.code == "over_limit" else "id"
    problem = OptionProblem(field=field, message=error.message)
    return error.code, to_json(GameCheck(problems=[problem]))


class Referee:
    def __init__(self, progress: Progress, settings: Settings) -> None:
        self._progress, self._settings = progress, settings
        self._allow_start = partial(progress.set_alarm, settings.start_seconds)
        allow_move = partial(progress.set_alarm, settings.move_seconds)
        self._replayer = Replayer(settings.cached_episodes, self._allow_start, allow_move)
        self._redirect = cache(self._find_redirect)

    def run_slice(self, verb: Verb, game_id: str, tasks: list[Any]) -> Answers:
        results, end = [], time.monotonic() + SLICE_SECONDS
        self._replayer.moves_played = 0
        for index, task in enumerate(tasks):
            self._progress.running = index
            results.append(self._answer(verb, game_id, Task._make(task)))
            if time.monotonic() > end:
                break
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._progress.running = None
        return Answers(results, len(self._replayer.matches), self._replayer.moves_played)

    def _answer(self, verb: Verb, game_id: str, task: Task) -> Result:
        try:
            if verb != "play":
                return self._check(game_id, task, start=verb == "check")
            return self._redirect(game_id) or self._play(game_id, task)
        except (Exception, SystemExit) as error:
            return refusal(verb, explain(error, game_id, task.seed, self._settings))

    def _find_redirect(self, game_id: str) -> Result | None:
        self._allow_start()
        game = load_game(game_id)
        if game.stateful:
            message = f"{game_id} is stateful, so it can be played only in a live session."
            return refusal("play", EpisodeError("stateful", message))
        return AWAITS if game.awaits() else None

    def _play(self, game_id: str, task: Task) -> Result:
        position = self._replayer.position(game_id, task)
        return position["outcome"] or "ongoing", to_json(position)

    def _check(self, game_id: str, task: Task, start: bool) -> Result:
        self._allow_start()
        game = load_game(game_id)
        options = parse_options(game, task.options)
        info = describe(game_id, options)
        # TextArena's games were checked when they were catalogued, and some are slow to start.
        if start and not game.stateful and game_id not in catalogue():
            try:
                _start(game, options)
            except (Exception, SystemExit) as error:
                field = "id" if task.options == b"{}" else "options"
                message = explain(error, game_id, 0, self._settings).message
                raise BadOptions([OptionProblem(field=field, message=message)]) from None
        return "checked", to_json(GameCheck(game=info))


def _start(kind: type[Game], options: GameOptions) -> None:
    opening = (game := kind()).start(options, "train", 0)
    opening = _RUNNER.run(opening) if asyncio.iscoroutine(opening) else opening
    Match(game, options, "train", 0, opening)


def serve(channel: socket.socket, referee: Referee) -> None:
    incoming = channel.makefile("rb")
    while header := incoming.read(LENGTH.size):
        request: tuple[Verb, str, list[Any]] = pickle.loads(incoming.read(*LENGTH.unpack(header)))
        channel.sendall(frame(tuple(referee.run_slice(*request))))


def set_up() -> tuple[socket.socket, Progress, Settings]:
    # A signal to the whole process group is for the server, which finishes its requests first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    # Live episodes are many small objects, which frequent collections would scan over and over.
    gc.set_threshold(50_000)
    channel_fd, progress_fd = map(int, sys.argv[1:3])
    channel = socket.socket(fileno=channel_fd)
    channel.set_inheritable(False)
    progress = Progress(mmap.mmap(progress_fd, Progress.BYTES))
    return channel, progress, Settings.model_validate_json(sys.argv[3])


if __name__ == "__main__":
    connection, shared, limits = set_up()
    serve(connection, Referee(shared, limits))
