"""Import TextArena for a server: late, because it is slow, and with downloads switched off."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def textarena_module(name: str) -> Any:
    import nltk

    # Games call this when they are imported, and again whenever they are constructed.
    nltk.download = lambda *_, **__: False
    return import_module(name)


def was_refused(env: Any) -> bool:
    """Whether a one-player TextArena game found its last move invalid."""
    # The count is cleared again by the move that forfeits.
    return bool(env.state.error_count or env.state.game_info[0]["invalid_move"])
