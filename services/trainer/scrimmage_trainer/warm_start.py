"""Imitate the game's scripted player before RL, on training seeds only."""

import asyncio
import logging
import random

from scrimmage.errors import ScrimmageError
from scrimmage_trainer.arena import Arena, training_seed
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.bridge import Learner
from scrimmage_trainer.episode import Trajectory

logger = logging.getLogger(__name__)


async def scripted_games(arena: Arena, script: str) -> list[Trajectory]:
    spec = arena.spec
    seeds = (training_seed(spec.seed, index) for index in range(spec.warm_start.episodes))
    results = await asyncio.gather(
        *(arena.play("train", seed, arena.scripted_policy, script) for seed in seeds)
    )
    if games := [each for each in results if isinstance(each, Trajectory)]:
        return games
    raise ScrimmageError(f"No scripted game could be played: {results[0]}")


def warm_start(arena: Arena, learner: Learner, attempt: Attempt, games: list[Trajectory]) -> None:
    settings = arena.spec.warm_start
    shuffler = random.Random(arena.spec.seed)
    batches = []
    for _ in range(settings.epochs):
        order = shuffler.sample(games, len(games))
        batches += [
            order[start : start + settings.batch_size]
            for start in range(0, len(order), settings.batch_size)
        ]
    attempt.progress("Warm start", 0, len(batches))
    for done, loss in enumerate(learner.imitate(batches), 1):
        logger.info("Warm start %d/%d: loss %.3f", done, len(batches), loss)
        attempt.progress("Warm start", done, len(batches))
