"""The transcripts that a job has kept, latest step first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scrimmage.results import Transcript
from scrimmage.run_folder import RunFolder

EPISODE_CURSOR = r"^[0-9]{7}-[a-z_]{1,20}-[0-9]{1,9}$"


def transcripts(
    run: RunFolder, stage: str | None, step: int | None, cursor: str | None
) -> Iterator[tuple[str, Transcript]]:
    """Each transcript from `cursor` on, with the cursor that starts at it."""
    first_file, _, first_line = (cursor or "~-0").rpartition("-")
    for name, path in sorted(_files(run).items(), reverse=True):
        file_step, _, file_stage = name.partition("-")
        if name > first_file or stage not in (None, file_stage):
            continue
        if step not in (None, int(file_step)):
            continue
        skipped = int(first_line) if name == first_file else 0
        # The trainer deletes old files as it goes, and may be writing the newest.
        with suppress(FileNotFoundError), path.open("rb") as file:
            for number, line in enumerate(file):
                if number >= skipped:
                    with suppress(ValueError):
                        yield f"{name}-{number}", Transcript.model_validate_json(line)


def _files(run: RunFolder) -> dict[str, Path]:
    """Where a step was played twice, the later attempt's file."""
    return {
        path.stem: path
        for attempt in run.attempts()
        for path in attempt.episodes.glob("*.jsonl")
        if re.fullmatch(r"[0-9]{7}-[a-z_]+", path.stem)
    }
