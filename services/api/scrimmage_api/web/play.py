"""Play a job's game against its weights, which answer through the chat route's own code."""

import asyncio
from functools import partial
from urllib.parse import quote

import httpx
from fastapi import APIRouter, Request
from pydantic import ValidationError

from scrimmage.errors import JobError, Problem, suggest
from scrimmage.remote.adapters import ssl_context
from scrimmage.remote.game_check import check_job
from scrimmage.remote.seat_chat import SeatChat
from scrimmage.schema.env import CALLER_HEADER, Episode
from scrimmage.schema.play import MAX_CHARACTERS, GameSoFar, GameState
from scrimmage.spec import JobSpec
from scrimmage.spec.weights import WeightsName
from scrimmage_api.chat.errors import no_such_model
from scrimmage_api.chat.game import Match
from scrimmage_api.chat.models import find_job
from scrimmage_api.settings import Settings
from scrimmage_api.web.context import TheCaller, TheService, TheThreads
from scrimmage_api.web.openai import read_body
from scrimmage_api.web.threads import DEADLINES, TooSlow

router = APIRouter(tags=["play"])

BODY = {
    "required": True,
    "content": {"application/json": {"schema": GameSoFar.model_json_schema()}},
}
MAX_CHAT_TEMPERATURE = 2


@router.post("/play", openapi_extra={"requestBody": BODY})
async def play(
    http: Request, service: TheService, caller: TheCaller, threads: TheThreads
) -> GameState:
    """Replays `actions`. The model then moves until it is the person's turn, or the end."""
    asked, settings = _parse(await read_body(http)), service.settings
    find = partial(
        find_job, WeightsName.parse(asked.weights), caller, service.store.index, settings
    )
    spec = (await threads.wait_on("Redis", find)).spec
    name = _playable_game(spec, asked, settings)
    await service.chat.card(caller, asked.weights)  # so that nobody begins a game with no opponent
    spec = spec.at_stage(len(spec.curriculum))
    check = partial(
        check_job, spec, settings.env_url, caller.name, servers=settings.openenv_servers
    )
    games = await threads.wait_on("env", check)
    if games[name].stateful:  # each request here replays the moves so far
        raise JobError([Problem("game", "A stateful game can't be played here.")])
    if 1 < (players := games[name].players) <= asked.seat:
        raise JobError([Problem("seat", f"This game has seats 0 to {players - 1}.")])
    game, sampling = spec.game.by_name[name], spec.sampling
    request = {
        "model": asked.weights,
        "temperature": min(spec.evaluation_temperature, MAX_CHAT_TEMPERATURE),
        "max_tokens": sampling.max_tokens_per_turn,
    }
    episode = Episode(game=game.id, options=game.options, split="eval", seed=asked.seed)
    headers, seconds = {CALLER_HEADER: quote(caller.name)}, settings.chat_reply_seconds
    env = httpx.AsyncClient(
        base_url=settings.env_url, headers=headers, timeout=DEADLINES["env"], verify=ssl_context()
    )
    match = Match(env, episode, players, asked.seat)
    try:
        async with env, asyncio.timeout(seconds):
            await match.replay(asked.actions)
            while match.waits_for_model and not await http.is_disconnected():
                # Each seat has a chat of its own, so that none sees what another was told.
                turns = [turn for turn in match.turns if turn.seat == match.position.player]
                if len(turns) >= sampling.max_turns:
                    return match.state(model_forfeits=True)
                chat = SeatChat(sampling, games[name])
                for turn in turns:
                    chat.observe(turn.observation)
                    chat.recall(turn.move)
                chat.observe(match.position.observation)
                reply = await service.chat.complete(caller, request | chat.request)
                chat.take(reply["choices"][0]["message"])
                await match.move(chat.move or "")
    except TimeoutError:
        raise TooSlow(f"The model's moves took more than {seconds:g} s.") from None
    return match.state()


def _playable_game(spec: JobSpec, asked: GameSoFar, settings: Settings) -> str:
    """Only the shared env's games can be played here: a job's own env ends with the job."""
    games, outside = spec.game.by_name, {server.id for server in settings.openenv_servers}
    shared = [
        name
        for name, game in games.items()
        if not (spec.is_dataset(name) or game.file or game.id in outside)
    ]
    if (name := asked.game or next(iter(shared or games))) in shared:
        return name
    if name not in games:
        message = f"The job didn't play that game. {suggest(name, games)}"
    elif spec.is_dataset(name):
        message = "A dataset has no game to play. Chat with these weights instead."
    elif games[name].file:
        message = (
            "The job's own game runs only while the job does. To play it on your machine, download "
            "the job and run `scrimmage play` on its folder."
        )
    else:
        message = "A game on an outside OpenEnv server can't be played here."
    raise JobError([Problem("game", message)])


def _parse(body: bytes) -> GameSoFar:
    try:
        asked = GameSoFar.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100]
        raise JobError([Problem(field, f"{first['msg']}.")]) from None
    if not WeightsName.parse(asked.weights).names_a_job:
        raise no_such_model("A game is played against a job's weights: JOB, JOB@STEP or JOB@last.")
    if sum(map(len, asked.actions)) > MAX_CHARACTERS:
        raise JobError([Problem("actions", f"They may have {MAX_CHARACTERS:,} characters in all.")])
    return asked
