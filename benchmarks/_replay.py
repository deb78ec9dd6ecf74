"""Our side of a step on recorded episodes: a job's own env, sampler, episode loop and learner."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import _wordle as wordle
from benchmarks._harness import (
    Figures,
    Side,
    cpu_seconds,
    forget_peak_memory,
    matmul_flops,
    peak_megabytes,
)
from benchmarks._jobs import JOB
from benchmarks._wordle import Recording
from scrimmage.env_wire import Position
from scrimmage.local_services import local_env, local_sampler
from scrimmage.spec import JobSpec
from scrimmage_trainer.arena import Arena
from scrimmage_trainer.background import Background
from scrimmage_trainer.bridge import SAMPLER_ALTERNATIVES, Learner
from scrimmage_trainer.bridge.packing import pack
from scrimmage_trainer.episode import Reply, Trajectory
from scrimmage_trainer.rewards import reward
from scrimmage_trainer.sampler_client import SamplerClient, SamplingParams
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.snapshot import Publisher, Snapshot
from scrimmage_trainer.venue import open_venue


async def record(arena: Arena, adapter: str) -> Recording:
    """Let the model play, drawing each reply again until it is a valid guess that misses.

    No two episodes of a group open alike, so they share their prompt and little else.
    """
    seeds, openings = count(), set[tuple[int, str]]()
    params = SamplingParams(adapter, 1.0, wordle.MAX_TOKENS_PER_TURN, arena.chat.stop_ids)

    async def episode(group: int) -> list[tuple[int, list[int]]]:
        turns: list[tuple[int, list[int]]] = []
        allowed = {f"[{word}]" for word in wordle.misses(group)}

        async def policy(prompt: list[int], _: Position) -> Reply:
            while True:
                reply = await arena.sampler.complete(prompt, params, seed := next(seeds))
                move = arena.chat.decode_reply(reply.ids)
                if (
                    move in allowed
                    and not reply.cut_off
                    and (turns or (group, move) not in openings)
                ):
                    openings.update([] if turns else [(group, move)])
                    allowed.remove(move)
                    turns.append((seed, reply.ids))
                    return reply

        await arena.play("train", group, policy)
        return turns

    groups = (
        asyncio.gather(*(episode(group) for _ in range(wordle.GENERATIONS)))
        for group in range(wordle.GROUPS)
    )
    return await asyncio.gather(*groups)


async def replay(arena: Arena, adapter: str, recording: Recording) -> list[Sample]:
    """Every reply is sampled. Where one differs from the recording, the recorded one is played."""

    async def episode(group: int, turns: list[tuple[int, list[int]]]) -> Trajectory:
        remaining = iter(turns)

        async def policy(prompt: list[int], _: Position) -> Reply:
            seed, ids = next(remaining)
            params = SamplingParams(adapter, 1.0, len(ids), [], SAMPLER_ALTERNATIVES)
            sampled = await arena.sampler.complete(prompt, params, seed)
            assert len(sampled.ids) == len(ids)
            return replace(sampled, ids=ids, cut_off=False)

        played = await arena.play("train", group, policy)
        assert isinstance(played, Trajectory) and len(played.turns) == len(turns), played
        return played

    async def samples(group: int) -> list[Sample]:
        played = await asyncio.gather(*(episode(group, turns) for turns in recording[group]))
        scores = [reward(each, arena.spec.rewards) for each in played]
        return list(map(Sample, played, (each - fmean(scores) for each in scores)))

    groups = await asyncio.gather(*map(samples, range(len(recording))))
    return [sample for group in groups for sample in group]


def forward_flops(model: Any, samples: list[Sample]) -> float:
    """The base model's matrix products in one forward pass, which the backward pass repeats.

    Each distinct prefix counts once, and the head at trained tokens only. Attention is left out.
    """
    (row,) = pack(samples, 10**6)
    layers = sum(each.numel() for name, each in model.named_parameters() if "base_layer" in name)
    head = model.get_output_embeddings().weight.numel()
    return float(2 * (layers * row.inputs["input_ids"].numel() + head * row.trained_tokens))


@contextmanager
def our_step(folder: Path, weights: Path) -> Iterator[Side]:
    """The side takes a game and a recording. Given no recording, it returns a new one."""
    versions = count()
    wordle.install_stock_wordle(folder)
    with ExitStack() as stack:
        env = stack.enter_context(local_env(folder / "env.log"))
        log, engine = folder / "sampler.log", ("--engine", "transformers")
        server = stack.enter_context(local_sampler(wordle.MODEL, folder / "adapters", log, *engine))
        background = stack.enter_context(closing(Background(server.child.check_alive)))
        job = JOB | {"training": JOB["training"] | {"steps": 1}}
        learner = Learner(JobSpec.parse(job), folder, lambda: None)
        sampler = SamplerClient(background.session, server.url, print)
        context_length = background.run(sampler.context_length(wordle.MODEL))
        publisher = Publisher(folder / "adapters", "bench", 1, server.url)

        def publish() -> str:
            """Under a new name each step, as in a job, so nothing is cached from the last."""
            name = publisher.publish(snapshot := learner.snapshot(next(versions)))
            publisher.keep_only({snapshot.step})
            return name

        def step(game: object, recording: Recording | None = None) -> Any:
            spec = JobSpec.parse(job | {"game": game})
            venue = background.run(open_venue(background.session, env.url, spec, print))
            arena = venue.arena(sampler, learner.tokenizer, learner.eos_ids, context_length, int)
            learner.load_adapter(Snapshot.read(weights, 0))
            if recording is None:
                return background.run(record(arena, publish()))
            clock: Figures = {}
            samples: list[Sample] = []

            def sample() -> list[Sample]:
                clock["began"] = cpu_seconds()
                adapter = publish()
                clock["published"] = cpu_seconds()
                samples.extend(background.run(replay(arena, adapter, recording)))
                clock["sampled"] = cpu_seconds()
                forget_peak_memory()
                return samples

            learner.train(0, sample, lambda _: clock.update(updated=cpu_seconds()))
            return {
                "sampling": clock["sampled"] - clock["published"],
                "step": clock["updated"] - clock["began"],
                "memory": peak_megabytes(),
                "turns": sum(len(each.trajectory.turns) for each in samples),
                "tokens": sum(len(each.trajectory.ids) for each in samples),
                "distinct": pack(samples, 10**6)[0].inputs["input_ids"].numel(),
                "limit": 3 * forward_flops(learner.model, samples) / matmul_flops(),
            }

        yield step
