"""`scrimmage chat` and `scrimmage serve`."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import typer

from scrimmage.cli.export import BaseModelOption
from scrimmage.errors import ScrimmageError
from scrimmage.text import printable

SHORTEST_KEY = 16


def chat(
    weights: Annotated[
        str,
        typer.Argument(help="A job's id or a run folder, with @STEP or not, or a model on offer."),
    ],
    message: Annotated[
        str | None, typer.Argument(help="Ask this and exit. Without it, piped input is asked.")
    ] = None,
    system: Annotated[str | None, typer.Option(help="A system message.")] = None,
    temperature: Annotated[float, typer.Option(min=0, max=2, help="0 is greedy.")] = 1.0,
    max_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="The longest reply. By default, what the context allows."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Makes the replies repeatable.")] = None,
    think: Annotated[
        bool | None, typer.Option(help="Turn thinking on or off. By default, as it was trained.")
    ] = None,
    base_model: BaseModelOption = None,
) -> None:
    """Talk to a checkpoint or a model. Replies go to stdout, and thoughts to stderr."""
    from scrimmage.local.chat import chat_with

    history = [{"role": "system", "content": system}] if system else []
    settings = {
        "temperature": temperature,
        "max_tokens": max_tokens,
        "seed": seed,
        "chat_template_kwargs": None if think is None else {"enable_thinking": think},
    }
    question = _only_question(message)
    with chat_with(weights, base_model, lambda news: typer.echo(news, err=True)) as ask:

        def answer(text: str) -> None:
            asked = {"role": "user", "content": text.encode(errors="replace").decode()}
            reply = _show(ask(settings | {"messages": [*history, asked]}))
            history.extend([asked, {"role": "assistant", "content": reply}])

        if question:
            answer(question)
            return
        typer.echo("Ctrl-C stops a reply, and Ctrl-D ends the chat.", err=True)
        for line in _typed_lines():
            try:
                answer(line)
            except KeyboardInterrupt:
                typer.echo("That turn is forgotten.", err=True)
            except ScrimmageError as error:
                if len(history) < 2:  # there is no conversation to lose
                    raise
                typer.echo(f"Error: {printable(str(error))}", err=True)


def serve(
    run: Annotated[
        str, typer.Argument(help="A run folder, here or in a bucket. Add @STEP for just that step.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a key, in SCRIMMAGE_API_KEY.")
    ] = "127.0.0.1",
    base_model: BaseModelOption = None,
) -> None:
    """Serve a run's weights through OpenAI's chat API, with no service."""
    from scrimmage.process.children import require_extra
    from scrimmage.schema.api import is_loopback

    key = os.environ.get("SCRIMMAGE_API_KEY", "").strip()
    if len(key) < SHORTEST_KEY and not is_loopback(host):
        raise ScrimmageError(
            f"Others can reach {host}, so it needs a key of {SHORTEST_KEY} or more characters. Set "
            "SCRIMMAGE_API_KEY, for example to the output of `openssl rand -hex 24`."
        )
    require_extra("sampler", "sse_starlette")
    from scrimmage.local.serve import served_run
    from scrimmage.local.serve_app import serve_until_stopped

    with _bound(host, port) as listener, suppress(KeyboardInterrupt):
        typer.echo("Loading the model...", err=True)
        with served_run(run, base_model) as (served, sampler):
            listener.listen()
            address = f"[{host}]" if ":" in host else host
            typer.echo(f"Serving at http://{address}:{listener.getsockname()[1]}/openai/v1")
            typer.echo(printable("\n".join(f"  {name}" for name in served.names())))
            serve_until_stopped(served, sampler, listener, key or None)


def _bound(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is refused at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ScrimmageError(
            f"Can't listen on {host}:{port}: {error.strerror}. Pass another --port or --host."
        ) from None
    return listener


def _only_question(message: str | None) -> str | None:
    """None for a conversation at a terminal."""
    from scrimmage.schema.chat import MAX_REQUEST_BYTES, require_size

    if message not in (None, "-"):
        question = message
    elif sys.stdin.isatty() and message is None:
        return None
    else:
        require_size(len(piped := sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1)))
        question = piped.decode(errors="replace").strip()
    if not question:
        raise ScrimmageError("There is nothing to ask. Give a message, or pipe one in.")
    return question


def _typed_lines() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  it gives `input` line editing

    with suppress(EOFError):
        while True:
            if line := input("> ").strip():
                yield line
    typer.echo(err=True)


def _show(choices: Iterator[dict[str, Any]]) -> str:
    """Prints the reply as it comes, and returns its content."""
    content, thinking, cut_off = "", False, False
    try:
        for choice in choices:
            if thought := choice["delta"].get("reasoning"):
                typer.secho(printable(thought), dim=True, err=True, nl=False)
                thinking = True
            words = choice["delta"].get("content") or ""
            if words := words.lstrip() if thinking else words:
                typer.echo("\n" * thinking, err=True, nl=False)
                typer.echo(printable(words), nl=False)
                content, thinking = content + words, False
            cut_off |= choice.get("finish_reason") == "length"
    finally:
        if content or thinking:
            typer.echo()
    if cut_off:
        typer.echo("The reply was cut off, by --max-tokens or by the model's context.", err=True)
    return content


COMMANDS = [chat, serve]
