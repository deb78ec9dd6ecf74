"""Print docs/reference/cli.md from the `scrimmage` command's own help."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from typer.main import get_command

from scrimmage.cli.main import PANELS, app

HEAD = """# Commands

This page lists every `scrimmage` command with its arguments and options. `scrimmage COMMAND --help`
prints the same in a terminal.

Commands that use a [service](service.md) find it at `SCRIMMAGE_URL`, which is
`http://127.0.0.1:8080` by default. They send the key in `SCRIMMAGE_API_KEY`.

<!-- `python scripts/cli_reference.py` prints this page from the commands' help. -->"""


def described(command: Any, name: str) -> Iterator[str]:
    """Its heading, summary and table, and then those of its subcommands."""
    subcommands = getattr(command, "commands", {})
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    yield f"### `{name}`"
    yield " ".join(command.help.split())
    if arguments:
        yield f"Usage: `{name} {' '.join(map(placeholder, arguments))}`"
    if command.params:
        table = ["| Argument or option | Meaning |", "|---|---|", *map(row, command.params)]
        yield "\n".join(table)
    for word, subcommand in subcommands.items():
        yield from described(subcommand, f"{name} {word}")


def placeholder(argument: Any) -> str:
    word = value_name(argument) + "..." * (argument.nargs == -1)
    return word if argument.required else f"[{word}]"


def value_name(param: Any) -> str:
    return (param.metavar or param.name.upper()).removeprefix("[").removesuffix("]...")


def row(param: Any) -> str:
    if param.param_type_name == "argument":
        return f"| `{value_name(param)}` | {param.help} |"
    value = "" if param.is_flag else f" {param.metavar or 'VALUE'}"
    spellings = ", ".join(f"`{flag}{value}`" for flag in (*param.opts, *param.secondary_opts))
    meaning = [param.help]
    if choices := param.type_descriptor.choices:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if param.required:
        meaning.append("Required.")
    elif param.is_flag and param.default:
        meaning.append("On by default.")
    elif not param.is_flag and param.default is not None:
        meaning.append(f"The default is `{param.default}`.")
    if param.envvar:
        meaning.append(f"`{param.envvar}` sets it too.")
    return f"| {spellings} | {' '.join(meaning)} |"


def page() -> str:
    root: Any = get_command(app)
    panels = list(PANELS)
    commands = sorted(root.commands.values(), key=lambda its: panels.index(its.rich_help_panel))
    parts = [HEAD]
    for panel, members in groupby(commands, key=lambda its: its.rich_help_panel):
        parts.append(f"## {panel}")
        for command in members:
            parts += described(command, f"scrimmage {command.name}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
