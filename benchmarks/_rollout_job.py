"""The job that `rollout_scale` plays, for both sides. It imports nothing of Scrimmage's.

As a program it plays the released code, which must be first on its path:
python -m benchmarks._rollout_job ENV_URL SAMPLER_URL MODEL
"""

import sys
import time
from dataclasses import replace
from importlib import import_module
from typing import Any

GENERATIONS, STEPS_IN_FLIGHT, CONTEXT = 8, 16, 8192


def job(in_flight: int, episodes: int) -> dict[str, Any]:
    in_a_step = in_flight // STEPS_IN_FLIGHT
    training = {
        "steps": episodes // in_a_step,
        "max_staleness": STEPS_IN_FLIGHT - 1,
        "groups_per_step": in_a_step // GENERATIONS,
        "num_generations": GENERATIONS,
    }
    return {"game": "wordle", "training": training}


async def turns_of(queue: Any, steps: int) -> int:
    """Each step is taken at once. The job is played to its end, so no work goes uncounted."""
    turns = 0
    for step in range(steps):
        await queue.use("simulated", step)
        groups = await queue.next_step()
        turns += sum(len(episode.turns) for group in groups for episode in group.trajectories)
    return turns


def play_released(env_url: str, sampler_url: str, model: str) -> None:
    """Answers each line, IN_FLIGHT EPISODES FIRST_GROUP, with TURNS CPU_SECONDS SECONDS."""
    from transformers import AutoTokenizer

    def released(module: str) -> Any:
        return import_module(f"scrimmage_trainer.{module}")

    def warn(_: str, message: str) -> None:
        print(message, file=sys.stderr)

    parse = import_module("scrimmage.spec").JobSpec.parse
    background = released("background").Background(lambda: None)
    session, spec = background.session, parse({"game": "wordle"})
    venue = background.run(released("venue").open_venue(session, env_url, spec, warn))
    sampler = released("sampler_client").SamplerClient(session, sampler_url, warn)
    arena = venue.arena(sampler, AutoTokenizer.from_pretrained(model), [], CONTEXT, int)
    top_logprobs = released("bridge").SAMPLER_ALTERNATIVES
    for line in sys.stdin:
        in_flight, episodes, first = map(int, line.split())
        spec = parse(job(in_flight, episodes))
        queue = released("groups").GroupQueue(
            replace(arena, spec=spec), 0, first, top_logprobs, warn
        )
        cpu, wall = time.process_time(), time.perf_counter()
        turns = background.run(turns_of(queue, spec.training.steps))
        print(turns, time.process_time() - cpu, time.perf_counter() - wall, flush=True)
    background.close()


if __name__ == "__main__":
    play_released(*sys.argv[1:])
