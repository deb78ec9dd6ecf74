"""Which games exist, and the class that plays each."""

import logging
import os
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from scrimmage.errors import suggest
from scrimmage.schema.env import GameInfo
from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import Game, GameOptions, seating_problem
from scrimmage_env.games.countdown.game import Countdown
from scrimmage_env.games.guess_the_number import GuessTheNumber
from scrimmage_env.games.soundness import soundness
from scrimmage_env.games.tic_tac_toe import TicTacToe
from scrimmage_env.games.wordle import Wordle
from scrimmage_env.reasoning_gym.catalogue import generators
from scrimmage_env.textarena.adapter import adapt
from scrimmage_env.textarena.catalogue import catalogue

ENTRY_POINT_GROUP = "scrimmage.games"
OWN_FOLDER = "SCRIMMAGE_ENV_OWN_FOLDER"
"""Set in a job's own env, which serves that job's games and no others."""

log = logging.getLogger("scrimmage_env")

BUILT_IN: dict[str, type[Game]] = {
    "wordle": Wordle,
    "countdown": Countdown,
    "guess-the-number": GuessTheNumber,
    "tic-tac-toe": TicTacToe,
}


@cache
def plug_ins() -> dict[str, Callable[[], type[Game]]]:
    """Users' games, each with what loads it. Only a worker may call that."""
    if folder := os.environ.get(OWN_FOLDER):
        from scrimmage_env.runtime.own_games import load_own, own_ids

        return {own: partial(load_own, Path(folder), own) for own in own_ids(Path(folder))}
    found = entry_points(group=ENTRY_POINT_GROUP)
    taken = {*BUILT_IN, *catalogue(), *generators()}
    for entry in found:
        if entry.name in taken:
            log.warning("%s is ignored: the id '%s' is taken.", entry.value, entry.name)
    return {entry.name: partial(_load_plug_in, entry) for entry in found if entry.name not in taken}


@cache
def game_ids() -> dict[str, None]:
    """Every id, in the order listed. Finding them imports no plug-in."""
    if os.environ.get(OWN_FOLDER):
        return dict.fromkeys(plug_ins())
    return dict.fromkeys([*BUILT_IN, *sorted(plug_ins()), *catalogue(), *generators()])


def unknown_game(game_id: str, with_suggestion: bool = True) -> EpisodeError:
    advice = suggest(game_id, game_ids()) if with_suggestion else "GET /v1/games lists them."
    return EpisodeError("unknown_game", f"There is no game '{game_id[:100]}'. {advice}")


@cache
def load_game(game_id: str) -> type[Game]:
    if game_id not in game_ids():
        raise unknown_game(game_id)
    if game_id in plug_ins():
        return plug_ins()[game_id]()
    if game_id in BUILT_IN:
        return BUILT_IN[game_id]
    if game_id in generators():
        require_playable(game_id)
        from scrimmage_env.reasoning_gym.adapter import adapt_generator

        return adapt_generator(generators()[game_id])
    return adapt(catalogue()[game_id])


@cache
def shipped_games() -> dict[str, GameInfo]:
    """Every game but the plug-ins, described with no worker's help."""
    ids = [game_id for game_id in game_ids() if game_id not in plug_ins()]
    games = {game_id: _describe(game_id) for game_id in ids}
    for game_id in games.keys() & catalogue().keys():
        games[game_id].reason = catalogue()[game_id].reason_here()
        games[game_id].available = games[game_id].reason is None
    return games


def describe(game_id: str, options: GameOptions) -> GameInfo:
    game = load_game(game_id)
    return game.describe(game_id, options).model_copy(update=soundness(game, options))


def _describe(game_id: str) -> GameInfo:
    entry = generators().get(game_id)
    return entry.info() if entry else describe(game_id, load_game(game_id).Options())


def require_playable(game_id: str, with_suggestion: bool = True) -> None:
    """Refuses what needs no worker to refuse."""
    if game_id not in game_ids():
        raise unknown_game(game_id, with_suggestion)
    entry, generator = catalogue().get(game_id), generators().get(game_id)
    reason = entry.obstacle() if entry else generator and generator.reason_here()
    if reason and game_id not in plug_ins():
        raise EpisodeError("game_unavailable", f"{game_id} is unavailable. {reason}")


def _load_plug_in(entry: EntryPoint) -> type[Game]:
    try:
        game = entry.load()
    except Exception as error:
        message = f"{entry.value} can't be imported: {type(error).__name__}: {error}"
        raise EpisodeError("game_unavailable", message) from error
    if not (isinstance(game, type) and issubclass(game, Game)):
        message = f"{entry.value} must be a subclass of scrimmage_env.Game."
        raise EpisodeError("game_unavailable", message)
    if problem := seating_problem(game):
        raise EpisodeError("game_unavailable", f"{entry.value} {problem}")
    return game
