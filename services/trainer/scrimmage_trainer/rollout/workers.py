"""Spread a job's groups over rollout workers, so that one Python thread doesn't limit them."""

import asyncio
import logging
import os
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from scrimmage.process.children import module_command
from scrimmage.process.cpu import allowed_cores
from scrimmage.schema.env import Position
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.episode import EnvSession
from scrimmage_trainer.errors import OutageError
from scrimmage_trainer.rollout.call_reader import TRL_SYNTAXES
from scrimmage_trainer.rollout.channel import Channel, Handlers
from scrimmage_trainer.rollout.env_routes import RoutedEnv
from scrimmage_trainer.rollout.play_group import GroupRequest, GroupResult, PlayGroup
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.rollout.slots import MAX_EPISODES_IN_FLIGHT
from scrimmage_trainer.rollout.worker import BEAT_SECONDS, Setup

EPISODES_PER_WORKER = 512
MOST_BY_DEFAULT = 8
MISSED_BEATS = 120
QUIET = {"TRANSFORMERS_VERBOSITY": "error", "TOKENIZERS_PARALLELISM": "false"}

logger = logging.getLogger(__name__)


def worker_count(spec: JobSpec) -> int:
    """0 has the trainer play by itself."""
    training, chosen = spec.training, spec.resources.rollout_workers
    groups = min(training.max_staleness + 1, training.steps) * training.groups_per_step
    if chosen is not None:
        return min(chosen, groups)
    # A pod sees every core of its node. The chart and `up` give its share in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(allowed_cores(), int(share)) if share.isdecimal() else allowed_cores()
    spare = max(0, cores - spec.resources.processes_per_node)
    wanted = groups * training.num_generations // EPISODES_PER_WORKER
    return min(wanted, groups, spare, MOST_BY_DEFAULT)


@asynccontextmanager
async def rollout_workers(
    count: int, runner: RolloutRunner, tokenizer: Any, eos_ids: list[int], warn: Warn
) -> AsyncIterator[PlayGroup]:
    """They play as `runner` would. Groups may be asked for at once, while the workers start."""
    direct = runner.env.on_shared_env if isinstance(runner.env, RoutedEnv) else {}
    shared = next(iter(direct.values()), None)
    setup = Setup(
        spec=runner.spec,
        games=runner.games,
        stages=runner.stages,
        direct_games=list(direct),
        env_url=shared.url if shared else "",
        caller=shared.caller if shared else "",
        sampler_url=runner.sampler.url,
        replicas_url=runner.sampler.replicas_url,
        job=runner.sampler.job,
        tokenizer=tokenizer,
        eos_ids=eos_ids,
        trl_syntaxes=TRL_SYNTAXES,
        context_length=runner.context_length,
        slots=MAX_EPISODES_IN_FLIGHT // count,
    )
    workers = [Worker(number, runner, warn) for number in range(1, count + 1)]
    async with AsyncExitStack() as stack:
        for worker in workers:
            await stack.enter_async_context(worker.running(setup))
        logger.info("Rollout workers: %d", count)

        async def play(request: GroupRequest) -> GroupResult:
            return await min(workers, key=lambda worker: worker.groups).play(request)

        yield play


class Worker:
    """The trainer's end of one. It also holds the sessions of games that stay in the trainer.

    A lost worker ends the attempt, whose checkpoint names the first group not yet trained on.
    """

    def __init__(self, number: int, runner: RolloutRunner, warn: Warn) -> None:
        self.groups = 0
        self._name = f"Rollout worker {number}"
        self._runner = runner
        self._warn = warn
        self._missed_beats = 0
        self._sessions: dict[int, tuple[EnvSession, AsyncExitStack]] = {}
        self._channel: Channel

    @asynccontextmanager
    async def running(self, setup: Setup) -> AsyncIterator[None]:
        ours, theirs = socket.socketpair()
        self._channel = Channel(*await asyncio.open_connection(sock=ours))
        process = _start_process(theirs)
        watching = asyncio.create_task(self._watch(process))
        try:
            self._channel.send(setup)
            yield
        finally:
            process.kill()
            process.wait()
            watching.cancel()
            await self._end("has been stopped.")

    async def play(self, request: GroupRequest) -> GroupResult:
        self.groups += 1
        try:
            result: GroupResult = await self._channel.call("play", request)
        finally:
            self.groups -= 1
        return result

    async def _watch(self, process: subprocess.Popen[bytes]) -> None:
        handlers: Handlers = {
            "beat": self._beat,
            "warn": self._pass_on,
            "open": self._open,
            "start": self._start,
            "move": self._move,
            "close": self._close,
        }
        listening = asyncio.create_task(self._channel.listen(handlers))
        # Beats and not seconds are counted, so a trainer that was itself frozen blames no worker.
        while not listening.done() and self._missed_beats < MISSED_BEATS:
            self._missed_beats += 1
            await asyncio.wait([listening], timeout=BEAT_SECONDS)
        process.kill()
        if not listening.done():
            fault = f"answered nothing for {MISSED_BEATS * BEAT_SECONDS:.0f} s"
        elif error := listening.exception():
            fault = f"sent a message that can't be read ({error!r})"
        else:
            fault = f"exited with status {process.wait()}"
        advice = "If that recurs, give the trainer more memory, or lower resources.rollout_workers."
        await self._end(f"{fault}. {advice}")

    async def _end(self, reason: str) -> None:
        """Other workers may be waiting for the sessions that this one holds."""
        self._channel.close(OutageError(f"{self._name} {reason}"))
        await asyncio.gather(*map(self._close, list(self._sessions)), return_exceptions=True)

    async def _beat(self, has_played: bool) -> None:
        self._missed_beats = 0
        if has_played:
            self._runner.on_turn()
            self._runner.sampler.others_were_answered()

    async def _pass_on(self, code: str, message: str) -> None:
        self._warn(code, message)

    async def _open(self, key: int, *episode: Any) -> None:
        stack = AsyncExitStack()
        session = await stack.enter_async_context(self._runner.env.open_session(*episode))
        self._sessions[key] = session, stack

    async def _start(self, key: int) -> Position:
        return await self._sessions[key][0].start()

    async def _move(self, key: int, action: str) -> Position:
        return await self._sessions[key][0].move(action)

    async def _close(self, key: int) -> None:
        if key in self._sessions:
            await self._sessions.pop(key)[1].aclose()


def _start_process(connection: socket.socket) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only the trainer."""
    command = module_command("scrimmage_trainer.rollout.worker")
    variables, stdin = os.environ | QUIET, connection.fileno()
    with connection:
        return subprocess.Popen(command, stdin=stdin, env=variables, start_new_session=True)
