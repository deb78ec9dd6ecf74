"""What can be trained on here, and as whom."""

from functools import partial

import httpx
from fastapi import APIRouter

from scrimmage.remote.openenv import listed_game
from scrimmage.schema.api import Identity, ModelInfo, Page
from scrimmage.schema.env import GameInfo, GameList
from scrimmage_api.web.context import TheCaller, TheService, TheThreads
from scrimmage_api.web.threads import DEADLINES

router = APIRouter(tags=["catalogue"])


@router.get("/games")
async def list_games(service: TheService, threads: TheThreads) -> Page[GameInfo]:
    ask = partial(httpx.get, f"{service.settings.env_url}/v1/games", timeout=DEADLINES["env"])
    response = (await threads.wait_on("env", ask)).raise_for_status()
    games = {game.id: game for game in GameList.model_validate_json(response.content).data}
    # A listed server takes the place of the env's game of that id, as it does in a job.
    games |= {server.id: listed_game(server) for server in service.settings.openenv_servers}
    return Page(data=list(games.values()))


@router.get("/models")
async def list_models(service: TheService) -> Page[ModelInfo]:
    models = [
        ModelInfo(
            id=offer.id,
            default=number == 0,
            max_lora_rank=offer.max_lora_rank,
            adapter_slots=offer.adapter_slots,
            pool=offer.pool,
            tool_calls=offer.tool_calls,
        )
        for number, offer in enumerate(service.settings.models)
    ]
    return Page(data=models)


@router.get("/whoami")
async def whoami(service: TheService, caller: TheCaller) -> Identity:
    """Whose key this request came with."""
    return Identity(name=caller.name, admin=caller.admin, has_key=bool(service.settings.keys))
