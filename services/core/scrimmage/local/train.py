"""Run a job on this machine: the trainer, with an env and a sampler unless given running ones."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from scrimmage.datasets.hub import with_hub_files
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.local.envs import checked_env
from scrimmage.local.inputs import check_inputs, copied_inputs, edited, give_inputs, without_paths
from scrimmage.local.sources import Tell, bring_named
from scrimmage.process.children import Child, require_extra, running
from scrimmage.process.foreground import sole_use
from scrimmage.process.servers import compute_environment, trainer_command
from scrimmage.remote.game_warnings import game_warnings
from scrimmage.run_folder import AttemptFolder, RunFolder, StoredJob, new_job_id
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.mirror import clear_workdir
from scrimmage.runs.sources import forget, named_weights
from scrimmage.runs.warm_start_file import check_chat_file
from scrimmage.runs.wording import memory_advice
from scrimmage.schema.events import Event, Finished, Warned
from scrimmage.spec import JobSpec
from scrimmage.storage import BucketPath, check_storage, locate, work_folder

# These bound memory or patience, or say where to run and report. A run may resume with others.
ADJUSTABLE: dict[str, Any] = {
    "training": {
        "token_budget",
        "gradient_checkpointing",
        "checkpoint_every",
        "keep_every",
        "max_tied_groups",
    },
    **dict.fromkeys(("vllm", "resources", "reporting", "labels"), True),
}
ELSEWHERE = "Choose another --output-dir, or delete that folder."
AGAIN = "Run the same command again to resume."
TRACKER_MODULES = {"azure_ml": "azureml", "flyte": "flytekit"}
"""The other trackers' modules have the trackers' own names."""


@contextmanager
def local_run(
    spec: JobSpec,
    run: RunFolder,
    env_url: str | None = None,
    sampler_url: str | None = None,
    adapters_dir: str | Path | None = None,
    warm_start_file: Path | None = None,
    tell: Tell = lambda _: None,
) -> Iterator[Iterator[Event]]:
    """Yields the new attempt's events as they happen: none, if the run had already finished."""
    _check_placement(spec, sampler_url, adapters_dir)
    _check_trackers(spec)
    if warm_start_file:
        if spec.warm_start.file:
            raise ScrimmageError("The job has a warm_start.file. Leave out --warm-start-file.")
        check_chat_file(warm_start_file)
    _refuse_own_weights(spec, run)
    require_extra("trainer", "transformers" if spec.kind == "eval" else "trl")
    check_storage(run.path)
    spec = with_hub_files(spec)
    with ExitStack() as stack:
        inputs = stack.enter_context(copied_inputs(spec, run))
        check_inputs(spec, inputs)
        # The trainer checks the job's own code, before it loads a model.
        env_url, helpers, games = stack.enter_context(checked_env(spec, env_url))
        lock = work_folder(run.path) / ".lock"
        stack.enter_context(sole_use(lock, "train", "another --output-dir"))
        job_id = _existing_job_id(run, spec, inputs) or new_job_id()
        if warm_start_file:
            _adopt_warm_start_file(run, warm_start_file)
        if run.result_file.exists():
            yield iter(())
            return
        if not _has_work(run):
            _forget_other_sources(run, spec)
            # Written first, so that it says whose the copies are, should they be cut short.
            run.write_job(StoredJob(id=job_id, spec=spec))
            give_inputs(inputs, run)
            bring_named(spec, run, tell)
            if warm_start_file and run.origin_file.exists():
                run.warm_start_file.remove()
                raise ScrimmageError("That job's warm start is over. Leave out --warm-start-file.")
        run.write_job(StoredJob(id=job_id, spec=spec))
        attempt = run.attempt(max((attempt.number for attempt in run.attempts()), default=0) + 1)
        if isinstance(run.path, BucketPath):  # killed runs' files, which may be of a deleted run
            work_folder(run.path / "attempts").remove()
        attempt.create()
        # Runs after the trainer has stopped, which may have been too slow to do this itself.
        stack.callback(clear_workdir, attempt)
        published = locate(adapters_dir or attempt.scratch / "published").absolute()
        check_storage(published)
        command = trainer_command(run.path, attempt.number, env_url, sampler_url, published)
        trainer = stack.enter_context(
            running("trainer", command, work_folder(attempt.log), compute_environment())
        )
        events = _watch(AttemptFolder(attempt.workdir, attempt.number), trainer, helpers, spec)
        # The trainer warns of the job's own games, as it does on the service.
        shared = {name: game for name, game in games.items() if not spec.game.by_name[name].file}
        yield chain(game_warnings(spec, shared), events)


def _check_placement(
    spec: JobSpec, sampler_url: str | None, adapters_dir: str | Path | None
) -> None:
    if spec.resources.nodes > 1:
        advice = (
            "Several machines need a service on Kubernetes. Submit the job there, or set it to 1."
        )
        raise JobError([Problem("resources.nodes", advice)])
    if not sampler_url:
        return
    if spec.vllm.mode == "colocate":
        advice = "colocate starts its own sampler. Leave out --vllm-server-url, or choose server."
        raise JobError([Problem("vllm.mode", advice)])
    if not sampler_url.startswith(("http://", "https://")):
        raise ScrimmageError("--vllm-server-url should start with http:// or https://.")
    # Full weights are loaded by their path, so any folder that the sampler sees will do.
    if spec.training.lora and not adapters_dir:
        raise ScrimmageError("--vllm-server-url needs --adapters-dir: the folder that it reads.")


def _check_trackers(spec: JobSpec) -> None:
    for name in spec.reporting.trackers:
        if find_spec(module := TRACKER_MODULES.get(name, name)) is None:
            advice = f"Reporting to {name} needs the Python package {module}. Install it."
            raise JobError([Problem("reporting", advice)])


def _refuse_own_weights(spec: JobSpec, run: RunFolder) -> None:
    for field, name in named_weights(spec).items():
        if str(locate(name.run).resolve()) == str(run.path.resolve()):
            advice = "That is this run's own folder. Choose another --output-dir."
            raise JobError([Problem(field, advice)])


def _forget_other_sources(run: RunFolder, spec: JobSpec) -> None:
    """A run that has saved nothing may become another job, which the old copies mustn't start."""
    if not run.job_file.exists() or (earlier := run.read_job().spec) == spec:
        return
    # The same weights stay, as they may have been put there by hand.
    if spec.resume_from or named_weights(earlier) != named_weights(spec):
        forget(earlier, run)


def _has_work(run: RunFolder) -> bool:
    return run.result_file.exists() or any(a.checkpoints.names() for a in run.attempts())


def _adopt_warm_start_file(run: RunFolder, file: Path) -> None:
    if run.warm_start_file.exists() and run.warm_start_file.read_bytes() == file.read_bytes():
        return
    if _has_work(run):
        raise ScrimmageError(f"{run.path} holds a run that didn't start from {file}. {ELSEWHERE}")
    run.warm_start_file.put(file.read_bytes())


def _existing_job_id(run: RunFolder, spec: JobSpec, inputs: Inputs) -> str | None:
    if run.step_file.exists():
        raise ScrimmageError(f"{run.path} holds weights that a run would replace. {ELSEWHERE}")
    if not run.job_file.exists():
        if run.adapter.exists() or run.model.exists() or run.result_file.exists():
            raise ScrimmageError(f"{run.path} holds files that a run would replace. {ELSEWHERE}")
        return None
    try:
        stored = run.read_job()
    except ValueError:
        raise ScrimmageError(f"{run.job_file} isn't a run's record. {ELSEWHERE}") from None
    old, new = (without_paths(job).model_dump(exclude=ADJUSTABLE) for job in (stored.spec, spec))
    # A field that was added after the first release is left out while it has its default.
    changed = [key for key in old | new if new.get(key) != old.get(key)]
    if changed and _has_work(run):
        raise ScrimmageError(
            f"{run.path} holds a run of another job: its {', '.join(changed)} differs. {ELSEWHERE}"
        )
    if (fields := edited(inputs, run)) and _has_work(run):
        files = ", ".join(f"{inputs.read()[field].name} ({field})" for field in fields)
        raise ScrimmageError(f"{files} has changed since the run in {run.path} began. {ELSEWHERE}")
    return stored.id


def _watch(
    attempt: AttemptFolder, trainer: Child, helpers: list[Child], spec: JobSpec
) -> Iterator[Event]:
    offset, interruption = 0, None
    last: Event | None = None
    while True:
        exited = trainer.process.poll() is not None
        for cursor, last in attempt.read_events(offset):
            offset = cursor.offset
            if isinstance(last, Warned) and last.code == "interrupted":
                interruption = last.message  # raised below, so as not to be shown twice
            else:
                yield last
        if exited:
            break
        for helper in helpers:
            helper.check_alive()
        time.sleep(0.2)
    if interruption is not None:
        raise ScrimmageError(f"{interruption}\n{AGAIN}")
    if trainer.process.returncode == 128 + signal.SIGTERM:
        raise ScrimmageError("The trainer was stopped, or another has taken over this run.")
    if isinstance(last, Finished):
        return
    if trainer.process.returncode == -signal.SIGKILL:
        killed = "The trainer was killed (SIGKILL), as happens when the machine runs out of memory."
        raise ScrimmageError(f"{killed} {memory_advice(spec)}\n{AGAIN}")
    trainer.check_alive()
