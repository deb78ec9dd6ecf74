"""Play a TextArena id through the real Match, as its module has it now."""

import os
from functools import cache
from random import Random

import pytest

from scrimmage.schema.env import Position
from scrimmage_env.runtime.match import Match
from scrimmage_env.textarena.adapter import adapt
from scrimmage_env.textarena.inspection import NEWER_PYTHON, can_inspect, inspect_id
from scrimmage_env.textarena.modules import game_of
from tests.env.support import require_data_of

ONLY_NEWER = "TEST_ONLY_GAMES_FOR_NEWER_PYTHON"


@cache
def game_class(game_id):
    if not can_inspect(game_id):
        pytest.skip("a slow test runs this on a newer Python")
    if os.environ.get(ONLY_NEWER) and game_of(game_id) not in NEWER_PYTHON:
        pytest.skip("the older Python runs this")
    require_data_of(game_id)
    return adapt(inspect_id(game_id))


class Table:
    """One episode. `env` is TextArena's own, to read secrets from or to set a position up in."""

    def __init__(self, game_id, seed=0, players=None, split="train"):
        game = game_class(game_id)
        options = {"players": players} if players and game.player_counts else {}
        self.match = Match(game(), game.Options(**options), split, seed)
        assert players in (None, self.match.players)
        self.env = self.match.game._env
        self.rng = Random(f"player {seed}")
        self.history = [self.position]

    @property
    def position(self):
        return Position.model_validate(self.match.position)

    @property
    def state(self):
        return self.env.state.game_state

    @property
    def player(self):
        return self.match.position["player"]

    @property
    def done(self):
        return self.match.done

    @property
    def outcomes(self):
        return [seat.outcome for seat in self.position.seats or [self.position]]

    @property
    def scores(self):
        return [seat.score for seat in self.position.seats or [self.position]]

    def play(self, *moves):
        """The position after the last of them."""
        for move in moves:
            self.match.play(move)
            self.history.append(self.position)
        return self.history[-1]

    def scripted(self, script="random"):
        """The script's move, which isn't played."""
        return self.match.game.scripted_move(script, self.rng)

    def finish(self, script="random"):
        while not self.done:
            move = self.scripted(script)
            assert not self.play(move).invalid, (move, self.position.observation)
        return self.position

    def seen(self, seat):
        """All that the seat has been shown, which it is only when its turn comes."""
        return "\n".join(shown.observation for shown in self.history if shown.player == seat)
