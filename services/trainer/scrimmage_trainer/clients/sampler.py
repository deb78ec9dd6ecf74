"""Sample replies over vLLM's completions API, as token ids."""

import asyncio
import io
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import aiohttp
import orjson

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import SAMPLER_KEY_VARIABLE, sampler_headers
from scrimmage_trainer.clients.batcher import Batcher
from scrimmage_trainer.clients.keepalive import connection_turnover
from scrimmage_trainer.clients.retries import TransientError, Warn, raise_if_transient, with_retries
from scrimmage_trainer.clients.routing import Replicas
from scrimmage_trainer.clients.watchdog import Watchdog
from scrimmage_trainer.episode import Completion

COMPLETIONS, BATCH = "/v1/completions", "/v1/completions/batch"
MAX_BATCH_TOKENS = 1_000_000
MAX_UNBATCHED = 1024
"""Requests at once to samplers that take no batches, as each needs a connection."""
# Shared storage may show a new adapter late: NFS caches a folder's listing for up to a minute.
LATE_ADAPTER_SECONDS = 120.0
TIMEOUT = aiohttp.ClientTimeout(sock_connect=10)
QUICK_SECONDS = 60.0
WORK_SECONDS = 1800.0
"""For loading weights, or a reply, which gets a second more for each token that it may have."""

Fields = dict[str, Any]


@dataclass(frozen=True)
class SamplingParams:
    model: str
    """An adapter's name, or the base model's."""
    temperature: float
    max_tokens: int
    stop_ids: list[int]
    top_logprobs: int = 0
    affinity: str = ""
    """Requests with the same affinity share a prefix, so they go to the same replica."""
    stop: tuple[str, ...] = ()


class Shared(NamedTuple):
    """What the requests of a batch have in common."""

    url: str
    model: str
    temperature: float
    stop_ids: tuple[int, ...]
    top_logprobs: int
    stop: tuple[str, ...]

    @property
    def fields(self) -> Fields:
        return {
            "model": self.model,
            "temperature": self.temperature,
            "stop_token_ids": self.stop_ids,
            "ignore_eos": True,  # the stop ids alone end a reply
            "logprobs": self.top_logprobs,
            "return_token_ids": True,
            "return_tokens_as_token_ids": True,
            # A server may fill whatever is left out from the model's generation_config.json.
            **{"top_k": 0, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0},
            **{"presence_penalty": 0.0, "frequency_penalty": 0.0},
            **({"stop": self.stop, "skip_special_tokens": False} if self.stop else {}),
        }


class SamplerClient:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        warn: Warn,
        replicas_url: str | None = None,
        job: str | None = None,
    ) -> None:
        """Clients that name the same `job` have one share of the sampler between them."""
        self._session = session
        self._warn = warn
        self.url, self.replicas_url = url.rstrip("/"), replicas_url
        self.job = job or uuid.uuid4().hex
        self._replicas = Replicas(self.url, replicas_url)
        self._batcher = Batcher(self._send_batch, MAX_BATCH_TOKENS)
        self._unbatched: set[str] = set()
        self._connections = asyncio.Semaphore(MAX_UNBATCHED)
        self._waiting = 0
        self._headers = sampler_headers()
        self._turnover = connection_turnover()
        self._watchdog = Watchdog(session)
        self._longest_reply = 0

    async def context_length(self, model: str) -> int:
        """Waits for the sampler, and checks that it serves this model."""
        status, body = await with_retries(
            "sampler", lambda: self._request("GET", "/v1/models"), self._warn
        )
        if status != 200:
            raise ScrimmageError(f"The sampler answered /v1/models with {status}: {body[:300]}")
        cards = orjson.loads(body)["data"]
        served = {card["id"]: card for card in cards if not card.get("parent")}
        if model not in served:
            raise ScrimmageError(
                f"The sampler serves {', '.join(served)}, not {model}. The names must be equal."
            )
        return int(served[model]["max_model_len"])

    def holding(self, model: str) -> AbstractAsyncContextManager[None]:
        """Entered around a group or an evaluation. Adapters are served side by side."""
        return nullcontext()

    def others_were_answered(self) -> None:
        """Other clients of this job were, so our requests may only be queued behind theirs."""
        self._watchdog.start_again()

    async def complete(self, prompt: list[int], params: SamplingParams, seed: int) -> Completion:
        request = {"prompt": prompt, "max_tokens": params.max_tokens, "seed": seed}
        self._longest_reply = max(self._longest_reply, params.max_tokens)
        missing_since: float | None = None

        async def ask() -> Completion:
            nonlocal missing_since
            # The wait for a late adapter starts anew after any other fault.
            since, missing_since = missing_since, None
            async with self._replicas.route(params.affinity) as url:
                answer = await self._ask(url, params, request)
                if (status := answer["status"]) != 200:
                    raise_if_transient(status, answer["error"])
            if status == 200:
                return _read_reply(answer["reply"])
            if status != 404:
                cause = answer["error"][:500]
                raise ScrimmageError(f"The sampler refused a request ({status}): {cause}")
            missing_since = since or time.monotonic()
            if time.monotonic() - missing_since < LATE_ADAPTER_SECONDS:
                raise TransientError(f"it can't see {params.model} yet")
            raise ScrimmageError(
                f"The sampler can't find the adapter {params.model}. It must read where the "
                "trainer writes: give both the same --adapters-dir."
            )

        self._waiting += 1
        try:
            return await with_retries("sampler", ask, self._warn)
        finally:
            self._waiting -= 1

    async def _ask(self, url: str, params: SamplingParams, request: Fields) -> Fields:
        """A `status`, with a `reply` or an `error`."""
        top, stop_ids = params.top_logprobs, tuple(params.stop_ids)
        shared = Shared(url, params.model, params.temperature, stop_ids, top, params.stop)
        if url not in self._unbatched:
            size = len(request["prompt"])
            if answer := await self._batcher.ask(shared, request, size, self._waiting):
                return answer
        payload, seconds = shared.fields | request, WORK_SECONDS + params.max_tokens
        async with self._connections, self._open("POST", url, COMPLETIONS, payload, seconds) as got:
            body = await got.text()
        if got.status != 200:
            return {"status": got.status, "error": body}
        return {"status": 200, "reply": _as_in_a_batch(orjson.loads(body)["choices"][0], top)}

    async def _send_batch(
        self, shared: Shared, requests: list[Fields]
    ) -> AsyncGenerator[Iterable[tuple[int, Fields | None]]]:
        """Gives None for each request if the sampler takes no batches, as a plain vLLM doesn't."""
        url, payload = shared.url, {"shared": shared.fields, "requests": requests}
        seconds = WORK_SECONDS + max(request["max_tokens"] for request in requests)
        async with self._open("POST", url, BATCH, payload, seconds) as response:
            if response.status != 200:
                self._unbatched.add(url)
                yield enumerate([None] * len(requests))
                return
            unread = bytearray()
            async for chunk in response.content.iter_any():
                self._watchdog.heard(url)
                unread += chunk
                if b"\n" in chunk:
                    *lines, unread = unread.split(b"\n")
                    yield ((answer["index"], answer) for answer in map(orjson.loads, lines))

    async def _request(
        self, method: str, path: str, payload: object = None, seconds: float = QUICK_SECONDS
    ) -> tuple[int, str]:
        async with self._open(method, self.url, path, payload, seconds) as response:
            return response.status, await response.text()

    @asynccontextmanager
    async def _open(
        self, method: str, url: str, path: str, payload: object, seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = self._headers | next(self._turnover) | {"Content-Type": "application/json"}
        if for_tokens := path in (COMPLETIONS, BATCH):
            # A sampler shares its time by these. Headers, since one that lacks them ignores them.
            headers |= {"X-Scrimmage-Job": self.job, "X-Vllm-Priority": str(self._longest_reply)}
        # As a file, which aiohttp writes in parts. It warns of over a megabyte in one piece.
        body = None if payload is None else io.BytesIO(orjson.dumps(payload))
        async with (
            self._watchdog.waiting(url, seconds, for_tokens),
            self._session.request(
                method, url + path, data=body, headers=headers, timeout=TIMEOUT
            ) as response,
        ):
            if response.status == 401:
                raise ScrimmageError(f"The sampler wants a key. Set {SAMPLER_KEY_VARIABLE} to it.")
            if response.status != 200:
                raise_if_transient(response.status, await response.text())
            yield response


def _as_in_a_batch(choice: Fields, top: int) -> Fields:
    logprobs = choice.get("logprobs") or {}  # an aborted request may have none
    places = logprobs.get("top_logprobs", []) if top else []
    # The sampled token is always listed, likely or not, and would bias the set.
    likeliest = [sorted(place.items(), key=itemgetter(1), reverse=True)[:top] for place in places]
    return choice | {
        "logprobs": logprobs.get("token_logprobs"),
        "top_ids": [[int(name.removeprefix("token_id:")) for name, _ in at] for at in likeliest],
        "top_logprobs": [[value for _, value in at] for at in likeliest],
    }


def _read_reply(reply: Fields) -> Completion:
    if (reason := reply["finish_reason"]) not in ("stop", "length"):
        raise TransientError(f"the request ended with '{reason}'")
    likeliest = list(map(dict, map(zip, reply["top_ids"], reply["top_logprobs"])))
    return Completion(reply["token_ids"], reply["logprobs"], likeliest, reason == "length")
