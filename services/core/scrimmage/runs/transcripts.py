"""Find the transcripts that a run has kept, reading no more of them than is asked for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from scrimmage.run_folder import RunFolder
from scrimmage.schema.env import Split
from scrimmage.schema.results import CountedOutcome, EpisodeStopReason, Stage, Transcript
from scrimmage.storage import Location

EPISODE_CURSOR = r"^[0-9]{7}-[a-z_]{1,20}-[0-9]{1,9}$"


def split_of(stage: str) -> Split:
    return "train" if stage == "rollout" else "eval" if stage == "train" else "test"


class EpisodeFilter(BaseModel):
    stage: Literal[Stage, "rollout"] | None = None
    step: int | None = None
    split: Split | None = None
    outcome: CountedOutcome | None = None
    seed: int | None = None
    game: str | None = None
    stop_reason: EpisodeStopReason | None = None

    def admits_file(self, step: int, stage: str) -> bool:
        return (
            self.step in (None, step)
            and self.stage in (None, stage)
            and self.split in (None, split_of(stage))
        )

    def admits(self, episode: Transcript) -> bool:
        facts = vars(episode) | {"outcome": episode.counted_outcome}
        return all(wanted in (None, facts[name]) for name, wanted in self)


def kept_episodes(run: RunFolder, wanted: EpisodeFilter) -> Iterator[Transcript]:
    """Latest step first."""
    return (episode for _, episode in candidates(run, wanted) if wanted.admits(episode))


def candidates(
    run: RunFolder, wanted: EpisodeFilter, cursor: str | None = None, oldest_first: bool = False
) -> Iterator[tuple[str, Transcript]]:
    """Each transcript in the files that may hold a match, with the cursor that starts at it."""
    first_file, _, first_line = (cursor or "").rpartition("-")
    files = _files(run)
    for name in sorted(files, reverse=not oldest_first):
        passed = cursor and (name < first_file if oldest_first else name > first_file)
        step, _, stage = name.partition("-")
        if passed or not wanted.admits_file(int(step), stage):
            continue
        skipped = int(first_line) if name == first_file else 0
        # The trainer deletes old files as it goes, and may be writing the newest.
        with suppress(FileNotFoundError):
            for number, line in enumerate(files[name].read_bytes().splitlines()):
                if number >= skipped:
                    with suppress(ValueError):
                        yield f"{name}-{number}", Transcript.model_validate_json(line)


def _files(run: RunFolder) -> dict[str, Location]:
    """Where a step was played twice, the later attempt's file."""
    return {
        name.removesuffix(".jsonl"): attempt.episodes / name
        for attempt in run.attempts()
        for name in attempt.episodes.names()
        if re.fullmatch(r"[0-9]{7}-[a-z_]+\.jsonl", name)
    }
