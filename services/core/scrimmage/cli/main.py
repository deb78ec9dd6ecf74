"""The `scrimmage` command."""

import signal
import sys
from typing import Any

import typer

from scrimmage.cli import games, remote, train, up
from scrimmage.errors import ScrimmageError
from scrimmage.text import printable

app = typer.Typer(
    help="Train language models by having them play text games.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PANELS: dict[str, list[Any]] = {
    "On this machine": [train.train, train.validate, *up.COMMANDS, games.games, games.play],
    "On a service": remote.COMMANDS,
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    # Being terminated or hung up on then stops child processes in order, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's `&` leaves it ignored
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # it is ignored under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        app(prog_name="scrimmage")
    except ScrimmageError as error:
        sys.exit(f"Error: {printable(str(error))}")
