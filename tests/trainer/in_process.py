"""Whole jobs on the shared env and sampler, without the cost of starting a trainer."""

import signal

from scrimmage.results import Transcript
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.spec import JobSpec
from scrimmage_trainer.__main__ import run_to_status
from scrimmage_trainer.assembly import Endpoints
from scrimmage_trainer.attempt import Attempt


def new_run(folder, job):
    run = RunFolder(folder)
    run.write_job(StoredJob(id=new_job_id(), spec=JobSpec.parse(job)))
    return run


def run_job(run, env_url, sampler, on_event=lambda attempt, event: None):
    """Runs the next attempt, and returns its exit status."""

    class Watched(Attempt):
        def emit(self, event):
            super().emit(event)
            on_event(self, event)

    attempt = Watched(run, len(run.attempts()) + 1)
    attempt.folder.create()
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        endpoints = Endpoints(env_url, sampler.url, sampler.url, sampler.adapters_dir)
        return run_to_status(attempt, endpoints)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def transcripts_of(run, stage):
    paths = sorted(run.path.glob(f"attempts/*/episodes/*-{stage}.jsonl"))
    lines = [line for path in paths for line in path.read_bytes().splitlines()]
    return list(map(Transcript.model_validate_json, lines))
