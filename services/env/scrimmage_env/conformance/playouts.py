"""Play TextArena ids to their end, at random and lazily, and print what each policy earns.

Usage: python -m scrimmage_env.conformance.playouts KuhnPoker-v0 --games 100
"""

import argparse
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

from scrimmage.errors import suggest
from scrimmage.schema.env import Seat
from scrimmage_env.conformance.moves import guess_move
from scrimmage_env.game import Game
from scrimmage_env.runtime.match import Match
from scrimmage_env.textarena.adapter import adapt
from scrimmage_env.textarena.catalogue import NEEDS_NEWER_PYTHON
from scrimmage_env.textarena.inspection import can_inspect, inspect_id, registered_ids

Policy = Callable[[Match, list[str], list[str], Random], str]
"""From the match, all that the mover has been shown and all that they have said, to a message."""
OPTIONS_NAMED = 12


def _random(match: Match, seen: list[str], said: list[str], rng: Random) -> str:
    return match.game.scripted_move("random", rng)


def _every_option(match: Match, seen: list[str], said: list[str], rng: Random) -> str:
    """The last is a fair draw, so this earns what random play does unless the others count."""
    *others, last = (_random(match, seen, said, rng) for _ in range(OPTIONS_NAMED))
    return " ".join([*dict.fromkeys(move for move in others if move != last), last])


LAZY: dict[str, Policy] = {
    "silence": lambda *_: "",
    "one-move": lambda match, seen, said, rng: said[0] if said else _random(match, seen, said, rng),
    "every-option": _every_option,
    "blind": lambda match, seen, said, rng: guess_move(seen, [], rng),
}


@dataclass
class Playout:
    seed: int
    policy: str
    turns: Counter[int] = field(default_factory=Counter)
    seats: list[Seat] = field(default_factory=list)
    """Those of the policy under test: one for a lazy policy, and all of them otherwise."""
    problem: str | None = None
    """A crash, a scripted move that was refused, or a game that the env had to cut off."""

    @property
    def failed(self) -> bool:
        return not self.seats


@contextmanager
def _quietly() -> Iterator[None]:
    """Some games print as they go."""
    with redirect_stdout(None):
        yield


@_quietly()
def play_out(game: type[Game], players: int, seed: int, policy: str = "random") -> Playout:
    """A lazy policy takes one seat, which the seed picks. Any other is a script, in every seat."""
    # Seeded as the game is, a player would draw its secret.
    playout, rng = Playout(seed, policy), Random(f"player {seed}")
    lazy_seat = seed % players if policy in LAZY else None
    script = "random" if policy in LAZY else policy
    seen: list[list[str]] = [[] for _ in range(players)]
    said: list[list[str]] = [[] for _ in range(players)]
    try:
        options = game.Options.model_validate({"players": players} if game.player_counts else {})
        match = Match(game(), options, "train", seed)
        while not match.done:
            mover = match.position["player"]
            seen[mover].append(match.position["observation"])
            if mover == lazy_seat:
                move = LAZY[policy](match, seen[mover], said[mover], rng)
            else:
                move = match.game.scripted_move(script, rng)
            said[mover].append(move)
            playout.turns[mover] += 1
            match.play(move)
            if match.position["invalid"] and mover != lazy_seat:
                answer = match.position["observation"][-300:]
                playout.problem = f"The move {move!r} was refused: {answer!r}"
                return playout
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        file = "/".join(place.filename.split("/")[-2:])
        playout.problem = f"{error!r} at {file}:{place.lineno}"
        return playout
    end = match.position
    seats = [Seat(outcome=s["outcome"], score=s["score"]) for s in end["seats"] or [end]]
    playout.seats = seats if lazy_seat is None else [seats[lazy_seat]]
    if end.get("truncated"):
        playout.problem = "It didn't end within the env's limit on moves."
    return playout


def mean_score(playouts: Sequence[Playout]) -> float:
    return fmean([seat.score for playout in playouts for seat in playout.seats] or [0])


def win_rate(playouts: Sequence[Playout]) -> float:
    return fmean(seat.outcome == "win" for playout in playouts for seat in playout.seats)


def report(playouts: Sequence[Playout]) -> str:
    lines = []
    if ended := [playout for playout in playouts if playout.seats]:
        moves = [playout.turns.total() for playout in ended]
        seats = zip(*(playout.seats for playout in ended), strict=True)
        outcomes = " | ".join(_tally(Counter(str(s.outcome) for s in seat)) for seat in seats)
        length = f"{min(moves)} to {max(moves)} moves"
        lines.append(f"score {mean_score(ended):.3f}, {length}: {outcomes}")
    if failed := [playout for playout in playouts if playout.problem]:
        first = failed[0]
        where = f"seed {first.seed}, move {first.turns.total()}"
        lines.append(f"{len(failed)} FAILED, first at {where}: {first.problem}")
    return "\n    ".join(lines)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scrimmage_env.conformance.playouts")
    parser.add_argument("ids", nargs="+", metavar="ID")
    parser.add_argument("--games", type=int, default=20, help="for each policy and player count")
    parser.add_argument("--players", type=int, nargs="+", help="default: every count allowed")
    parser.add_argument("--policies", nargs="+", help=f"scripts, or any of {', '.join(LAZY)}")
    arguments = parser.parse_args()
    for game_id in arguments.ids:
        if game_id not in registered_ids():
            parser.error(f"TextArena has no id '{game_id}'. {suggest(game_id, registered_ids())}")
        if not can_inspect(game_id):
            parser.error(f"{game_id}: {NEEDS_NEWER_PYTHON}")
        game = adapt(entry := inspect_id(game_id))
        for players in (n for n in entry.counts if n in (arguments.players or [n])):
            print(f"{game_id} for {players}")
            for policy in arguments.policies or [*entry.scripts, *LAZY]:
                seeds = range(arguments.games)
                playouts = [play_out(game, players, seed, policy) for seed in seeds]
                print(f"  {policy}: {report(playouts)}", flush=True)


if __name__ == "__main__":
    main()
