"""Score a model on fixed seeds, and compare two scores seed by seed."""

import asyncio
from collections.abc import Callable
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel

from scrimmage.env_wire import Split
from scrimmage.errors import ScrimmageError
from scrimmage.results import EvaluationResult, Gain, Stage, Transcript
from scrimmage_trainer.arena import Arena
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.intervals import paired_difference, wilson_interval
from scrimmage_trainer.rewards import reward
from scrimmage_trainer.transcripts import transcribe

SAMPLE_TRANSCRIPTS = 16


class Measures(NamedTuple):
    win_rate: float
    invalid_rate: float
    mean_score: float


class Scorecard(BaseModel):
    summary: EvaluationResult
    by_seed: dict[int, Measures] = {}
    """Kept for the test split, to pair with another stage's."""


async def evaluate(
    arena: Arena,
    model: str,
    stage: Stage,
    step: int,
    held_out: bool,
    on_progress: Callable[[int], None],
) -> tuple[Scorecard, list[Transcript]]:
    """Every evaluation on a split plays seeds 0, 1, 2... with the same random draws."""
    spec = arena.spec
    split: Split = "eval" if stage == "train" else "test"
    temperature = spec.evaluation.temperature
    temperature = spec.sampling.temperature if temperature is None else temperature
    finished = 0

    async def play(seed: int) -> Trajectory | GameError:
        nonlocal finished
        played = await arena.play(
            split, seed, arena.model_policy(model, temperature, (split, seed))
        )
        finished += 1
        on_progress(finished)
        return played

    results = await asyncio.gather(*map(play, range(spec.evaluation.episodes)))
    played = {seed: each for seed, each in enumerate(results) if isinstance(each, Trajectory)}
    if not played:
        raise ScrimmageError(f"No evaluation episode could be played: {results[0]}")
    games = played.values()
    wins = sum(each.outcome == "win" for each in games)
    summary = EvaluationResult(
        stage=stage,
        step=step,
        episodes=len(games),
        win_rate=wins / len(games),
        win_rate_ci=wilson_interval(wins, len(games)),
        invalid_rate=fmean(each.invalid_rate for each in games),
        mean_score=fmean(each.score for each in games),
        mean_reward=fmean(reward(each, spec.rewards) for each in games),
        temperature=temperature,
        distinct_puzzles=len({each.puzzle for each in games} - {None}) or None,
        held_out=held_out,
    )
    by_seed = {
        seed: Measures(each.outcome == "win", each.invalid_rate, each.score)
        for seed, each in played.items()
        if split == "test"
    }
    transcripts = [
        transcribe(spec, played[seed], stage, step, split, seed)
        for seed in list(played)[:SAMPLE_TRANSCRIPTS]
    ]
    return Scorecard(summary=summary, by_seed=by_seed), transcripts


def gains(scorecards: list[Scorecard]) -> dict[str, Gain]:
    """Each stage on the test split over each earlier one."""
    found = {}
    for before, after in combinations((card for card in scorecards if card.by_seed), 2):
        if seeds := before.by_seed.keys() & after.by_seed.keys():
            differences = {
                name: paired_difference([after.by_seed[s][i] - before.by_seed[s][i] for s in seeds])
                for i, name in enumerate(Measures._fields)
            }
            found[f"{after.summary.stage}_over_{before.summary.stage}"] = Gain(**differences)
    return found
