"""`scrimmage games`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scrimmage.errors import ScrimmageError, suggest
from scrimmage.text import printable

if TYPE_CHECKING:
    import httpx

    from scrimmage.schema.env import GameInfo

EnvUrl = Annotated[str | None, typer.Option(help="A running env. Without it, one is started.")]
CHECKS = {
    "unchecked": "no. It hasn't been played to its end with legal moves",
    "played": "played to its end many times, with legal random moves",
    "verified": "played to its end many times, and verified against an independent judge",
}
LEGEND = """
played     Played to its end many times, with legal random moves.
verified   Played, and its outcomes agree with an independent judge.
unchecked  Not played to its end with legal moves.
unsound    Its rewards can't be trusted.
*          Faults of the original game are corrected.
Random     The mean score of random play.
For a game's faults, corrections and options, run: scrimmage games ID"""


def games(
    game: Annotated[str | None, typer.Argument(help="Show this game's checks and options.")] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Include variants, and unavailable games.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print all that the env says.")] = False,
    env_url: EnvUrl = None,
) -> None:
    """List the games, or describe one."""
    from scrimmage.schema.env import GameList

    with connect_to_env(env_url) as env:
        listing = GameList.model_validate_json(env.get("/v1/games").raise_for_status().content)
    by_id = {game.id: game for game in listing.data}
    if game is not None and game not in by_id:
        raise ScrimmageError(f"There is no game '{game}'. {suggest(game, by_id)}")
    if as_json:
        typer.echo((by_id[game] if game else listing).model_dump_json(indent=2))
    elif game:
        _show_game(by_id[game])
    else:
        _show_list(listing.data, show_all)


@contextmanager
def connect_to_env(env_url: str | None) -> Iterator["httpx.Client"]:
    import httpx
    from pydantic import ValidationError

    from scrimmage.process.servers import scratch_env

    with ExitStack() as stack:
        url = env_url
        if url is None:
            url = stack.enter_context(scratch_env()).url
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=bool(env_url)) as env:
                yield env
        except (httpx.HTTPError, httpx.InvalidURL, ValidationError) as error:
            reason = str(error).partition("\n")[0]
            raise ScrimmageError(f"No Scrimmage env answers at {url}: {reason}") from None


def _show_list(listed: list["GameInfo"], show_all: bool) -> None:
    available = [game for game in listed if game.available]
    prefixes = tuple(f"{game.id}-" for game in available if game.checked)
    main = [game for game in available if not (game.checked and game.id.startswith(prefixes))]
    shown = listed if show_all else main
    # Two tables, as the longest ids would leave five columns no room.
    if checked := [game for game in shown if game.available and game.checked]:
        figures = [
            (game.id, _counts(game), _verdict(game), _random_score(game), game.description)
            for game in checked
        ]
        _show_table(("Game", "Players", "Checked", "Random", "About"), figures, wrap=show_all)
    if others := [game for game in shown if game not in checked]:
        rows = [
            (game.id, _counts(game), game.description)
            if game.available
            else (game.id, "", f"Unavailable. {game.reason}")
            for game in others
        ]
        _show_table(("Game", "Players", "About"), rows, wrap=show_all)
    if len(shown) < len(listed):
        variants, unavailable = len(available) - len(main), len(listed) - len(available)
        typer.echo(f"\nAdd --all for {variants} variants, and {unavailable} unavailable games.")
    if checked:
        typer.echo(LEGEND)


def _show_game(game: "GameInfo") -> None:
    default = f" ({game.players} unless the job sets game.players)"
    facts = {
        game.id: game.description,
        "Unavailable": game.reason,
        "Unsound": game.unsound,
        "Players": _counts(game) + default * bool(game.player_counts),
        "Checked": game.checked and CHECKS[game.checked],
        "Random play": _random_play(game),
        "Revision": "" if game.revision is None else str(game.revision),
        "Held-out puzzles": "yes" if game.held_out else "no",
        "Signals": ", ".join(game.signals),
        "Scripted players": ", ".join(game.scripts),
        "Default script": game.scripts and (game.default_script or "none, so a job must name one"),
        "Corrected": "".join(f"\n- {correction}" for correction in game.corrections),
    }
    typer.echo(printable("\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact)))
    rows = [
        (name, json.dumps(option.get("default")), _range(option), option.get("description", ""))
        for name, option in game.options_schema.get("properties", {}).items()
    ]
    if rows:
        _show_table(("Option", "Default", "Range", "Meaning"), rows)


def _counts(game: "GameInfo") -> str:
    counts = game.player_counts or [game.players]
    if counts[2:] and counts == [*range(counts[0], counts[-1] + 1)]:
        return f"{counts[0]} to {counts[-1]}"
    return ", ".join(map(str, counts))


def _verdict(game: "GameInfo") -> str:
    return ("unsound" if game.unsound else game.checked or "") + "*" * bool(game.corrections)


def _random_score(game: "GameInfo") -> str:
    return "" if game.random_score is None else f"{game.random_score:.2f}"


def _random_play(game: "GameInfo") -> str:
    figures = (
        game.random_score is not None and f"scores {game.random_score:.2f}",
        game.random_win_rate is not None and f"wins {game.random_win_rate:.0%}",
        game.longest and f"takes up to {game.longest} turns",
    )
    return ", ".join(figure for figure in figures if figure)


def _range(option: dict[str, Any]) -> str:
    option = option.get("anyOf", [option])[0]
    if "minimum" in option and "maximum" in option:
        return f"{option['minimum']} to {option['maximum']}"
    return ", ".join(map(str, option.get("enum", [])))


def _show_table(headings: tuple[str, ...], rows: list[Any], wrap: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    table.columns[0].no_wrap = True
    for row in rows:
        table.add_row(*(Text(printable(cell), no_wrap=not wrap) for cell in row))
    Console().print(table)
