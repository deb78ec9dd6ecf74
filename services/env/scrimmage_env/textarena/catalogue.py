"""What is known of each TextArena id without importing it. `survey.py` writes the file."""

import sys
from functools import cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from scrimmage.schema.env import Checked
from scrimmage_env import nltk_data

CATALOGUE_FILE = Path(__file__).with_name("catalogue.json")
NEEDS_NEWER_PYTHON = (
    "Its source needs Python 3.12 or newer, which the env's image has. In a clone, remove .venv "
    "and run: make setup PYTHON=python3.12"
)


class RandomPlay(BaseModel):
    """What came of games in which every player made random legal moves."""

    games: int
    """Those of the train seeds from 0 up."""
    score: float
    win_rate: float
    longest: int
    """The most turns that one seat took."""


class Entry(BaseModel):
    id: str
    game: str
    players: int
    player_counts: list[int] = []
    """The default first. Empty where the count is fixed."""
    chat: bool = False
    nltk: bool = False
    newer_python: bool = False
    scripts: list[str] = []
    signals: list[str] = []
    revision: int = 1
    corrections: list[str] = []
    unsound: str | None = None
    sound_from: int | None = None
    verified: str | None = None
    random_play: dict[int, RandomPlay] = {}
    """By the number of players, for each at which every random game reached its end."""
    problem: str | None = None
    """Why it is unchecked, at one number of players or at all."""
    reason: str | None = None
    """Why it is never served."""

    @property
    def counts(self) -> list[int]:
        return self.player_counts or [self.players]

    def checked(self, players: int) -> Checked:
        if players not in self.random_play:
            return "unchecked"
        return "verified" if self.verified else "played"

    def obstacle(self) -> str | None:
        """Why it can't be served, whatever is installed later."""
        if self.reason is None and self.newer_python and sys.version_info < (3, 12):
            return NEEDS_NEWER_PYTHON
        return self.reason

    def reason_here(self) -> str | None:
        if self.obstacle() is None and self.nltk and not nltk_data.is_installed():
            return nltk_data.MISSING
        return self.obstacle()


@cache
def catalogue() -> dict[str, Entry]:
    entries = TypeAdapter(list[Entry]).validate_json(CATALOGUE_FILE.read_bytes())
    return {entry.id: entry for entry in entries}
