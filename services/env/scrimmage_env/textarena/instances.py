"""Give each episode a TextArena game of its own, with its own random numbers."""

import random
from array import array
from copy import copy, deepcopy
from functools import cache, lru_cache
from typing import Any

from scrimmage_env.splits import stable_hash
from scrimmage_env.textarena.modules import game_of, rules_of
from scrimmage_env.textarena.states import correct_states
from scrimmage_env.textarena_import import registered, textarena_module

WORD_LIST_SIZE = 100


class Instance:
    """TextArena draws from the global generators, so each call swaps this episode's state in."""

    def __init__(self, game_id: str, players: int, seed: int) -> None:
        correct_states()
        self._seed, self._steps = seed, 0
        template, word_lists = _template(game_id)
        self._seed_numpy()
        random.seed(seed)  # some games deal in their constructor, before they are given the seed
        # Loading a word list can take seconds, so a game that has one is copied instead.
        self.env = deepcopy(template, copy(word_lists)) if word_lists else _make(game_id)
        self.env.reset(num_players=players, seed=seed)
        self._save_generator()

    def step(self, move: str) -> bool:
        self._steps += 1
        self._seed_numpy()
        random.setstate((self._version, tuple(self._generator), self._gaussian))
        self.env.state.refusal = None
        done, _ = self.env.step(move)
        self._save_generator()
        return bool(done)

    def _save_generator(self) -> None:
        self._version, state, self._gaussian = random.getstate()
        self._generator = array("I", state)  # a tenth of the tuple's size

    def _seed_numpy(self) -> None:
        textarena_module("numpy.random").seed(stable_hash(self._seed, self._steps) % 2**32)


_opening = lru_cache(maxsize=64)(Instance)


def copy_of_opening(game_id: str, players: int, seed: int) -> Instance:
    """A group's episodes share a seed, so an opening that is slow to make is made once."""
    return deepcopy(_opening(game_id, players, seed), copy(_template(game_id)[1]))


def _make(game_id: str) -> Any:
    """With none of TextArena's wrappers."""
    spec = registered(game_id)
    module, _, name = spec.entry_point.partition(":")
    kind = rules_of(game_of(game_id)).env or getattr(textarena_module(module), name)
    return kind(**spec.kwargs)


@cache
def _template(game_id: str) -> tuple[Any, dict[int, Any]]:
    """A game that was never reset, and its word lists by `id`, which copies can share."""
    before = random.getstate()
    env = _make(game_id)
    if random.getstate() != before:
        return env, {}
    return env, {id(value): value for value in vars(env).values() if _is_word_list(value)}


def _is_word_list(value: object) -> bool:
    if isinstance(value, list | set | frozenset):
        return len(value) >= WORD_LIST_SIZE and isinstance(next(iter(value)), str)
    return hasattr(value, "is_english_word")
