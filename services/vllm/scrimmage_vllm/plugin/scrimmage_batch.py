"""A middleware that takes many completion requests in one, and streams each reply as it ends.

Both engines use this, and vLLM's environment lacks Scrimmage. Each request goes through the
server's own `/v1/completions`, so it is checked, scheduled and refused as if it had come alone.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BATCH, JOB_HEADER = "/v1/completions/batch", "x-scrimmage-job"
MAX_REQUESTS, MAX_BODY_BYTES = 256, 32 * 2**20
GATHER_SECONDS = 20e-6
"""For each reply that is still to come. Those that end close together then go in one write."""

logger = logging.getLogger(__name__)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    shared: dict[str, Any] = {}
    """The fields of every request that doesn't give its own."""
    requests: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_REQUESTS, fail_fast=True)


def compact(choice: dict[str, Any], top: int) -> dict[str, Any]:
    """What a trainer needs of a reply, with the `top` likeliest tokens at each place."""
    logprobs = choice["logprobs"]
    places = logprobs["top_logprobs"] if top else []
    # The sampled token is always listed, likely or not, and would bias the set.
    likeliest = [sorted(place, key=place.get, reverse=True)[:top] for place in places]
    return {
        "finish_reason": choice["finish_reason"],
        "token_ids": choice["token_ids"],
        "logprobs": logprobs["token_logprobs"],
        "top_ids": [[int(name.removeprefix("token_id:")) for name in names] for names in likeliest],
        "top_logprobs": [
            [place[name] for name in names] for place, names in zip(places, likeliest, strict=True)
        ],
    }


async def stream_lines(lines: asyncio.Queue[bytes], count: int) -> AsyncIterator[bytes]:
    while count:
        ready = [await lines.get()]
        if coming := count - 1 - lines.qsize():
            await asyncio.sleep(coming * GATHER_SECONDS)
        ready += [lines.get_nowait() for _ in range(lines.qsize())]
        count -= len(ready)
        yield b"".join(ready)


class Batches:
    """It must be outside `FairShare`, which would count a whole batch as one request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turns: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", BATCH):
            await self._app(scope, receive, send)
            return
        caller, request = Caller(scope), Request(scope, receive)
        with suppress(ClientDisconnect):
            batch = await caller.read(request)
            if isinstance(batch, Response):
                await batch(scope, receive, send)
                return
            # Thousands of requests that began at once would keep other jobs and /health waiting.
            async with self._turns.setdefault(request.headers.get(JOB_HEADER), asyncio.Lock()):
                await asyncio.sleep(0)
            await caller.answer(batch, receive, send)


class Caller:
    """Makes requests of the whole server, with the headers of one batch."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._gone = asyncio.Event()

    async def read(self, request: Request) -> Batch | Response:
        """The batch, or its refusal."""
        # The server checks keys further in. A caller without one mustn't have its body parsed.
        key = [header for header in self._scope["headers"] if header[0] == b"authorization"]
        if (await self._call("GET", "/v1/models", key, b""))[0] == 401:
            return _refusal(401, "Unauthorized")
        too_large = _refusal(413, f"A batch may have {MAX_BODY_BYTES} bytes. Split it.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return too_large
        try:
            batch = Batch.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            return _refusal(400, f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}")
        copied = len(to_json(batch.shared)) * (len(batch.requests) - 1)
        return too_large if len(body) + copied > MAX_BODY_BYTES else batch

    async def answer(self, batch: Batch, receive: Receive, send: Send) -> None:
        lines: asyncio.Queue[bytes] = asyncio.Queue()

        async def complete(index: int, fields: dict[str, Any]) -> None:
            line = {"index": index, **await self._complete(batch.shared | fields)}
            lines.put_nowait(to_json(line) + b"\n")

        # nginx would otherwise hold a short reply back until its buffer is full.
        headers = [(b"content-type", b"application/x-ndjson"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async with asyncio.TaskGroup() as tasks:
            # The body has been read, so the next message says that the caller has gone.
            listening = asyncio.ensure_future(receive())
            listening.add_done_callback(lambda _: self._gone.set())
            for index, fields in enumerate(batch.requests):
                tasks.create_task(complete(index, fields))
            try:
                async for chunk in stream_lines(lines, len(batch.requests)):
                    if not self._gone.is_set():
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
            finally:
                listening.cancel()
        await send({"type": "http.response.body"})

    async def _complete(self, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("stream") or fields.get("n", 1) != 1:
            return {"status": 400, "error": "In a batch, a request can't set stream or n."}
        top = fields.get("logprobs") or 0
        as_ids = {"logprobs": top, "return_token_ids": True, "return_tokens_as_token_ids": True}
        headers = [pair for pair in self._scope["headers"] if pair[0] != b"content-length"]
        status, body = await self._call(
            "POST", "/v1/completions", headers, to_json(fields | as_ids)
        )
        if status != 200:
            return {"status": status, "error": body.decode(errors="replace")}
        try:
            (choice,) = from_json(body)["choices"]
            return {"status": 200, "reply": compact(choice, top)}
        except (ValueError, TypeError, LookupError):  # as when it was aborted at once
            return {"status": 502, "error": f"Not one reply: {body[:300].decode(errors='replace')}"}

    async def _call(
        self, method: str, path: str, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> tuple[int, bytes]:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        sent: list[Message] = []

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await self._gone.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            sent.append(message)

        request = {"method": method, "path": path, "raw_path": path.encode()}
        request_headers = [*headers, (b"content-length", b"%d" % len(body))]
        state = dict(self._scope.get("state", ()))
        scope = {**self._scope, **request, "headers": request_headers, "state": state}
        try:
            # From the top, where the server turns an exception into its reply and raises it again.
            await scope["app"](scope, receive, send)
        except Exception:
            logger.exception("A request in a batch failed")
        status = sent[0]["status"] if sent else 500
        return status, b"".join(message.get("body", b"") for message in sent)


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": {"message": message, "code": status}}, status)
