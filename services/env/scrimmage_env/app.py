"""The env's HTTP routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from scrimmage.env_wire import GameCheck, GameList, GameQuery, PlayRequest, PlayResponse
from scrimmage_env.limits import Settings
from scrimmage_env.service import Service


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.pool.close()

    app = FastAPI(title="Scrimmage env", lifespan=lifespan)

    @app.post("/v1/play", response_model=PlayResponse)
    async def play(batch: PlayRequest) -> Response:
        results = await service.play(batch.episodes)
        return Response(b'{"results":[%b]}' % b",".join(results), media_type="application/json")

    @app.get("/v1/games")
    async def games() -> GameList:
        return GameList(data=await service.games())

    @app.post("/v1/games/check")
    async def check(query: GameQuery) -> GameCheck:
        return await service.check(query)

    @app.get("/healthz")
    @app.get("/readyz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app
