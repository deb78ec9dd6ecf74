"""Play one episode. Training, evaluation and the warm start all come through here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

from scrimmage.env_wire import Outcome, Position
from scrimmage_trainer.chat import ChatFormat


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


@dataclass(frozen=True)
class Trajectory:
    turns: list[Turn]
    final_observation: str
    outcome: Outcome
    score: float
    puzzle: str | None = None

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


async def play_episode(
    table: Table, policy: Policy, chat: ChatFormat, max_turns: int
) -> Trajectory:
    position = await table.start()
    ids: list[int] = []
    turns: list[Turn] = []
    while not position.done and len(turns) < max_turns:
        seen = position.observation
        context = chat.continuation(turns[-1].reply.ids, seen) if turns else chat.opening(seen)
        reply = await policy(ids + context, position)
        if reply is None:
            break
        ids += context + reply.ids
        move = chat.decode_reply(reply.ids)
        position = await table.move(move)
        turns.append(Turn(seen, context, reply, move, position.invalid, position.signals))
    if position.outcome is None:  # out of turns or of context
        return Trajectory(turns, position.observation, "forfeit", 0.0)
    return Trajectory(
        turns, position.observation, position.outcome, position.score, position.puzzle
    )
