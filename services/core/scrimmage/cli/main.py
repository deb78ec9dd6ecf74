"""The `scrimmage` command."""

import sys
from typing import Any

import typer

from scrimmage.cli import (
    chat,
    compare,
    copy,
    doctor,
    evaluate,
    export,
    files,
    games,
    grade,
    new,
    play,
    remote,
    train,
    up,
)
from scrimmage.errors import ScrimmageError
from scrimmage.process.foreground import interrupt_on_signals
from scrimmage.storage import StoreError
from scrimmage.text import printable

app = typer.Typer(
    help="Train language models by reinforcement learning, on your datasets and on text games.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PANELS: dict[str, list[Any]] = {
    "On this machine": [
        train.train,
        train.validate,
        grade.grade,
        doctor.doctor,
        *up.COMMANDS,
        copy.copy,
        games.games,
        play.play,
    ],
    "With a run folder or a job": [
        *evaluate.COMMANDS,
        *compare.COMMANDS,
        *chat.COMMANDS,
        *export.COMMANDS,
    ],
    "On a service": remote.COMMANDS,
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(new.app, name="new", rich_help_panel="On this machine")
app.add_typer(files.app, name="files", rich_help_panel="On a service")


def main() -> None:
    interrupt_on_signals()
    try:
        app(prog_name="scrimmage")
    except (ScrimmageError, StoreError) as error:
        sys.exit(f"Error: {printable(str(error))}")
