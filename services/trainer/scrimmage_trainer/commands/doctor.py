"""Train for two steps, as any job does. `scrimmage doctor` runs this as a child."""

import json
import logging
import platform
import resource
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path

import torch

from scrimmage.local.doctor import CheckupRequest
from scrimmage.local.memory import GIB
from scrimmage.process.call import answer
from scrimmage.process.children import exit_with_parent, module_command
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.schema.checkup import Check, Checkup
from scrimmage.schema.env import GameInfo, Outcome, Position
from scrimmage.schema.events import Finished, Step, Warned
from scrimmage.spec import JobSpec
from scrimmage.storage import work_folder
from scrimmage_trainer.commands.machine_checks import machine_checks
from scrimmage_trainer.job.endpoints import Endpoints
from scrimmage_trainer.job.exit_status import SUCCEEDED, abort, report_error
from scrimmage_trainer.job.launch.follower import serve_rank_0
from scrimmage_trainer.job.launch.followers import Followers
from scrimmage_trainer.job.launch.placement import Placement
from scrimmage_trainer.job.launch.rank import Rank
from scrimmage_trainer.job.launch.torchrun import run_node
from scrimmage_trainer.job.main import run_attempt
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.storage.attempt import Attempt

GAME = "doctor"
MEASURED = "measured.json"
LIBRARIES = ("scrimmage", "torch", "transformers", "peft", "trl")


class AnyReplyGame:
    """Every other reply wins, so that any model gets a gradient. It is its own env and session."""

    def __init__(self) -> None:
        self._outcomes: Iterator[Outcome] = cycle(("win", "loss"))

    @asynccontextmanager
    async def open_session(self, *_: object) -> AsyncIterator["AnyReplyGame"]:
        yield self

    async def start(self) -> Position:
        return Position(observation="Make up a name for a river, and say where it flows.")

    async def move(self, action: str) -> Position:
        return Position(observation="", done=True, outcome=next(self._outcomes))


def examine(request: CheckupRequest, folder: Path) -> Checkup:
    versions = {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}
    if torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    checkup = Checkup(model=request.spec.model, versions=versions)
    for check in machine_checks(request, checkup):
        checkup.checks.append(check)
        if not checkup.ok:
            return checkup

    run = RunFolder(folder)
    run.write_job(StoredJob(id=new_job_id(), spec=_short_job(request.spec)))
    resources = run.read_job().spec.resources
    if resources.processes == 1:
        _train(request, folder, None)
    else:
        Placement().check(resources)
        run_node(
            resources,
            Placement(),
            GAME,
            module_command("scrimmage_trainer.commands.doctor", *sys.argv[1:]),
        )
    if (folder / MEASURED).exists():
        checkup.measured |= json.loads((folder / MEASURED).read_bytes())
    checkup.checks += _findings(run, checkup.measured)
    if checkup.ok and not run.result_file.exists():
        message = (
            "The trainer's first process was killed, as happens when memory runs out. Free some, "
            "or name a smaller --model."
        )
        checkup.checks.append(Check(name="training", status="failed", message=message))
    return checkup


def _train(request: CheckupRequest, folder: Path, followers: Followers | None) -> None:
    attempt = Attempt(RunFolder(folder), 1)
    attempt.take_over()
    logging.basicConfig(filename=work_folder(attempt.folder.log), level=logging.INFO)
    sampler = (request.sampler_url, request.replicas_url, request.adapters_dir)
    env = ConnectedEnv(attempt.run.read_job().spec, AnyReplyGame(), {GAME: GameInfo(id=GAME)})
    try:
        with followers.watched(partial(abort, attempt)) if followers else nullcontext():
            run_attempt(attempt, Endpoints(None, *sampler), None, followers, env)
    except Exception as error:
        report_error(attempt, error)
    peak = (
        torch.cuda.max_memory_reserved()
        if torch.cuda.is_initialized()
        else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    )
    (folder / MEASURED).write_text(json.dumps(attempt.measured | {"peak_gib": peak / GIB}))
    if followers:
        followers.dismiss(SUCCEEDED)


def _short_job(spec: JobSpec) -> JobSpec:
    """The second step is played by the weights that the first one published."""
    kept = spec.model_dump(include={"model", "training", "sampling", "vllm", "resources"})
    kept["training"] |= {"steps": 2, "groups_per_step": 1, "num_generations": 8}
    kept["training"] |= {"max_staleness": 0, "warmup_steps": 0}
    kept["resources"] |= {"nodes": 1}
    kept["sampling"] |= {"max_tokens_per_turn": 16, "max_thinking_tokens": None}
    return JobSpec.parse(kept | {"game": GAME, "evaluation": {"episodes": 0}})


def _findings(run: RunFolder, measured: dict[str, float]) -> Iterator[Check]:
    events = [event for _, event in run.events()]
    if (gap := measured.get("packed_gap")) is not None:
        message = f"Packed log-probabilities are {gap:.1e} from plain transformers'."
        yield Check(name="packing", status="ok", message=message)
    if (moved := measured.get("adapter_move")) is not None:
        message = f"A probe adapter moved log-probabilities by {moved:.2f}, and the sampler "
        message += f"followed to within {measured['adapter_gap']:.1e}."
        yield Check(name="adapter", status="ok", message=message)
    for event in events:
        if isinstance(event, Warned) and event.code == "interrupted":
            yield Check(name="training", status="failed", message=event.message)
        elif isinstance(event, Warned) and event.code != "no_vllm":
            yield Check(name=event.code, status="warning", message=event.message)
        elif isinstance(event, Finished):
            yield Check(name="training", status="failed", message=event.error or "")
    if run.result_file.exists():
        yield _update([event for event in events if isinstance(event, Step)], measured)


def _update(steps: list[Step], measured: dict[str, float]) -> Check:
    if len(steps) < 2 or not any(step.grad_norm for step in steps):
        message = "The steps had no gradient. If every reply is alike, raise sampling.temperature."
        return Check(name="training", status="failed", message=message)
    last, peak = steps[-1], measured["peak_gib"]
    gap = last.logprob_gap or 0.0
    measured |= {"logprob_gap": gap, "step_seconds": last.seconds}
    message = (
        f"A small step took {last.seconds:.1f} s, and the trainer {peak:.1f} GiB at most. "
        f"After an update, the sampler was {gap:.1e} from the trainer."
    )
    return Check(name="training", status="ok", message=message)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    asked = CheckupRequest.model_validate_json(file.read_bytes())
    if (rank := Rank.take_from_environment()) is None:
        answer(lambda: examine(asked, file.parent))
    else:
        exit_with_parent()
        if rank.number:
            serve_rank_0(rank)
        _train(asked, file.parent, Followers(rank))
