"""The transformers engine's HTTP routes."""

import asyncio
import os
import secrets
from collections.abc import Coroutine
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from sse_starlette import EventSourceResponse
from transformers.utils.logging import disable_progress_bar

from scrimmage.errors import ScrimmageError, model_load_advice
from scrimmage.remote.adapters import SAMPLER_KEY_VARIABLE
from scrimmage.schema.chat import ChatError, ChatRequest
from scrimmage_vllm.chat import Chat
from scrimmage_vllm.completions import Completions
from scrimmage_vllm.options import Options
from scrimmage_vllm.plugin.scrimmage_batch import Batches
from scrimmage_vllm.plugin.scrimmage_fair_share import JOB_HEADER
from scrimmage_vllm.plugin.scrimmage_pull import PullError
from scrimmage_vllm.protocol import (
    CompletionRequest,
    RpcRequest,
    UnloadRequest,
    VersionRequest,
)


def weight_routes(completions: Completions) -> APIRouter:
    """As vLLM has them in its development mode."""
    router = APIRouter()

    @router.post("/collective_rpc")
    async def call(request: RpcRequest) -> dict[str, Any]:
        if request.method == "pull_weights":
            return {"results": [await completions.pull_weights(request.arguments.weights_path)]}
        await completions.reload(request.arguments.weights_path)
        return {"results": [None]}

    @router.post("/reset_prefix_cache")
    async def reset_prefix_cache() -> dict[str, Any]:
        return {"success": True}  # new weights come with a new engine, whose cache is empty

    @router.post("/update_weight_version")
    async def update_weight_version(request: VersionRequest) -> dict[str, Any]:
        completions.weight_version = request.new_version
        return {"success": True, "new_version": request.new_version}

    @router.get("/weight_info")
    async def weight_info() -> dict[str, Any]:
        return {"weight_version": completions.weight_version}

    return router


async def unless_gone(http: Request, work: Coroutine[Any, Any, dict[str, Any]]) -> Response:
    """Cancels the work if the caller hangs up."""
    reply = asyncio.create_task(work)
    # The body has been read, so the next message says that the caller has gone.
    gone = asyncio.ensure_future(http.receive())
    try:
        await asyncio.wait([reply, gone], return_when=asyncio.FIRST_COMPLETED)
        return JSONResponse(reply.result()) if reply.done() else Response(status_code=499)
    finally:
        reply.cancel()
        gone.cancel()


def create_app(completions: Completions, api_key: str | None, dedicated: bool = False) -> FastAPI:
    async def check_key(request: Request) -> None:
        given = request.headers.get("authorization", "")
        if api_key and not secrets.compare_digest(given.encode(), f"Bearer {api_key}".encode()):
            raise ChatError(401, "Unauthorized")

    app = FastAPI(title="Scrimmage sampler", openapi_url=None)
    app.add_middleware(Batches)
    v1 = APIRouter(prefix="/v1", dependencies=[Depends(check_key)])
    registry = CollectorRegistry()
    Gauge(
        "scrimmage_sampler_requests_running", "Requests in the batch.", registry=registry
    ).set_function(lambda: len(completions.engine.scheduler.running))
    Gauge(
        "scrimmage_sampler_requests_waiting", "Requests waiting for room.", registry=registry
    ).set_function(lambda: len(completions.engine.scheduler.waiting))
    Gauge(
        "scrimmage_sampler_rounds", "Forward passes since the weights loaded.", registry=registry
    ).set_function(lambda: completions.engine.rounds)

    @v1.post("/completions")
    async def complete(request: CompletionRequest, http: Request) -> Response:
        job = http.headers.get(JOB_HEADER, "")
        return await unless_gone(http, completions.complete(request, job))

    @v1.post("/chat/completions")
    async def chat(http: Request) -> Response:
        request = ChatRequest.parse(await http.body())
        reply = await Chat.prepare(completions, request, http.headers.get(JOB_HEADER, ""))
        if request.stream:
            return EventSourceResponse(reply.events(), sep="\n")
        return await unless_gone(http, reply.whole())

    @v1.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": completions.models()}

    @v1.post("/unload_lora_adapter")
    async def unload(request: UnloadRequest) -> Response:
        completions.unload(request.lora_name)
        return Response()

    @app.get("/health")
    async def health() -> Response:
        return Response()

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(ChatError)
    async def refuse(_: Request, error: ChatError) -> Response:
        return JSONResponse(error.body, error.status)

    @app.exception_handler(PullError)
    async def put_off(request: Request, error: PullError) -> Response:
        return await refuse(request, ChatError(503, str(error)))

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:2]))
        return await refuse(request, ChatError(400, f"{field}: {first['msg']}"))

    app.include_router(v1)
    if dedicated:
        app.include_router(weight_routes(completions), dependencies=[Depends(check_key)])
    return app


def serve(options: Options) -> None:
    disable_progress_bar()
    try:
        completions = Completions(options)
    except (OSError, ValueError) as error:
        raise ScrimmageError(model_load_advice(options.model, error)) from error
    uvicorn.run(
        create_app(completions, os.environ.get(SAMPLER_KEY_VARIABLE), options.dedicated),
        host=options.host,
        port=options.port,
        access_log=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
