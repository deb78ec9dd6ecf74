"""The jobs that the benchmarks share, and the adapters that they start from."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from benchmarks import _wordle as wordle
from benchmarks._cache import cached_path
from scrimmage.local.train import local_run
from scrimmage.run_folder import RunFolder
from scrimmage.schema.events import Event, Progress
from scrimmage.spec import JobSpec

JOB: dict[str, Any] = {
    "model": wordle.MODEL,
    "game": "wordle",
    "training": {
        "steps": 3,
        "groups_per_step": wordle.GROUPS,
        "num_generations": wordle.GENERATIONS,
        "learning_rate": wordle.LEARNING_RATE,
        "lora": {"rank": wordle.LORA_RANK, "alpha": wordle.LORA_ALPHA},
    },
    "sampling": {"max_tokens_per_turn": wordle.MAX_TOKENS_PER_TURN},
    "evaluation": {"episodes": 0},
}
STOCK_JOB = JOB | {"game": wordle.GAME_ID}
DEMO_FILE = Path(__file__).parents[1] / "examples" / "guess-the-number.yaml"
DEMO: dict[str, Any] = yaml.safe_load(DEMO_FILE.read_text()) | {"model": wordle.MODEL}


def with_training(job: dict[str, Any], **settings: object) -> dict[str, Any]:
    return job | {"training": job["training"] | settings}


@contextmanager
def training(
    job: dict[str, Any], adapter: Path
) -> Iterator[tuple[RunFolder, float, Iterator[Event]]]:
    """Start `scrimmage train` from an adapter. Yields when RL began, and the events after that."""
    with TemporaryDirectory() as folder:
        run = RunFolder(Path(folder))
        shutil.copytree(adapter, run.initial_adapter)
        with local_run(JobSpec.parse(job), run) as events:
            for event in events:
                if isinstance(event, Progress) and event.phase == "Training":
                    yield run, event.time, events
                    return
            raise RuntimeError(f"The job never began to train: {event}")


def wordle_warm_start() -> Path:
    imitation = {"epochs": 1, "batch_size": 2, "learning_rate": 1e-3}
    return _warm_start("wordle", JOB | {"warm_start": imitation}, wordle.demonstrations(52, 20))


def demo_warm_start() -> Path:
    return _warm_start("demo", DEMO, [])


def _warm_start(name: str, job: dict[str, Any], chats: list[dict[str, object]]) -> Path:
    job = {key: job[key] for key in ("model", "game", "warm_start")} | {
        "training": {"steps": 0, "lora": job["training"].get("lora", {})},
        "evaluation": {"episodes": 0},
    }

    def train(folder: Path) -> Path:
        run, file = RunFolder(folder / "run"), folder / "chats.jsonl"
        file.write_text("".join(json.dumps(chat) + "\n" for chat in chats))
        with local_run(JobSpec.parse(job), run, warm_start_file=file if chats else None) as events:
            *_, last = events
        assert run.read_result(), last
        return Path(str(run.adapter))

    return cached_path(f"{name}-warm-start", [job, chats], train)
