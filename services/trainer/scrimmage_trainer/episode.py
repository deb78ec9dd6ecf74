"""Play one episode. Training, evaluation and the warm start all come through here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

from scrimmage.env_wire import Outcome, Position, Seat


@dataclass(frozen=True)
class Reply:
    ids: list[int]
    logprobs: list[float]
    alternatives: list[dict[int, float]] = field(default_factory=list)
    """The sampler's likeliest tokens at each position, where they were asked for."""
    cut_off: bool = False


@dataclass(frozen=True)
class Turn:
    observation: str
    context: list[int]
    """The ids between the previous reply and this one. They are never trained on."""
    reply: Reply
    move: str
    invalid: bool
    signals: dict[str, float]
    text: str | None = None
    """All that the reply said, where that is more than the move, as with a tool call."""
    played: str | None = None
    """What the game made of `move`, if it says."""


@dataclass(frozen=True)
class Trajectory:
    """One seat's side of an episode."""

    turns: list[Turn]
    final_observation: str
    outcome: Outcome
    score: float
    puzzle: str | None = None
    opponent_forfeited: bool = False
    out_of_tokens: bool = False

    @property
    def won(self) -> bool:
        """By its own play: the opponent's forfeit is counted apart."""
        return self.outcome == "win" and not self.opponent_forfeited

    @property
    def ids(self) -> list[int]:
        return [token for turn in self.turns for token in (*turn.context, *turn.reply.ids)]

    @property
    def loss_mask(self) -> list[int]:
        return [
            bit
            for turn in self.turns
            for bit in [0] * len(turn.context) + [1] * len(turn.reply.ids)
        ]

    @property
    def invalid_rate(self) -> float:
        return fmean(turn.invalid for turn in self.turns) if self.turns else 0.0


class Table(Protocol):
    """One episode's game."""

    async def start(self) -> Position: ...

    async def move(self, action: str) -> Position: ...


Policy = Callable[[list[int], Position], Awaitable[Reply | None]]
"""Replies to a prompt, or gives None if the prompt leaves the model no room."""


class Format(Protocol):
    """How text becomes tokens, and back: a `ChatFormat`, for a model."""

    def opening(self, observation: str) -> list[int]: ...

    def continuation(self, reply: list[int], observation: str) -> list[int]: ...

    def encode_reply(self, move: str) -> list[int]: ...

    def decode_reply(self, reply: list[int]) -> str: ...

    def move_in(self, text: str) -> str | None: ...


@dataclass
class Player:
    """One seat's conversation, which holds only what the game addressed to that seat."""

    policy: Policy
    chat: Format
    turns: list[Turn] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)

    async def take_turn(self, table: Table, position: Position) -> Position | None:
        """None if there was no room for a reply."""
        chat, turns, seen = self.chat, self.turns, position.observation
        context = chat.continuation(turns[-1].reply.ids, seen) if turns else chat.opening(seen)
        reply = await self.policy(self.ids + context, position)
        if reply is None:
            return None
        self.ids += context + reply.ids
        text = chat.decode_reply(reply.ids)
        move = chat.move_in(text)
        after = await table.move(move or "")
        invalid, more = after.invalid or move is None, None if text == move else text
        turns.append(
            Turn(seen, context, reply, move or "", invalid, after.signals, more, after.played)
        )
        return after


async def play_episode(
    table: Table,
    policy: Policy,
    chat: Format,
    max_turns: int,
    seat: int = 0,
    opponent: Player | None = None,
) -> Trajectory:
    learner = Player(policy, chat)
    position = await table.start()
    while not position.done:
        mover = opponent if opponent and position.player != seat else learner
        if mover is learner and len(learner.turns) == max_turns:
            return Trajectory(learner.turns, position.observation, "forfeit", 0.0)
        if after := await mover.take_turn(table, position):
            position = after
        elif mover is learner:
            return Trajectory(
                learner.turns, position.observation, "forfeit", 0.0, out_of_tokens=True
            )
        else:
            return Trajectory(learner.turns, "", "win", 1.0, opponent_forfeited=True)
    seats = position.seats or [Seat(outcome=position.outcome, score=position.score)]
    outcome = seats[seat].outcome or "forfeit"
    return Trajectory(
        learner.turns,
        position.observation if position.player == seat else "",
        outcome,
        seats[seat].score,
        position.puzzle,
        opponent_forfeited=outcome == "win" and any(each.outcome == "forfeit" for each in seats),
    )
