"""Time each request until its answer begins, so that a long stream doesn't count as a slow one."""

import time

from prometheus_client import CollectorRegistry, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


def request_histogram(registry: CollectorRegistry) -> Histogram:
    return Histogram(
        "scrimmage_api_request_seconds",
        "Time until a request's answer begins.",
        ["route", "status"],
        buckets=BUCKETS,
        registry=registry,
    )


class Latency:
    def __init__(self, app: ASGIApp, histogram: Histogram) -> None:
        self._app = app
        self._histogram = histogram

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        def observe(status: int) -> None:
            # The handler's name, never the path or the method, which a caller chooses.
            route = getattr(scope.get("endpoint"), "__name__", "other")
            self._histogram.labels(route, status).observe(time.perf_counter() - began)

        answered = False

        async def timed_send(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, timed_send)
        except Exception:
            if not answered:
                observe(500)
            raise
