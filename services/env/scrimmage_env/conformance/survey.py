"""Play TextArena's ids, and write what is found to the catalogue and to the docs.

Usage: python -m scrimmage_env.conformance.survey docs/reference/textarena.md [--ids 'Poker-*' ...]
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path

from scrimmage_env import nltk_data
from scrimmage_env.conformance.pages import write_pages
from scrimmage_env.conformance.playouts import LAZY, Playout, mean_score, play_out, win_rate
from scrimmage_env.conformance.suite import Examiner, two_replicas
from scrimmage_env.game import Game
from scrimmage_env.runtime.pool import Pool
from scrimmage_env.textarena.adapter import adapt
from scrimmage_env.textarena.catalogue import CATALOGUE_FILE, Entry, RandomPlay, catalogue
from scrimmage_env.textarena.inspection import can_inspect, inspect_id, registered_ids, source_of
from scrimmage_env.textarena.instances import Instance

# CPU-seconds for each id. The catalogue says how many games that came to.
RANDOM_SECONDS, OTHER_COUNTS_SECONDS, LAZY_SECONDS = 0.5, 0.3, 0.15
FEWEST_GAMES, MOST_GAMES = 5, 200
SCRIPTED_MOVES = 30
"""Those that are replayed in another process. Whole games are played in this one."""


def sample(
    game: type[Game], players: int, policy: str, fewest: int, seconds: float
) -> list[Playout]:
    """Games of seeds 0, 1, 2... until the time is up or one of them fails."""
    playouts = [play_out(game, players, 0, policy)]
    deadline = time.process_time() + seconds  # only now, as the first may load a dictionary
    while len(playouts) < MOST_GAMES and not playouts[-1].problem:
        if len(playouts) >= fewest and time.process_time() > deadline:
            break
        playouts.append(play_out(game, players, len(playouts), policy))
    return playouts


def play(entry: Entry) -> str:
    """Fills in `random_play` and `problem`, and says what each policy scored."""
    if "random" not in entry.scripts:
        entry.problem = "It has no random player."
        return entry.problem
    game, (default, *others) = adapt(entry), entry.counts
    random = {default: sample(game, default, "random", FEWEST_GAMES, RANDOM_SECONDS)}
    for count in others:
        random[count] = sample(game, count, "random", 2, OTHER_COUNTS_SECONDS / len(others))
    lazy = {name: sample(game, default, name, 2, LAZY_SECONDS / len(LAZY)) for name in LAZY}
    for count, playouts in random.items():
        # A lazy player may stall until the env's limit, but must not crash the game.
        crashes = [games[-1] for games in lazy.values() if count == default and games[-1].failed]
        if failed := next((p for p in [playouts[-1], *crashes] if p.problem), None):
            where = f"{failed.policy} play, {count} at the table, seed {failed.seed}"
            entry.problem = entry.problem or f"{failed.problem} ({where})"
            continue
        entry.random_play[count] = RandomPlay(
            games=len(playouts),
            score=round(mean_score(playouts), 3),
            win_rate=round(win_rate(playouts), 3),
            longest=max(max(playout.turns.values()) for playout in playouts),
        )
    samples = {"random": random[default], **lazy}.items()
    scores = (f"{name} {mean_score(games):.2f}/{len(games)}" for name, games in samples)
    return entry.problem or ", ".join(scores)


def obstacle(entry: Entry) -> str | None:
    if not source_of(entry.id):
        return "It is registered to a game that TextArena doesn't have."
    try:
        with redirect_stdout(None):
            Instance(entry.id, entry.players, 0)
    except ImportError:
        return "It imports a module that TextArena doesn't install."
    except FileNotFoundError:
        return "It needs data files that TextArena's package lacks."
    except Exception as error:
        return f"It raises {type(error).__name__} as it starts."
    return None


async def conformance_problem(replicas: Sequence[Pool], game_id: str) -> str | None:
    return await Examiner(replicas, game_id, scripted_moves=SCRIPTED_MOVES).find_problem()


async def examine(entries: Iterable[Entry]) -> None:
    with two_replicas() as replicas:
        for entry in entries:
            entry.reason = entry.reason or obstacle(entry)
            if not entry.reason and (problem := await conformance_problem(replicas, entry.id)):
                entry.reason = f"It fails conformance: {problem}"
            print(f"{entry.id}: {entry.reason or play(entry)}", flush=True)


def write_catalogue(entries: Iterable[Entry]) -> None:
    lines = ",\n".join(entry.model_dump_json(exclude_defaults=True) for entry in entries)
    written = CATALOGUE_FILE.with_suffix(".new")
    written.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
    written.replace(CATALOGUE_FILE)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scrimmage_env.conformance.survey")
    parser.add_argument("page", type=Path, help="the docs page whose tables are rewritten")
    parser.add_argument("--ids", nargs="+", default=["*"], help="only these. * matches anything")
    arguments = parser.parse_args()
    if not nltk_data.is_installed():
        sys.exit("Run the survey with NLTK_DATA set.")
    ids = [i for i in registered_ids() if any(fnmatchcase(i, given) for given in arguments.ids)]
    if not ids:
        sys.exit("TextArena has no such id.")
    if left := [game_id for game_id in ids if not can_inspect(game_id)]:
        print(f"Left as they were, since they need Python 3.12: {', '.join(left)}")
    known, fresh = catalogue(), {i: inspect_id(i) for i in ids if can_inspect(i)}
    # The workers read the file. If the survey is interrupted, it serves nothing new.
    unfinished = "The survey that would check it didn't finish."
    pending = {
        i: entry.model_copy(update={"reason": known[i].reason if i in known else unfinished})
        for i, entry in fresh.items()
    }
    write_catalogue((known | pending).values())
    asyncio.run(examine(fresh.values()))
    entries = [entry for i in registered_ids() if (entry := fresh.get(i) or known.get(i))]
    write_catalogue(entries)
    write_pages(arguments.page, entries)


if __name__ == "__main__":
    main()
