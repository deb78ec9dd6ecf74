"""Wordle episodes that every side plays alike: record them once, and replay them."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from benchmarks import _wordle as wordle
from benchmarks._cache import cached_json
from benchmarks._harness import in_own_process
from benchmarks._jobs import STOCK_JOB
from benchmarks._rollouts import local_rollouts
from benchmarks._wordle import Recording
from scrimmage.schema.env import Position
from scrimmage_trainer.clients.sampler import SamplingParams
from scrimmage_trainer.episode import Completion, Trajectory
from scrimmage_trainer.learner.loss import SAMPLER_TOP_LOGPROBS
from scrimmage_trainer.rollout.rewards import reward
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.samples import Sample

DRAWS = 12


def recorded_by(adapter: Path) -> Recording:
    def make() -> object:
        with in_own_process(_recorder, adapter, threads=1) as recorder:
            return recorder()

    recording: Recording = cached_json("recording", [adapter.name, STOCK_JOB, DRAWS], make)
    return recording


@contextmanager
def _recorder(folder: Path, adapter: Path) -> Iterator[Any]:
    with local_rollouts(folder) as rollouts:
        yield lambda: rollouts.run(record(rollouts.runner(STOCK_JOB), rollouts.publish(adapter)))


async def record(runner: RolloutRunner, adapter: str) -> Recording:
    """Let the model play, drawing each reply again until it is a valid guess that misses.

    No two episodes of a group open alike, so they share their prompt and little else. After
    `DRAWS` draws, a script moves for the model.
    """
    seeds, openings, scripted = count(), set[tuple[int, str]](), list[int]()
    params = SamplingParams(adapter, 1.0, wordle.MAX_TOKENS_PER_TURN, runner.chat.stop_ids)

    async def episode(group: int) -> list[tuple[int, list[int]]]:
        turns: list[tuple[int, list[int]]] = []
        unplayed = {f"[{word}]" for word in wordle.misses(group)}

        def is_allowed(move: str) -> bool:
            return move in unplayed and bool(turns or (group, move) not in openings)

        async def policy(prompt: list[int], _: Position) -> Completion:
            for seed in islice(seeds, DRAWS):
                reply = await runner.sampler.complete(prompt, params, seed)
                if is_allowed(move := runner.chat.decode_reply(reply.ids)) and not reply.cut_off:
                    break
            else:
                move = Random(seed).choice(sorted(filter(is_allowed, unplayed)))
                reply = runner.chat.demonstrate(move)
                scripted.append(seed)
            openings.update([] if turns else [(group, move)])
            unplayed.remove(move)
            turns.append((seed, reply.ids))
            return reply

        await runner.play("train", group, policy)
        return turns

    groups = (
        asyncio.gather(*(episode(group) for _ in range(wordle.GENERATIONS)))
        for group in range(wordle.GROUPS)
    )
    recording = await asyncio.gather(*groups)
    print(f"  recorded in {next(seeds)} draws, {len(scripted)} moves by script", file=sys.stderr)
    return recording


async def replay(runner: RolloutRunner, adapter: str, recording: Recording) -> list[Sample]:
    """Every reply is sampled. Where one differs from the recording, the recorded one is played."""

    async def episode(group: int, turns: list[tuple[int, list[int]]]) -> Trajectory:
        remaining = iter(turns)

        async def policy(prompt: list[int], _: Position) -> Completion:
            seed, ids = next(remaining)
            params = SamplingParams(adapter, 1.0, len(ids), [], SAMPLER_TOP_LOGPROBS)
            sampled = await runner.sampler.complete(prompt, params, seed)
            assert len(sampled.ids) == len(ids)
            return replace(sampled, ids=ids, cut_off=False)

        played = await runner.play("train", group, policy)
        assert isinstance(played, Trajectory) and len(played.turns) == len(turns), played
        return played

    async def samples(group: int) -> list[Sample]:
        played = await asyncio.gather(*(episode(group, turns) for turns in recording[group]))
        scores = [reward(episode, runner.spec.rewards) for episode in played]
        return list(map(Sample, played, (score - fmean(scores) for score in scores)))

    groups = await asyncio.gather(*map(samples, range(len(recording))))
    return [sample for group in groups for sample in group]
