"""Find a TextArena game's module in `games`. That imports TextArena, so a server never does."""

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from scrimmage_env.textarena.rules import Rules
from scrimmage_env.textarena_import import registered

WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def game_of(game_id: str) -> str:
    """The name of the game's folder in TextArena."""
    return str(registered(game_id).entry_point.partition(":")[0].split(".")[2])


@cache
def rules_of(game: str) -> Rules:
    name = f"scrimmage_env.textarena.games.{WORD_BREAK.sub('_', game).lower()}"
    rules: Rules = import_module(name).RULES if find_spec(name) else Rules()
    return rules
