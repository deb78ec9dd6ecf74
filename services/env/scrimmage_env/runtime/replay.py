"""Turn an episode, which is a value, into its position, replaying as little as possible."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from scrimmage.schema.env import Split
from scrimmage_env.game import GameOptions
from scrimmage_env.runtime.match import Match
from scrimmage_env.runtime.options import parse_options
from scrimmage_env.runtime.registry import load_game


class Task(NamedTuple):
    """An `Episode` of a known game that is within the limits, with its options as JSON."""

    options: bytes
    split: Split
    seed: int
    actions: Sequence[str]
    script: str | None = None
    name_puzzle: bool = False


@lru_cache(maxsize=256)
def cached_options(game_id: str, options_json: bytes) -> GameOptions:
    return parse_options(load_game(game_id), options_json)


class Replayer:
    """Keeps the most recent live matches, each under a digest of the episode that led to it."""

    def __init__(
        self,
        capacity: int,
        before_start: Callable[[], object] = lambda: None,
        before_move: Callable[[], object] = lambda: None,
    ) -> None:
        self.matches: OrderedDict[bytes, Match] = OrderedDict()
        self.moves_played = 0
        self._capacity = capacity
        self._before_start = before_start
        self._before_move = before_move

    def position(self, game_id: str, task: Task) -> dict[str, Any]:
        key, match, actions = self.take(game_id, task)
        if match is None:
            self._before_start()
            game, options = load_game(game_id), cached_options(game_id, task.options)
            match = Match(game(), options, task.split, task.seed)
        for action in actions:
            self._before_move()
            match.play(action)
            self.moves_played += 1
        if task.script is not None:
            self._before_move()
        position = match.report(task.script, task.name_puzzle)
        self.keep(key, match)
        return position

    def take(self, game_id: str, task: Task) -> tuple[bytes, Match | None, Sequence[str]]:
        """The episode's key, the nearest match to it, and the moves which that match lacks."""
        parent, key = _digests(game_id, task)
        # Taken out while in use, so that a match which fails halfway is never seen again.
        if (match := self.matches.pop(key, None)) is not None:
            return key, match, ()
        if (match := self.matches.pop(parent, None)) is not None:
            return key, match, task.actions[-1:]
        return key, None, task.actions

    def keep(self, key: bytes, match: Match) -> None:
        if not match.done:
            self.matches[key] = match
            if len(self.matches) > self._capacity:
                self.matches.popitem(last=False)


def _digests(game_id: str, task: Task) -> tuple[bytes, bytes]:
    """Of the episode before its last move, and of the whole."""
    # 0xFF occurs in no UTF-8 text, so no two lists of moves are joined into the same bytes.
    parts = [f"{game_id} {task.split} {task.seed}".encode(), task.options]
    parts += map(str.encode, task.actions)
    digest = blake2b(b"\xff".join(parts[:-1]), digest_size=16)
    parent = digest.digest()
    digest.update(b"\xff" + parts[-1])
    return parent, digest.digest()
