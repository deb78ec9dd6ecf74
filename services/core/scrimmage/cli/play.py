"""`scrimmage play`."""

import json
import os
from random import randrange
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from scrimmage.cli.export import BaseModelOption
from scrimmage.cli.games import EnvUrl, connect_to_env
from scrimmage.errors import ScrimmageError, suggest
from scrimmage.text import printable

if TYPE_CHECKING:
    import httpx

    from scrimmage.schema.env import Episode, Position, Split
    from scrimmage.schema.results import Transcript
    from scrimmage.spec import JobSpec, WeightedGame

NO_OTHER_SEAT = "This game is for one player. Leave out --opponent."


def play(
    game: Annotated[
        str | None,
        typer.Argument(
            help="An id from `scrimmage games`, your own game's file, or a job file. "
            "With --job, its own game."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--game", help="Which of a file's or a mixture's games.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The puzzle. Random if left out.")] = None,
    split: Annotated[
        str | None, typer.Option(help="train, eval or test. By default train, or test with --job.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a game option: guesses=8."),
    ] = None,
    script: Annotated[str | None, typer.Option(help="Watch this scripted player.")] = None,
    job: Annotated[
        str | None,
        typer.Option(help="Watch these weights: a job's id or a run folder, or either with @STEP."),
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(min=0, max=5, help="With --job. 0 is greedy.")
    ] = None,
    opponent: Annotated[
        str | None,
        typer.Option(help="Who has the other seats: a script, or with --job, base or weights."),
    ] = None,
    base_model: BaseModelOption = None,
    env_url: EnvUrl = None,
) -> None:
    """Play a game yourself, seeing just what a model would, or watch a trained model play."""
    split = split or ("test" if job else "train")
    if split not in ("train", "eval", "test"):
        raise ScrimmageError(f"--split takes train, eval or test, not '{split}'.")
    was_drawn, seed = seed is None, randrange(10**6) if seed is None else seed
    options = dict(map(_read_option, overrides or []))
    if job and script:
        raise ScrimmageError("--job and --script each name a player. For a rival, use --opponent.")
    if job:
        from scrimmage.local.play import Fixture, play_trained

        fixture = Fixture(
            game=game or name,
            options=options,
            split=split,
            seed=seed,
            temperature=temperature,
            opponent=opponent,
        )
        typer.echo("Loading the model...", err=True)
        _show_episode(play_trained(job, fixture, base_model, env_url))
    elif temperature is not None or base_model:
        raise ScrimmageError("--temperature and --base-model need --job.")
    elif game:
        from scrimmage.local.try_game import find_game
        from scrimmage.schema.env import Episode
        from scrimmage.spec import JobSpec

        if isinstance(found := find_game(game, name, options), JobSpec):
            if opponent:
                raise ScrimmageError(NO_OTHER_SEAT)
            _answer_row(found, cast("Split", split), seed, script)
        else:
            episode = Episode(
                game=found.id, options=found.options, split=split, seed=seed, script=script
            )
            _play(found, episode, opponent, env_url)
    else:
        raise ScrimmageError("Name a game, as in `scrimmage play wordle`, or a model with --job.")
    if was_drawn:
        typer.echo(f"To play it again, add --seed {seed}")


def _play(
    game: "WeightedGame", episode: "Episode", opponent: str | None, env_url: str | None
) -> None:
    from scrimmage.local.try_game import serving
    from scrimmage.schema.env import Seat

    with (
        serving(game) as own,
        connect_to_env(own.url or env_url) as env,
        own.log.open(errors="replace") as printed,
    ):
        _show_tools(env, episode)
        printed.seek(0, os.SEEK_END)  # past what the game printed while it was being checked
        while True:
            if opponent:
                _play_other_seats(env, episode, opponent)
            position = _position(env, episode)
            typer.secho(printable(printed.read()), nl=False, err=True, dim=True)
            _show_messages(position.messages or [])
            typer.echo(printable(position.observation))
            if position.done:
                break
            episode.actions.append(_next_move(position))
    results = position.seats or [Seat(outcome=position.outcome, score=position.score)]
    for seat, result in enumerate(results):
        who = (
            f"Player {seat}{f' ({result.role})' * bool(result.role)}"
            if position.seats
            else "Result"
        )
        typer.secho(f"{printable(who)}: {result.outcome}, score {result.score:.2f}", bold=True)


def _play_other_seats(env: "httpx.Client", episode: "Episode", script: str) -> None:
    """Until it is seat 0's turn. Nothing is shown, as the others may have secrets."""
    while True:
        position = _position(env, episode.model_copy(update={"script": script}))
        if not position.seats:
            raise ScrimmageError(NO_OTHER_SEAT)
        if position.player == 0 or position.scripted_move is None:
            return
        episode.actions.append(position.scripted_move)


def _answer_row(spec: "JobSpec", split: "Split", seed: int, script: str | None) -> None:
    from scrimmage.datasets.game import dataset_game
    from scrimmage.local.grade import Trial, TriedRow, grade_rows
    from scrimmage.local.try_game import dataset_row
    from scrimmage.schema.env import Position

    if script and script not in (scripts := dataset_game(spec).scripts):
        raise ScrimmageError(f"The dataset has no such scripted player. {suggest(script, scripts)}")
    row = dataset_row(spec, split, seed)
    _show_messages(row.messages[:-1])
    typer.echo(printable(prompt := row.messages[-1]["content"]))
    reply = _next_move(Position(observation=prompt, scripted_move=row.answer if script else None))
    trials = [Trial(source="yours", reply=reply)]
    tried = TriedRow(line=row.line, item=row.item, messages=row.messages, trials=trials)
    [trial] = grade_rows(spec, [tried]).trials
    if trial.score is None:
        raise ScrimmageError(f"The reply got no grade. {trial.error}")
    if row.answer:
        typer.echo(printable(f"Reference: {row.answer}"))
    typer.secho(f"Result: {'win' if trial.passed else 'loss'}, score {trial.score:.2f}", bold=True)


def _show_tools(env: "httpx.Client", episode: "Episode") -> None:
    from scrimmage.schema.env import GameCheck, ToolCall

    query = episode.model_dump(mode="json", include={"game", "options"})
    response = env.post("/v1/games/check", json=query).raise_for_status()
    game = GameCheck.model_validate_json(response.content).game
    if not (game and game.tools):  # a game that can't be played says why at its first move
        return
    functions = [tool["function"] for tool in game.tools]
    first = functions[0]
    arguments = dict.fromkeys(first["parameters"].get("required", ()), "...")
    example = ToolCall(name=first["name"], arguments=arguments).move
    lines = ["Tools:", *map(_signature, functions), f"To call one, type a line such as {example}"]
    typer.echo(printable("\n".join(lines)) + "\n")


def _signature(function: dict[str, Any]) -> str:
    parameters = function["parameters"]
    arguments = ", ".join(
        f"{name}{'?' * (name not in parameters.get('required', ()))}: "
        + ("|".join(map(json.dumps, schema.get("enum", ()))) or schema.get("type", "any"))
        for name, schema in parameters["properties"].items()
    )
    return f"  {function['name']}({arguments}): {function['description']}".rstrip(": ")


def _show_messages(messages: list[dict[str, str]]) -> None:
    for message in messages:
        typer.echo(printable(f"[{message['role']}] {message['content']}"))


def _show_episode(episode: "Transcript") -> None:
    from scrimmage.runs.wording import ending, seating

    if episode.opponent:
        typer.echo(printable(f"The model is {seating(episode)}."))
    for turn in episode.turns:
        typer.echo(printable(turn.observation))
        typer.secho(
            f"> {printable(turn.reply or turn.move)}", fg="red" if turn.invalid else "green"
        )
    typer.echo(printable(episode.final_observation))
    scores = f"score {episode.score:.2f}, reward {episode.reward:.2f}"
    typer.secho(f"Result: {ending(episode)}, {scores}", bold=True)


def _read_option(override: str) -> tuple[str, Any]:
    name, equals, value = override.partition("=")
    if not equals:
        raise ScrimmageError(f"--set takes KEY=VALUE, such as guesses=8, not '{override}'.")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value.strip()


def _next_move(position: "Position") -> str:
    prompt = f"Player {position.player}> " if position.seats else "> "
    if position.scripted_move is not None:
        typer.echo(prompt + printable(position.scripted_move))
        return position.scripted_move
    try:
        return input(prompt).encode(errors="replace").decode()
    except EOFError:
        raise ScrimmageError("The input ended before the game did.") from None


def _position(env: "httpx.Client", episode: "Episode") -> "Position":
    from scrimmage.schema.env import PlayResponse, Unplayable

    response = env.post("/v1/play", json={"episodes": [episode.model_dump(mode="json")]})
    [result] = PlayResponse.model_validate_json(response.raise_for_status().content).results
    if isinstance(result, Unplayable):
        raise ScrimmageError(result.error.message)
    return result
