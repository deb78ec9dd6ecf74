"""Put the API together."""

from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from scrimmage.spec import JobSpec
from scrimmage_api.chat.service import Chat
from scrimmage_api.jobs.callers import Keyring
from scrimmage_api.jobs.index import connect
from scrimmage_api.jobs.intake import Intake
from scrimmage_api.jobs.job_files import JobFiles
from scrimmage_api.jobs.store import Store
from scrimmage_api.jobs.uploads import Uploads
from scrimmage_api.metrics import ServiceCollector
from scrimmage_api.settings import Settings
from scrimmage_api.tasks import Nudger
from scrimmage_api.web import catalogue, comparisons, events, files, jobs, openai, outputs, play
from scrimmage_api.web.context import Service, limit_rate, require_index
from scrimmage_api.web.dashboard import install_dashboard
from scrimmage_api.web.errors import documented, install_error_handlers
from scrimmage_api.web.job_body import JSON, YAML
from scrimmage_api.web.latency import Latency, request_histogram
from scrimmage_api.web.origin_guard import OriginGuard
from scrimmage_api.web.streams import Streams
from scrimmage_api.web.threads import Threads


def create_app(settings: Settings) -> FastAPI:
    redis = connect(settings)
    store = Store(redis, settings)
    uploads = Uploads(settings, store)
    registry = CollectorRegistry()
    registry.register(ServiceCollector(settings, store))

    app = _Api(
        title="Scrimmage",
        summary=(
            "Train language models by reinforcement learning, on your datasets and on text games."
        ),
        version=version("scrimmage"),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    threads_of = cache(lambda _owner: Threads())
    chat = Chat(settings, redis, store, threads_of)
    registry.register(chat.metrics)
    app.state.service = Service(
        settings=settings,
        redis=redis,
        store=store,
        intake=Intake(settings, store, JobFiles(settings, redis, store, uploads)),
        uploads=uploads,
        keyring=Keyring(settings),
        nudger=Nudger(settings, store.index),
        threads_of=threads_of,
        streams=Streams(store, threads_of),
        chat=chat,
    )
    install_error_handlers(app)
    install_dashboard(app)
    if not settings.keys:
        app.add_middleware(OriginGuard)
    app.add_middleware(Latency, histogram=request_histogram(registry))

    refusals = documented(401, 403, 429, 503)
    app.include_router(
        catalogue.router, prefix="/v1", dependencies=[Depends(limit_rate)], responses=refusals
    )
    for router, prefix, more in (
        (jobs.router, "/v1/jobs", [422]),
        (events.router, "/v1/jobs", [404, 422]),
        (outputs.router, "/v1/jobs", [404, 422]),
        (comparisons.router, "/v1", [404, 422]),
        (files.router, "/v1", [404, 422]),
        (play.router, "/v1", [400, 404, 422, 504]),
        (openai.router, "/openai/v1", []),
    ):
        app.include_router(
            router,
            prefix=prefix,
            dependencies=[Depends(limit_rate), Depends(require_index)],
            responses=refusals | documented(*more),
        )

    probes, scrapes = Threads(), Threads()

    @app.get("/healthz", tags=["operations"])
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["operations"], responses=documented(503))
    async def readyz() -> dict[str, str]:
        """Redis answers."""
        await probes.wait_on("Redis", redis.ping)
        return {"status": "ok"}

    @app.get(
        "/metrics",
        tags=["operations"],
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}},
    )
    async def metrics() -> Response:
        # Longer than Redis's own timeouts, so that a frozen one is reported as down.
        text = await scrapes.wait_on("Redis", partial(generate_latest, registry), seconds=30)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds the job's schema, which FastAPI can't see because we read that body ourselves."""
        document = super().openapi()
        # A request may give a dataset in place of a game, but a reply always names the game.
        document["components"]["schemas"]["JobSpec"]["required"] = ["game"]
        job = JobSpec.model_json_schema(ref_template="#/components/schemas/{model}Input")
        sections = job.pop("$defs") | {"JobSpec": job}
        document["components"]["schemas"] |= {f"{k}Input": v for k, v in sections.items()}
        body = {
            "schema": {"$ref": "#/components/schemas/JobSpecInput"},
            "example": {"game": "wordle"},
        }
        for path in ("/v1/jobs", "/v1/jobs/check"):
            document["paths"][path]["post"]["requestBody"] = {
                "required": True,
                "content": {JSON: body, YAML: body},
            }
        return document
