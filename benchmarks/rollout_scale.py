"""What a turn costs the trainer when it needn't train, against the first release's own code.

The group queue, episode loop, clients, workers and env are real. The sampler only takes time.
Ours has 8,192 episodes in flight, and the release as many as suit it best. Start-up is left out.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from transformers import AutoTokenizer

from benchmarks import Measurement
from benchmarks._harness import Figures, cpu_seconds, medians
from benchmarks._release import RELEASE, ROOT, released_code
from benchmarks._rollout_job import CONTEXT, job, turns_of
from benchmarks._wordle import MODEL
from scrimmage.process.children import free_port, module_command, running
from scrimmage.process.servers import Server, local_env
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.learner.loss import SAMPLER_TOP_LOGPROBS
from scrimmage_trainer.rollout.env_routes import RoutedEnv
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.groups import GroupQueue
from scrimmage_trainer.rollout.workers import rollout_workers

LATENCY = 0.1
IN_FLIGHT, EPISODES, WARM_UP = 8192, 12_288, 256
RELEASED_EPISODES = {128: 1024, 256: 2048, 512: 2048, 1024: 3072, 2048: 3072}
"""By the number in flight."""

Play = Callable[[int, int], Figures]
"""Takes the episodes in flight, and those to play."""

_first_groups = count(0, 4096)
"""No round repeats a puzzle, which a cache might remember."""


@contextmanager
def released(folder: Path, env_url: str, sampler_url: str) -> Iterator[Play]:
    command = module_command("benchmarks._rollout_job", env_url, sampler_url, MODEL)
    pipe, variables = subprocess.PIPE, os.environ | released_code(folder)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables) as child:

        def play(in_flight: int, episodes: int) -> Figures:
            assert child.stdin
            assert child.stdout
            print(in_flight, episodes, next(_first_groups), file=child.stdin, flush=True)
            turns, cpu, wall = map(float, child.stdout.readline().split())
            return {"trainer": turns / cpu, "wall": turns / wall}

        yield play


@contextmanager
def ours(workers: int, env: Server, sampler_url: str) -> Iterator[Play]:
    """Its figures are turns for each second: of the clock, or of some processes' CPU."""
    with closing(Background(env.child.check_alive)) as background:
        spec, session = JobSpec.parse(job(IN_FLIGHT, EPISODES)), background.session
        routed = RoutedEnv(spec, {"wordle": EnvClient(session, env.url, spec, print)})
        tokenizer = AutoTokenizer.from_pretrained(MODEL)
        runner = ConnectedEnv(spec, routed, background.run(routed.describe())).runner(
            SamplerClient(session, sampler_url, print), tokenizer, [], CONTEXT, int
        )
        others = set(psutil.Process().children())
        play_group = background.enter(rollout_workers(workers, runner, tokenizer, [], print))
        started = set(psutil.Process().children()) - others

        def clocks() -> Figures:
            main, rest = time.process_time(), sum(cpu_seconds(worker.pid) for worker in started)
            return {
                "trainer": main + rest,
                "main": main,
                "workers": rest,
                "env": cpu_seconds(env.child.process.pid),
                "wall": time.perf_counter(),
            }

        def play(in_flight: int, episodes: int) -> Figures:
            sized = replace(runner, spec=JobSpec.parse(job(in_flight, episodes)))
            first = next(_first_groups)
            queue = GroupQueue(sized, 0, first, SAMPLER_TOP_LOGPROBS, print, None, play_group)
            before = clocks()
            turns = background.run(turns_of(queue, sized.spec.training.steps))
            return {name: turns / (now - before[name]) for name, now in clocks().items()}

        yield play


def measure() -> Iterator[Measurement]:
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(TemporaryDirectory())), free_port()
        command = module_command("benchmarks._simulated_sampler", port, LATENCY)
        importable, url = {"PYTHONPATH": str(ROOT)}, f"http://127.0.0.1:{port}"
        sampler = stack.enter_context(running("sampler", command, folder / "log", importable))
        env = stack.enter_context(local_env(folder / "env.log"))
        sampler.wait_until_healthy(f"{url}/health")
        old = stack.enter_context(released(folder, env.url, url))
        one, two = (stack.enter_context(ours(workers, env, url)) for workers in (1, 2))
        for side in (old, one, two):
            side(WARM_UP, WARM_UP)
        tried = {n: round(old(n, total)["trainer"]) for n, total in RELEASED_EPISODES.items()}
        print(
            f"  the release's turns a CPU-second, by episodes in flight: {tried}", file=sys.stderr
        )
        best = max(tried, key=tried.__getitem__)
        release, single, double = medians(
            release=partial(old, best, RELEASED_EPISODES[best]),
            one_worker=partial(one, IN_FLIGHT, EPISODES),
            two_workers=partial(two, IN_FLIGHT, EPISODES),
        ).values()
    sizing = ", ".join(f"{name} {single[name]:,.0f}" for name in ("workers", "main", "env"))
    print(f"  for sizing, turns a CPU-second: {sizing}", file=sys.stderr)
    unit = f"turns/CPU-s at {IN_FLIGHT:,} episodes, and {RELEASE} at {best:,}"
    yield Measurement("rollout_scale", single["trainer"], release["trainer"], unit)
    costs = (1e6 / double["trainer"], 1e6 / single["trainer"])
    unit = "CPU-µs/turn with two workers, and one"
    yield Measurement("rollout_workers", *costs, unit, higher_is_better=False)
