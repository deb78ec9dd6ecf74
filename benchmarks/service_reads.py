"""Reading a large service costs about what reading a small one does.

`ours` has 10,000 jobs, one of them with 100,000 events. The baseline is the same code with a tenth
of each, so a speedup of 1 means that size costs nothing, and 0.5 that it doubles the time.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fastapi.testclient import TestClient
from redis import RedisError

from benchmarks import Measurement
from scrimmage.events import Progress
from scrimmage.processes import free_port, running
from scrimmage.spec import JobSpec
from scrimmage_api.jobs.index import STATUSES, connect
from scrimmage_api.jobs.record import Record
from scrimmage_api.jobs.store import Store
from scrimmage_api.settings import Settings
from scrimmage_api.web.app import create_app

JOBS, EVENTS, REPEATS = 10_000, 100_000, 100
BUSY_JOB = f"job-{0:012x}"
READS = {
    "List 50 jobs": "/v1/jobs?limit=50",
    "List 50 queued jobs": "/v1/jobs?limit=50&status=queued",
    "Read the latest 50 events": f"/v1/jobs/{BUSY_JOB}/events?tail=50",
}


def measure() -> Iterator[Measurement]:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with running("Redis", command, folder / "redis.log") as redis:
            large, small = (
                Settings(
                    redis_url=f"redis://127.0.0.1:{port}/{database}",
                    data_dir=folder / str(database),
                    api_key=None,
                    api_keys=[],
                )
                for database in (0, 1)
            )
            while not _answers(large):
                redis.check_alive()
                time.sleep(0.05)
            with (
                _service(large, JOBS, EVENTS) as ours,
                _service(small, JOBS // 10, EVENTS // 10) as base,
            ):
                for name, path in READS.items():
                    # Taking turns spreads the machine's other load over both sides.
                    pairs = [(_time(ours, path), _time(base, path)) for _ in range(REPEATS)]
                    yield Measurement(
                        f"{name}: a large service against a tenth of it",
                        *(statistics.median(side) for side in zip(*pairs, strict=True)),
                        unit="ms",
                        higher_is_better=False,
                    )


def _answers(settings: Settings) -> bool:
    with suppress(RedisError):
        return bool(connect(settings).ping())
    return False


def _service(settings: Settings, jobs: int, events: int) -> TestClient:
    store = Store(connect(settings), settings)
    store.catch_up()
    spec = JobSpec.parse({"game": "wordle"})
    for number in range(jobs):
        record = Record(
            id=f"job-{number:012x}",
            owner=f"owner-{number % 20}",
            priority=0,
            spec=spec,
            status=STATUSES[number % len(STATUSES)],
            attempt=1,
            created_at=number,
            queued_at=number,
        )
        store.index.put(record, saved=True)
        store.folders.run(record.id).path.mkdir(parents=True)
    attempt = store.folders.run(BUSY_JOB).attempt(1)
    attempt.create()
    lines = (Progress(phase="Evaluating", done=n, total=events) for n in range(events))
    attempt.events.write_text("".join(f"{line.model_dump_json()}\n" for line in lines))
    return TestClient(create_app(settings), base_url="http://127.0.0.1")


def _time(client: TestClient, path: str) -> float:
    began = time.perf_counter()
    response = client.get(path)
    elapsed = time.perf_counter() - began
    if len(response.raise_for_status().json()["data"]) != 50:
        raise RuntimeError(f"{path} gave a short page")
    return 1000 * elapsed
