"""A page of a job's transcripts, at a bounded cost however rare a match is."""

from collections.abc import Iterable

from scrimmage.episode_files import EpisodeFilter
from scrimmage.job_wire import Page
from scrimmage.results import Transcript

MAX_EXAMINED = 2000

EpisodePage = Page[Transcript]


def episode_page(
    candidates: Iterable[tuple[str, Transcript]], wanted: EpisodeFilter, limit: int
) -> EpisodePage:
    """A page may be short, or empty, and still have a next one."""
    found: list[Transcript] = []
    for examined, (cursor, episode) in enumerate(candidates):
        matches = wanted.admits(episode)
        if examined == MAX_EXAMINED or (matches and len(found) == limit):
            return EpisodePage(data=found, next=cursor)
        if matches:
            found.append(episode)
    return EpisodePage(data=found)
