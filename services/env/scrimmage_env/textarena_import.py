"""Import TextArena for a server: late, because it is slow, and with downloads switched off."""

from functools import cache
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import Any


def textarena_file(name: str) -> Path:
    """Found without importing TextArena."""
    return Path(str(distribution("textarena").locate_file(name)))


@cache
def textarena_module(name: str) -> Any:
    _prepare()
    return import_module(name)


@cache
def _prepare() -> None:
    import nltk

    # Games call this when they are imported, and again whenever they are constructed.
    nltk.download = lambda *_, **__: False

    from textarena.envs.utils import word_lists

    # Each copy of the dictionary takes over a second and 45 MB.
    word_lists.EnglishDictionary = cache(word_lists.EnglishDictionary)


def registry() -> Any:
    return textarena_module("textarena.envs.registration").ENV_REGISTRY


def registered(game_id: str) -> Any:
    """TextArena's specification of an id: its class, arguments and wrappers."""
    return registry()[game_id]


def was_refused(env: Any, player: int = 0) -> bool:
    """Whether the game found this player's last move invalid."""
    # The count is cleared again by the move that forfeits.
    return bool(env.state.error_count or has_forfeited(env, player))


def has_forfeited(env: Any, player: int) -> bool:
    return bool(env.state.game_info[player]["invalid_move"])
