"""An id's entry in the catalogue, as far as its source and its module tell without playing it."""

import sys

from scrimmage_env.game import Unavailable
from scrimmage_env.textarena.catalogue import NEEDS_NEWER_PYTHON, Entry
from scrimmage_env.textarena.modules import game_of, rules_of
from scrimmage_env.textarena_import import registered, registry, textarena_file

NEWER_PYTHON = {"Checkers", "Chess", "IteratedStagHunt", "ReverseTicTacToe", "UltimateTexasHoldem"}
"""Their f-strings don't parse before Python 3.12, and nothing tells that from 3.12."""
TURN_LIMIT = "The game ends at its turn limit, and not one turn later."
"""Corrected in `states`, for every game that has this fault."""


def registered_ids() -> list[str]:
    ids = (name for name in registry() if not name.endswith(("-raw", "-train")))
    return sorted(ids, key=str.casefold)


def source_of(game_id: str) -> str:
    module = registered(game_id).entry_point.partition(":")[0]
    path = textarena_file(f"{module.replace('.', '/')}.py")
    return path.read_text(encoding="utf-8") if path.exists() else ""


def can_inspect(game_id: str) -> bool:
    return game_of(game_id) not in NEWER_PYTHON or sys.version_info >= (3, 12)


def inspect_id(game_id: str) -> Entry:
    if not can_inspect(game_id):
        raise Unavailable(NEEDS_NEWER_PYTHON)
    game, source = game_of(game_id), source_of(game_id)
    rules = rules_of(game)
    counts = list(rules.players_by_id.get(game_id, rules.players))
    counts = counts or [1 if "SinglePlayerState" in source else 2]
    limited = "state.check_turn_limit()" in source
    return Entry(
        id=game_id,
        game=game,
        players=counts[0],
        player_counts=counts if len(counts) > 1 else [],
        chat=max(counts) > 1 and (_trains_on_talk(game_id) if rules.chat is None else rules.chat),
        nltk="nltk" in source or "EnglishDictionary" in source,
        newer_python=game in NEWER_PYTHON,
        scripts=[*rules.scripts, *(["random"] if rules.random_move else [])],
        signals=list(rules.signals),
        revision=max(rules.revision, 2 if limited else 1),
        corrections=[*rules.corrections, *([TURN_LIMIT] if limited else [])],
        unsound=rules.unsound_ids.get(game_id, rules.unsound),
        sound_from=rules.sound_from,
        verified=rules.verified,
        reason="It calls a paid LLM API."
        if "OpenRouter" in source
        else rules.withheld.get(game_id),
    )


def _trains_on_talk(game_id: str) -> bool:
    """TextArena's training wrappers show players' messages only where talk is the game."""
    training = registry().get(f"{game_id}-train")
    wrappers = training.default_wrappers if training else []
    return any(wrapper.__name__ == "LLMObservationWrapper" for wrapper in wrappers)
