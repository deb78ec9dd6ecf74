"""What a diagnosis needs to know of a group, in counts that add up over groups."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scrimmage_trainer.episode import Trajectory, Turn
from scrimmage_trainer.rollout.baselines import Peers, peers_among


class Frequencies(NamedTuple):
    counts: Counter[str]
    total: int
    commonest: str

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Frequencies":
        counts = Counter(texts)
        return cls(counts, counts.total(), max(counts, key=counts.__getitem__, default=""))


class Tally(NamedTuple):
    episodes: int
    out_of_tokens: int
    opponent_forfeits: int
    turns: int
    invalid: int
    cut_off: int
    cut_off_and_invalid: int

    @classmethod
    def of(cls, groups: Sequence["Played"]) -> "Tally":
        return cls(*map(sum, zip(*(group.tally for group in groups), strict=True)))


@dataclass(frozen=True)
class Played:
    """A group's trajectories, of all its trained seats, and their rewards.

    It is judged again with each later group, so what takes a pass over its turns is cached.
    """

    episodes: Sequence[Trajectory]
    rewards: Sequence[float]

    @cached_property
    def compared(self) -> list[Peers]:
        """The seats that moved in two episodes or more."""
        return [p for p in peers_among(self.episodes, self.rewards) if len(p.rewards) > 1]

    @cached_property
    def tied(self) -> bool:
        return not any(peers.has_signal for peers in self.compared)

    @cached_property
    def held(self) -> bool:
        """A seat won or drew throughout. A tie on that is no fault: there may be nothing better."""
        return any(
            all(e.outcome in ("win", "draw") and not e.opponent_forfeited for e in p.trajectories)
            for p in self.compared
        )

    @cached_property
    def repeats(self) -> bool:
        """Whether each seat made the same moves in all its episodes."""
        return all(len(set(map(_moves, peers.trajectories))) == 1 for peers in self.compared)

    @cached_property
    def tally(self) -> Tally:
        turns = [turn for episode in self.episodes for turn in episode.turns]
        return Tally(
            episodes=len(self.episodes),
            out_of_tokens=sum(episode.out_of_tokens for episode in self.episodes),
            opponent_forfeits=sum(episode.opponent_forfeited for episode in self.episodes),
            turns=len(turns),
            invalid=sum(turn.invalid for turn in turns),
            cut_off=sum(turn.reply.cut_off for turn in turns),
            cut_off_and_invalid=sum(turn.reply.cut_off and turn.invalid for turn in turns),
        )

    @cached_property
    def moves(self) -> Frequencies:
        """As the game read them, since a model can wrap one move in ever new words."""
        return Frequencies.of(t.played for e in self.episodes for t in e.turns if t.played)

    @cached_property
    def replies(self) -> Frequencies:
        return Frequencies.of(_reply(turn) for e in self.episodes for turn in e.turns)


def dominant_move(groups: Sequence[Played]) -> tuple[str, float]:
    """The move that makes up over half of all, if any does, and its share.

    Where the game read too few moves to judge by, or doesn't say, the replies are compared.
    """
    found = [group.moves for group in groups]
    if 2 * sum(moves.total for moves in found) < sum(len(group.episodes) for group in groups):
        found = [group.replies for group in groups]
    # A move with over half of all has over half of some group's.
    candidates = {moves.commonest for moves in found}
    count, move = max((sum(moves.counts[move] for moves in found), move) for move in candidates)
    return move, count / sum(moves.total for moves in found)


def _moves(episode: Trajectory) -> tuple[str, ...]:
    played = tuple(turn.played for turn in episode.turns if turn.played)
    return played or tuple(map(_reply, episode.turns))


def _reply(turn: Turn) -> str:
    return (turn.move or turn.text or "").strip()
