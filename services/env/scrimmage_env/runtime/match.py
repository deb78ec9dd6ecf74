"""One live episode: a game, under the rules that hold for every game."""

from dataclasses import replace
from math import isfinite
from random import Random
from typing import Any, get_args

from pydantic_core import to_json

from scrimmage.errors import suggest
from scrimmage.schema.env import Outcome, Seat, Split, ToolCall
from scrimmage_env.errors import EpisodeError
from scrimmage_env.game import NO_PLAYER_GIVEN, Game, GameOptions, Reply, seats_after_forfeit
from scrimmage_env.limits import MAX_MOVES
from scrimmage_env.moves import without_thinking
from scrimmage_env.splits import stable_hash
from scrimmage_env.tools import BadCall, tools_of

OUTCOMES = get_args(Outcome)
OUTCOME_RULE = f"an outcome must be one of {', '.join(OUTCOMES)}"


class Match:
    """`position` has the fields of the wire's `Position`, which is too slow to build per move."""

    def __init__(
        self, game: Game, options: GameOptions, split: Split, seed: int, opening: Any = ...
    ) -> None:
        """`opening` is what `start` gave, if it has been awaited already."""
        self.game = game
        self._tools = tools_of(type(game))
        self.players = game.count_players(options)
        self.done = False
        self._origin = (split, seed)
        self._moves = 0
        self._invalid_in_a_row: list[int] = []  # who made each
        self._truncated = False
        self._score = 0.0
        opening = game.start(options, split, seed) if opening is ... else opening
        _require(isinstance(opening, Reply), "start must return a Reply", opening)
        self.position = self._settle(opening)

    def play(self, action: str) -> None:
        self.record(self.answer(action))

    def answer(self, action: str) -> Any:
        """What the game makes of a move. It must be awaited if the game is async, and recorded."""
        if self.done:
            message = f"The game ended at move {self._moves}. Send no moves after that."
            raise EpisodeError("game_over", message)
        if not self._tools:
            return self.game.step(without_thinking(action))
        try:
            return self._use_tools(action)
        except BadCall as error:
            return Reply(str(error), invalid=True)

    def record(self, reply: Any) -> None:
        mover = self.position["player"]
        if not isinstance(reply, Reply):
            _require(bool(self._tools), "step must return a Reply", reply)
            reply = Reply(
                reply if isinstance(reply, str) else to_json(reply).decode(), player=mover
            )
        if reply.invalid and reply.player is NO_PLAYER_GIVEN:
            reply = replace(reply, player=mover)
        self._moves += 1
        self._invalid_in_a_row = [*self._invalid_in_a_row, mover] if reply.invalid else []
        if reply.outcome is None and reply.seats is None:
            reply = self._call_time(reply, mover)
        self.position = self._settle(reply)

    def scripted_move(self, script: str) -> str | None:
        if script not in self.game.scripts:
            message = f"The game has no such scripted player. {suggest(script, self.game.scripts)}"
            raise EpisodeError("unknown_script", message)
        if self.done:
            return None
        move = self.game.scripted_move(script, Random(stable_hash(*self._origin, self._moves)))
        _require(isinstance(move, str), "a scripted move must be text", move)
        return move

    def report(self, script: str | None, name_puzzle: bool) -> dict[str, Any]:
        """The position, with what a caller has asked for besides."""
        position = self.position
        if script is not None:
            position = {**position, "scripted_move": self.scripted_move(script)}
        return {**position, "puzzle": self._puzzle()} if name_puzzle else position

    def _puzzle(self) -> str | None:
        puzzle = self.game.puzzle
        return None if puzzle is None else f"{stable_hash('puzzle', puzzle):016x}"

    def _use_tools(self, action: str) -> Any:
        said, names = without_thinking(action), ", ".join(self._tools)
        if call := ToolCall.in_move(action):
            if call.name not in self._tools:
                raise BadCall(f"There is no tool '{call.name[:100]}'. The tools are: {names}.")
            return self._tools[call.name].run(self.game, call)
        if said.strip() and type(self.game).step is not Game.step:
            return self.game.step(said)
        raise BadCall(f"Make exactly one well-formed tool call. The tools are: {names}.")

    def _call_time(self, reply: Reply, mover: int) -> Reply:
        """End an episode that the game would let go on for ever."""
        retries, alone = self.game.retries, self.players == 1
        if retries is not None and self._invalid_in_a_row.count(mover) > retries:
            seats = seats_after_forfeit(self.players, mover, self.game.cooperative)
            return replace(reply, outcome="forfeit") if alone else replace(reply, seats=seats)
        if self._moves >= MAX_MOVES:
            self._truncated = True
            seat = (
                Seat(outcome="loss") if self.game.cooperative else Seat(outcome="draw", score=0.5)
            )
            seats = [seat] * self.players
            return replace(reply, outcome="loss") if alone else replace(reply, seats=seats)
        return reply

    def _settle(self, reply: Reply) -> dict[str, Any]:
        outcome, score, seats = reply.outcome, reply.score, None
        _require(isinstance(reply.observation, str), "an observation must be text", reply)
        _require(isinstance(reply.played, str | None), "the move played must be text", reply)
        _require(reply.player in range(self.players), "the next player must have a seat", reply)
        if self.players > 1:
            ended = reply.seats or [Seat()] * self.players
            proper = len(ended) == self.players and all(seat.outcome for seat in ended)
            rule = f"it must end with {self.players} seats, each with an outcome"
            _require(proper or not (outcome or reply.seats), rule, reply)
            seats = [s.model_dump() | {"score": _seat_credit(s)} for s in ended]
            outcome, score = ended[0].outcome, seats[0]["score"]
        _require(outcome is None or outcome in OUTCOMES, OUTCOME_RULE, outcome)
        if score is None:
            score = 1.0 if outcome == "win" else self._score
        self._score = _credit(outcome, score)
        self.done = outcome is not None
        return {
            "observation": reply.observation,
            "player": int(reply.player),
            "done": self.done,
            **({"truncated": True} if self._truncated else {}),
            "invalid": bool(reply.invalid),
            "played": reply.played,
            "outcome": outcome,
            "score": self._score,
            "signals": self._signals(reply.signals) if self._moves else {},
            "seats": seats,
            "scripted_move": None,
            "puzzle": self._puzzle() if self.done else None,
        }

    def _signals(self, given: dict[str, float]) -> dict[str, float]:
        signals = {name: float(given.get(name, 0.0)) for name in self.game.signals}
        _require(given.keys() <= signals.keys(), "signals must be declared", given)
        _require(all(map(isfinite, signals.values())), "signals must be finite", given)
        return signals


def _seat_credit(seat: Seat) -> float:
    is_full = seat.outcome == "win" and "score" not in seat.model_fields_set
    return _credit(seat.outcome, 1.0 if is_full else seat.score)


def _credit(outcome: Outcome | None, score: float) -> float:
    _require(0 <= score <= 1, "a score must lie in [0, 1]", score)
    return 0.0 if outcome == "forfeit" else float(score)


def _require(holds: bool, rule: str, got: object) -> None:
    if not holds:
        raise EpisodeError("game_failed", f"The game broke a rule: {rule}, but it gave {got!r}.")
