"""Play one episode. Training, evaluation and the warm start all come through here."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Protocol

from scrimmage.schema.env import Outcome, Position, Seat
from scrimmage.schema.results import EpisodeStopReason

Chat = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Completion:
    ids: list[int]
    logprobs: list[float]
    """Of each sampled token."""
    top_logprobs: list[dict[int, float]] = field(default_factory=list)
    """The sampler's likeliest tokens at each position, where they were asked for."""
    cut_off: bool = False
    forced: range = range(0)
    """The part of `ids` that was written for the model, and so is never trained on."""

    @classmethod
    def to_imitate(cls, ids: list[int], forced: int = 0) -> "Completion":
        return cls(ids, [0.0] * (len(ids) - forced), forced=range(forced))

    @property
    def sampled_ids(self) -> list[int]:
        return self.ids[: self.forced.start] + self.ids[self.forced.stop :]

    @property
    def loss_mask(self) -> list[int]:
        forced = self.forced
        return [1] * forced.start + [0] * len(forced) + [1] * (len(self.ids) - forced.stop)


@dataclass(frozen=True)
class Turn:
    observation: str
    context: list[int]
    """The ids between the previous reply and this one. They are never trained on."""
    reply: Completion
    move: str
    invalid: bool
    signals: dict[str, float]
    text: str | None = None
    """All that the reply said, where that is more than the move, as with a tool call."""
    played: str | None = None
    """What the game made of `move`, if it says."""
    rewind: int = 0
    """How many of the ids before `context` this turn doesn't see, such as the last thought."""
    messages: Chat = ()
    """A dataset row's chat before `observation`."""


class Branch(NamedTuple):
    """A context that only ever grew. It trains the replies that were sampled in it."""

    ids: list[int]
    loss_mask: list[int]


@dataclass(frozen=True)
class Trajectory:
    """One seat's side of an episode."""

    turns: list[Turn]
    final_observation: str
    outcome: Outcome
    score: float
    puzzle: str | None = None
    opponent_forfeited: bool = False
    """Whether this seat won, or among three or more drew, but only by another's forfeit."""
    stop_reason: EpisodeStopReason = "game_over"
    seat: int = 0
    role: str | None = None

    @classmethod
    def of(cls, prompt: list[int], reply: list[int]) -> "Trajectory":
        """Tokens to score, which no game has seen."""
        turn = Turn("", prompt, Completion.to_imitate(reply), "", False, {})
        return cls([turn], "", "draw", 0.0)

    @property
    def won(self) -> bool:
        """By its own play: the opponent's forfeit is counted apart."""
        return self.outcome == "win" and not self.opponent_forfeited

    @property
    def out_of_tokens(self) -> bool:
        return self.stop_reason == "token_limit"

    @cached_property
    def branches(self) -> list[Branch]:
        """One, unless a turn rewinds."""
        branches = [Branch([], [])]
        for turn in self.turns:
            if turn.rewind:
                kept = branches[-1].ids[: -turn.rewind]
                branches.append(Branch(kept, [0] * len(kept)))
            branches[-1].ids.extend(turn.context + turn.reply.ids)
            branches[-1].loss_mask.extend([0] * len(turn.context) + turn.reply.loss_mask)
        return branches

    @property
    def ids(self) -> list[int]:
        """The context at the end."""
        return self.branches[-1].ids

    @property
    def loss_mask(self) -> list[int]:
        return self.branches[-1].loss_mask

    @property
    def rewound_tokens(self) -> int:
        return sum(turn.rewind for turn in self.turns)

    @property
    def sampled_tokens(self) -> int:
        return sum(len(turn.reply.logprobs) for turn in self.turns)

    @property
    def invalid_rate(self) -> float:
        return fmean(turn.invalid for turn in self.turns) if self.turns else 0.0


class EnvSession(Protocol):
    """One episode's game."""

    async def start(self) -> Position: ...

    async def move(self, action: str) -> Position: ...


Policy = Callable[[list[int], Position], Awaitable[Completion | None]]
"""Replies to a prompt, or gives None if the prompt leaves the model no room."""


class Format(Protocol):
    """How text becomes tokens, and back: a `ChatFormat`, for a model."""

    def opening(self, observation: str, messages: Chat | None = None) -> list[int]: ...

    def continuation(self, reply: list[int], observation: str) -> list[int]: ...

    def retell(self, reply: list[int]) -> tuple[int, list[int]]: ...

    def demonstrate(self, move: str) -> Completion: ...

    def decode_reply(self, reply: list[int]) -> str: ...

    def move_in(self, text: str) -> str | None: ...


def next_context(
    chat: Format, turns: list[Turn], observation: str, messages: Chat | None = None
) -> tuple[int, list[int]]:
    """The `rewind` and the `context` of the turn after these."""
    if not turns:
        return 0, chat.opening(observation, messages)
    reply = turns[-1].reply.ids
    rewind, retold = chat.retell(reply)
    return rewind, retold + chat.continuation(reply, observation)


@dataclass
class Player:
    """One seat's conversation, which holds only what the game addressed to that seat."""

    policy: Policy
    chat: Format
    turns: list[Turn] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    max_turns: int | None = None
    """It forfeits when it is asked for a turn more."""

    async def take_turn(self, session: EnvSession, position: Position) -> Position | None:
        """None if there was no room for a reply."""
        chat, turns, seen = self.chat, self.turns, position.observation
        rewind, context = next_context(chat, turns, seen, position.messages)
        prompt = self.ids[: len(self.ids) - rewind] + context
        reply = await self.policy(prompt, position)
        if reply is None:
            return None
        self.ids = prompt + reply.ids
        text = chat.decode_reply(reply.ids)
        move = chat.move_in(text)
        after = await session.move(move or "")
        invalid, more = after.invalid or move is None, None if text == move else text
        turn = Turn(
            seen, context, reply, move or "", invalid, after.signals, more, after.played, rewind
        )
        turns.append(replace(turn, messages=position.messages) if position.messages else turn)
        return after


async def play_seats(
    session: EnvSession, seated: Mapping[int, Player], scored: Collection[int] = ()
) -> dict[int, Trajectory]:
    """Each seat's side of one episode. The first player also moves for a seat that is empty.

    A seat that reaches a limit forfeits. Among three or more it then stays silent while the rest
    play on, for as long as any of the `scored` seats is left. By default those are all.
    """
    position, mover = await session.start(), None
    stopped: dict[int, Trajectory] = {}
    while not position.done:
        mover = position.player if position.player in seated else next(iter(seated))
        if mover in stopped:
            position = await session.move("")
            continue
        player = seated[mover]
        has_turns = len(player.turns) != player.max_turns
        if has_turns and (after := await player.take_turn(session, position)):
            position = after
            continue
        reason: EpisodeStopReason = "token_limit" if has_turns else "turn_limit"
        stopped[mover] = Trajectory(
            player.turns, position.observation, "forfeit", 0.0, stop_reason=reason
        )
        if len(seated) <= 2 or stopped.keys() >= set(scored or seated):
            break
    return _sides(position, mover, seated, stopped)


def _sides(
    last: Position,
    mover: int | None,
    seated: Mapping[int, Player],
    stopped: Mapping[int, Trajectory],
) -> dict[int, Trajectory]:
    seats = dict(enumerate(last.seats or [Seat(outcome=last.outcome, score=last.score)]))
    if not last.done:
        seats = dict.fromkeys(seated, Seat(outcome="win", score=1.0))
    outcomes: dict[int, Outcome] = {
        at: "forfeit" if at in stopped else seat.outcome or "forfeit" for at, seat in seats.items()
    }
    given = ("win", "draw") if len(seats) > 2 else ("win",)
    # A player who went out earlier takes nothing from a win over those who stayed.
    by_forfeit = not last.truncated and (
        (mover is not None and outcomes[mover] == "forfeit")
        or any(set(outcomes.values()) == {outcome, "forfeit"} for outcome in given)
    )
    reason: EpisodeStopReason = "move_limit" if last.truncated else "game_over"
    reason = "opponent_forfeit" if by_forfeit else reason

    def side(at: int) -> Trajectory:
        outcome = outcomes[at]
        played = stopped.get(at) or Trajectory(
            seated[at].turns,
            last.observation if last.player == at else "",
            outcome,
            seats[at].score,
            opponent_forfeited=by_forfeit and outcome in given,
            stop_reason="invalid_moves" if outcome == "forfeit" else reason,
        )
        return replace(played, puzzle=last.puzzle, seat=at, role=seats[at].role)

    return {at: side(at) for at in seated}
