"""A page of a job's transcripts, at a bounded cost however rare a match is."""

from collections.abc import Iterable

from scrimmage.runs.transcripts import EpisodeFilter
from scrimmage.schema.api import Page
from scrimmage.schema.results import Transcript

MAX_EXAMINED = 2000

EpisodePage = Page[Transcript]


def episode_page(
    candidates: Iterable[tuple[str, Transcript]],
    wanted: EpisodeFilter,
    limit: int,
    whole_steps: bool = False,
) -> EpisodePage:
    """A page may be short, or empty, and still have a next one.

    With `whole_steps` it ends only between two of the trainer's files, and so may be longer.
    """
    found: list[Transcript] = []
    last_file = None
    for examined, (cursor, episode) in enumerate(candidates):
        matches, file = wanted.admits(episode), (episode.step, episode.stage)
        is_full = examined >= MAX_EXAMINED or (matches and len(found) >= limit)
        splits = whole_steps and file == last_file
        if is_full and not splits:
            return EpisodePage(data=found, next=cursor)
        if matches:
            found.append(episode)
            last_file = file
    return EpisodePage(data=found)
