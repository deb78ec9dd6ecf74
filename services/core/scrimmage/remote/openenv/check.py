"""Learn how a server is played, and refuse a job that it can't serve, before any model loads."""

import time
from dataclasses import dataclass

import httpx
from pydantic import ValidationError

from scrimmage.errors import suggest
from scrimmage.remote.openenv.actions import Actions, Json
from scrimmage.remote.openenv.observations import game_text, is_transcript, render
from scrimmage.remote.openenv.protocol import Refusal, Server, address, open_session, unreachable
from scrimmage.remote.openenv.seeds import Seeds, probe_seeds
from scrimmage.schema.env import GameCheck, GameInfo, OptionProblem, move_tool
from scrimmage.schema.openenv import RULES, OpenEnvServer, Rules
from scrimmage.spec.games import WeightedGame

REWARD = "reward"
"""The signal that holds each step's reward, as the server gave it."""

RESET_DEFAULTS: dict[str, Json] = {
    # Without these it ignores the seed, and asks every session the same question.
    "ReasoningGymAction": {"dataset_name": "leg_counting", "size": 1},
}
"""By the title of the server's action schema."""


class Unfit(Exception):
    def __init__(self, field: str, message: str, *others: tuple[str, str]) -> None:
        super().__init__(message)
        problems = [(field, message), *others]
        self.check = GameCheck(problems=[OptionProblem(field=f, message=m) for f, m in problems])


class ServerFull(Exception):
    """Every session is taken, which says nothing against the job."""


@dataclass(frozen=True)
class ServerGame:
    info: GameInfo
    actions: Actions
    reset: Json
    rules: Rules
    seeds: Seeds
    opening: Json
    """The observation that a reset gave."""
    is_text: bool
    """A text game ends by itself, repeats its transcript, and pays at its last step."""


def listed_game(server: OpenEnvServer) -> GameInfo:
    """What can be said without asking the server."""
    options: Json = {name: {} for name in server.job_options}
    if RULES in options:
        options[RULES] = Rules.model_json_schema()
    schema = {"type": "object", "properties": options, "additionalProperties": False}
    return _info(server.id).model_copy(
        update={"description": server.description, "options_schema": schema}
    )


def check_server(server: Server, game: WeightedGame, seconds: float = 60.0) -> GameCheck:
    """Raises `httpx.HTTPError` if the server doesn't answer in time."""
    try:
        return GameCheck(game=inspect_server(server, game, seconds, with_seeds=False).info)
    except ServerFull:  # the trainer checks again, and can wait
        return GameCheck(game=_info(game.id))
    except Unfit as unfit:
        return unfit.check


def inspect_server(
    server: Server, game: WeightedGame, seconds: float, with_seeds: bool = True
) -> ServerGame:
    began = time.monotonic()
    reset, rules = _options(server, game.options)
    schema = _action_schema(server, seconds)
    actions = Actions.of_schema(schema) if schema else Actions(text_field="message")
    reset = RESET_DEFAULTS.get(schema.get("title", ""), {}) | reset
    field, seeds = "id", None
    try:
        with open_session(server, began + seconds) as session:
            field = "options" if game.options else "id"
            opening = session.step("reset", reset | {"seed": 0})
            if is_text := _takes_message(schema) and game_text(opening.observation) is not None:
                actions = Actions(text_field="message")
            if actions.mcp:
                listed = session.step("step", {"type": "list_tools"}).observation
                actions = Actions.of_mcp_tools(listed.get("tools") or [])
            _require_playable(opening.observation, opening.done, actions, rules)
            if with_seeds:
                seeds = probe_seeds(session, reset, rules, bool(schema), began + seconds / 4)
    except Refusal as refusal:
        if refusal.code == "CAPACITY_REACHED":
            raise ServerFull(str(refusal)) from None
        raise Unfit(field, f"The OpenEnv server can't start an episode. {refusal}") from None
    info = _info(game.id).model_copy(update={"tools": actions.tools, "seeded": seeds == "honoured"})
    is_text = is_text or is_transcript(opening.observation)
    return ServerGame(info, actions, reset, rules, seeds or "unknown", opening.observation, is_text)


def _takes_message(schema: Json) -> bool:
    """The first release sent every server a `message` alone."""
    needed = set(schema.get("required", ()))
    return not schema or ("message" in schema["properties"] and needed <= {"message"})


def _info(game_id: str) -> GameInfo:
    return GameInfo(
        id=game_id, signals=[REWARD], move_tool=move_tool(), stateful=True, seeded=False
    )


def _options(server: Server, given: Json) -> tuple[Json, Rules]:
    """The arguments of `reset`, and our rules."""
    listed: Json = {} if isinstance(server, str) else server.options
    problems = {}
    for name in given:
        if name == "seed":
            problems["options.seed"] = "Each episode has a seed of its own. Set the job's `seed`."
        elif not isinstance(server, str) and name not in server.job_options:
            advice = suggest(name, server.job_options)
            problems[f"options.{name}"] = f"The operator doesn't let a job set this. {advice}"
    if not isinstance(own := given.get(RULES, {}), dict):
        problems.setdefault(f"options.{RULES}", "It must be a mapping, such as {max_steps: 5}.")
    try:
        own = {} if f"options.{RULES}" in problems else own
        rules = Rules.model_validate(listed.get(RULES, {}) | own)
    except ValidationError as error:
        for problem in error.errors():
            path = [str(part) for part in problem["loc"][:1]]
            message = f"{problem['msg'].removeprefix('Value error, ')}."
            if problem["type"] == "extra_forbidden":
                message = f"No such rule. {suggest(path[0], Rules.model_fields)}"
            problems.setdefault(".".join(["options", RULES, *path]), message)
    if problems:
        first, *others = problems.items()
        raise Unfit(*first, *others)
    return {name: value for name, value in (listed | given).items() if name != RULES}, rules


def _action_schema(server: Server, seconds: float) -> Json:
    """Empty if the server has none."""
    try:
        response = httpx.get(address(server, "schema"), timeout=seconds, trust_env=False)
    except httpx.HTTPError as error:
        raise unreachable(type(error).__name__) from None
    if response.is_server_error:
        raise unreachable(f"HTTP {response.status_code}")
    if not response.is_success:
        return {}
    try:
        return {"properties": {}, **response.json()["action"]}
    except (ValueError, KeyError, TypeError):
        raise Unfit("id", "This is no OpenEnv server: its /schema describes no action.") from None


def _require_playable(opening: Json, done: bool, actions: Actions, rules: Rules) -> None:
    if done:
        raise Unfit("id", "The OpenEnv server's episodes are over before the first move.")
    if actions.mcp and not actions.tools:
        raise Unfit("id", "The OpenEnv server takes calls of MCP tools, but lists none.")
    if isinstance(players := opening.get("legal_players"), list) and len(players) > 1:
        message = "This OpenEnv server is for several players. Only games for one can be played."
        raise Unfit("id", message)
    if rules.show and not render(opening, rules.show):
        fields = ", ".join(field_names(opening))
        message = f"The first observation has none of these. Its fields are: {fields}."
        raise Unfit(f"options.{RULES}.show", message)


def field_names(observation: Json) -> list[str]:
    """As `rules.show` takes them."""
    return [
        path
        for name, value in observation.items()
        for path in ([f"{name}.{key}" for key in value] if isinstance(value, dict) else [name])
    ]
