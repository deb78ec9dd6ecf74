"""Our side of a step on recorded episodes: a job's own env, sampler, episode loop and learner."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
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
from scrimmage.env_wire import Position
from scrimmage.local_services import local_env, local_sampler
from scrimmage.spec import JobSpec
from scrimmage_trainer.arena import Arena
from scrimmage_trainer.background import Background
from scrimmage_trainer.bridge import SAMPLER_ALTERNATIVES, Learner
from scrimmage_trainer.bridge.packing import pack
from scrimmage_trainer.episode import Policy, Reply, Trajectory
from scrimmage_trainer.pairing import Script
from scrimmage_trainer.rewards import reward
from scrimmage_trainer.sampler_client import SamplerClient, SamplingParams
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.snapshot import Publisher
from scrimmage_trainer.venue import open_venue

LORA = {"rank": wordle.LORA_RANK, "alpha": wordle.LORA_ALPHA}
JOB = {"model": wordle.MODEL, "training": {"steps": 1, "lora": LORA}}


@dataclass(frozen=True)
class Work:
    game: object = wordle.GAME_ID
    groups: int = wordle.GROUPS
    generations: int = wordle.GENERATIONS
    turns: int = wordle.GUESSES


def replaying(arena: Arena, adapter: str, moves: list[str], draws: Iterator[int]) -> Policy:
    """Sample as many tokens as the recorded move has, then play that move.

    This costs more than a job does: the sampler's cache holds what it sampled, not the move.
    """
    replies = map(arena.chat.encode_reply, moves)

    async def policy(prompt: list[int], _: Position) -> Reply:
        ids = next(replies)
        params = SamplingParams(adapter, 1.0, len(ids), [], SAMPLER_ALTERNATIVES)
        sampled = await arena.sampler.complete(prompt, params, next(draws))
        assert len(sampled.ids) == len(ids)
        return replace(sampled, ids=ids, cut_off=False)

    return policy


async def play_step(arena: Arena, adapter: str, work: Work) -> list[Sample]:
    draws = count()

    async def play(seed: int, generation: int) -> Trajectory:
        moves = wordle.recorded_moves(seed, generation, work.turns)
        played = await arena.play("train", seed, replaying(arena, adapter, moves, draws))
        assert isinstance(played, Trajectory) and len(played.turns) == work.turns, played
        return played

    async def play_group(seed: int) -> list[Sample]:
        played = await asyncio.gather(*(play(seed, n) for n in range(work.generations)))
        scores = [reward(each, arena.spec.rewards) for each in played]
        return [
            Sample(each, score - fmean(scores)) for each, score in zip(played, scores, strict=True)
        ]

    groups = await asyncio.gather(*map(play_group, range(work.groups)))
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
def our_step(folder: Path) -> Iterator[Side]:
    versions = count()
    wordle.install_stock_wordle(folder)
    with ExitStack() as stack:
        env = stack.enter_context(local_env(folder / "env.log"))
        log, engine = folder / "sampler.log", ("--engine", "transformers")
        server = stack.enter_context(local_sampler(wordle.MODEL, folder / "adapters", log, *engine))
        background = stack.enter_context(closing(Background(server.child.check_alive)))
        learner = Learner(JobSpec.parse(JOB | {"game": "wordle"}), folder, lambda: None)
        sampler = SamplerClient(background.session, server.url, print)
        context_length = background.run(sampler.context_length(wordle.MODEL))
        publisher = Publisher(folder / "adapters", "bench", 1, server.url)

        def step(work: Work) -> Figures:
            spec = JobSpec.parse(JOB | {"game": work.game})
            venue = background.run(open_venue(background.session, env.url, spec, print))
            arena = venue.arena(sampler, learner.tokenizer, learner.eos_ids, context_length, int)
            background.run(arena.play("train", 0, Script("random")))  # the env loads the game
            clock: Figures = {}
            samples: list[Sample] = []

            def sample() -> list[Sample]:
                clock["began"] = cpu_seconds()
                # A new adapter each step, as in a job, so nothing is cached from the last.
                adapter = publisher.publish(snapshot := learner.snapshot(next(versions)))
                publisher.keep_only({snapshot.step})
                clock["published"] = cpu_seconds()
                samples.extend(background.run(play_step(arena, adapter, work)))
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
                "limit": 3 * forward_flops(learner.model, samples) / matmul_flops(),
            }

        yield step
