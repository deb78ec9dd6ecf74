"""One `Game` for every TextArena id."""

import re
from collections.abc import Sequence
from random import Random
from typing import ClassVar

from scrimmage.schema.env import GameInfo, Outcome, Seat, Split
from scrimmage_env import nltk_data
from scrimmage_env.game import Game, GameOptions, Reply, Unavailable, seats_after_forfeit
from scrimmage_env.textarena.catalogue import NEEDS_NEWER_PYTHON, Entry
from scrimmage_env.textarena.instances import Instance, copy_of_opening
from scrimmage_env.textarena.messages import read_move, shown_to
from scrimmage_env.textarena.modules import rules_of
from scrimmage_env.textarena_import import has_forfeited, registered

SEED_OFFSETS = {"train": 0, "eval": 2**63, "test": 2**64}
"""A train seed is TextArena's own seed."""
ADDRESS = re.compile(r" at 0x[0-9a-f]+")
SCORES: dict[Outcome, float] = {"win": 1.0, "draw": 0.5, "loss": 0.0}


class ArenaGame(Game):
    entry: ClassVar[Entry]
    retries = None  # each game has its own allowance

    @classmethod
    def check_installed(cls) -> None:
        if cls.entry.obstacle() == NEEDS_NEWER_PYTHON:
            raise Unavailable(NEEDS_NEWER_PYTHON)
        if cls.entry.nltk and not nltk_data.is_installed():
            raise Unavailable(nltk_data.MISSING)

    @classmethod
    def describe(cls, game_id: str, options: GameOptions | None = None) -> GameInfo:
        info, entry = super().describe(game_id, options), cls.entry
        info.default_script = None  # jobs that name no opponent or teacher get none of these
        info.revision, info.checked = entry.revision, entry.checked(info.players)
        info.corrections = entry.corrections
        if entry.sound_from is None or info.players < entry.sound_from:
            info.unsound = entry.unsound
        if played := entry.random_play.get(info.players):
            info.random_score, info.random_win_rate = played.score, played.win_rate
            info.longest = played.longest
        return info

    def start(self, options: GameOptions, split: Split, seed: int) -> Reply:
        self._rules = rules_of(self.entry.game)
        self._seats = range(self.count_players(options))
        create = copy_of_opening if self._rules.slow_start else Instance
        self._instance = create(self.entry.id, len(self._seats), SEED_OFFSETS[split] + seed)
        self._env = self._instance.env
        wrappers = registered(self.entry.id).default_wrappers
        self._adds_brackets = any(
            wrapper.__name__ == "ActionFormattingWrapper" for wrapper in wrappers
        )
        reply = self._observe()
        self.puzzle = ADDRESS.sub("", f"{reply.observation}{self._env.state.game_state!r}")
        return reply

    def step(self, move: str) -> Reply:
        mover = self._env.state.current_player_id
        move, played = read_move(move, self._rules, self.chat, self._adds_brackets)
        done = self._instance.step(move)
        reply, state = self._observe(), self._env.state
        reply.invalid, reply.played = state.refusal is not None, played
        reply.signals = self._rules.measure(state.game_state, move, reply.invalid)
        # Three or more play on after a forfeit, for as long as the game leaves that player out.
        few = len(self._seats) <= 2
        out = mover if few else reply.player
        if has_forfeited(self._env, out) and (few or not done):
            seats = seats_after_forfeit(len(self._seats), out, self.cooperative)
            self._finish(reply, seats, self._forfeit_notice(out, mover == out == reply.player))
        elif done:
            rewards = [float(state.rewards[seat]) for seat in self._seats]
            seats = _ranked(rewards) if len(rewards) > 1 else [_scored(rewards[0])]
            self._finish(reply, seats, state.game_info[reply.player].get("reason") or "")
        return reply

    def scripted_move(self, script: str, rng: Random) -> str:
        play = self._rules.random_move if script == "random" else self._rules.scripts[script]
        assert play is not None
        return play(self._env, rng)

    def _observe(self) -> Reply:
        player, messages = self._env.get_observation()
        return Reply(shown_to(player, messages, self.chat), player=player)

    def _forfeit_notice(self, seat: int, with_reason: bool) -> str:
        """In place of the game's last word, which may tell of a turn limit or another winner."""
        refusal = self._env.state.refusal
        why = f"Invalid Move: {refusal.reason}" if refusal and with_reason else ""
        return why if len(self._seats) == 1 else f"Player {seat} forfeits. {why}".strip()

    def _finish(self, reply: Reply, seats: Sequence[Seat], reason: str) -> None:
        reply.observation = f"{reply.observation}\n{reason}".strip("\n")
        ended = [self._seated(number, seat) for number, seat in enumerate(seats)]
        if len(ended) == 1:
            reply.outcome, reply.score = ended[0].outcome, ended[0].score
        else:
            reply.seats = ended

    def _seated(self, number: int, seat: Seat) -> Seat:
        role = str(self._env.state.game_info[number]["role"])
        seat = Seat(outcome="forfeit") if has_forfeited(self._env, number) else seat
        return seat if role == f"Player {number}" else seat.model_copy(update={"role": role})


def _scored(reward: float) -> Seat:
    return Seat(outcome="win" if reward == 1 else "loss", score=max(0.0, reward))


def _ranked(rewards: list[float]) -> list[Seat]:
    best: Outcome = "draw" if len(set(rewards)) == 1 else "win"
    outcomes: list[Outcome] = [best if reward == max(rewards) else "loss" for reward in rewards]
    return [Seat(outcome=outcome, score=SCORES[outcome]) for outcome in outcomes]


def adapt(entry: Entry) -> type[Game]:
    """Made from the catalogue alone, so that a server can describe it."""
    shared = {"players", "player_counts", "chat", "scripts", "signals"}
    attributes = {"entry": entry, "description": f"TextArena's {entry.game}."}
    return type(entry.game, (ArenaGame,), attributes | entry.model_dump(include=shared))
