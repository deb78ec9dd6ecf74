"""Ask an outside model for replies, over OpenAI's chat API."""

import asyncio
import json
import os
from collections.abc import Collection
from typing import Any

import aiohttp
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from yarl import URL

from scrimmage.errors import ScrimmageError
from scrimmage_trainer.clients.retries import TransientError, Warn, raise_if_transient, with_retries
from scrimmage_trainer.errors import GameError

URL_KEY_VARIABLE = "SCRIMMAGE_ENDPOINT_API_KEY"
MAX_REQUESTS = 16
MAX_REPLY_BYTES = 4 * 2**20
TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10)
# How OpenAI, vLLM, llama.cpp and others say that a conversation is too long for the model.
TOO_LONG = ("context length", "context_length", "context size", "context window", "too long")


class Endpoint(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    url: str = Field(pattern="^(?i:https?)://")
    model: str | None = None
    """None means the only one that it serves."""
    api_key_variable: str | None = None


def at_urls(texts: Collection[str]) -> dict[str, Endpoint]:
    """The endpoints that a user names on their own machine, each as `URL` or `URL#MODEL`."""
    variable = URL_KEY_VARIABLE if os.environ.get(URL_KEY_VARIABLE) else None
    if variable and len(servers := {URL(text).origin() for text in texts}) > 1:
        raise ScrimmageError(
            f"The key in {variable} would be sent to {len(servers)} servers. List them in "
            "SCRIMMAGE_ENDPOINTS, each with its own key, and name them as endpoint:NAME."
        )
    found = {}
    for text in texts:
        address, _, model = text.partition("#")
        address = address.rstrip("/").removesuffix("/chat/completions")
        url = address if URL(address).path.strip("/") else f"{address}/v1"
        found[text] = Endpoint(name=text, url=url, model=model or None, api_key_variable=variable)
    return found


class RefusedError(ScrimmageError):
    def __init__(self, name: str, status: int, body: str) -> None:
        super().__init__(f"The endpoint {name} refused a request ({status}): {body[:500]}")
        self.status = status


class Function(BaseModel):
    name: str
    arguments: str


class ToolCall(BaseModel):
    id: str
    function: Function


class Message(BaseModel):
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)


class EndpointClient:
    """The key goes into one header. Nothing that comes back is passed on with the key in it."""

    def __init__(self, session: aiohttp.ClientSession, endpoint: Endpoint, warn: Warn) -> None:
        self._session, self._endpoint, self._warn = session, endpoint, warn
        self._key = _read_key(endpoint)
        self._model = endpoint.model
        self._limit_field = "max_tokens"
        self._requests = asyncio.Semaphore(MAX_REQUESTS)

    async def find_model(self) -> None:
        if self._model:
            return
        name = self._endpoint.name
        status, body = await with_retries("endpoint", lambda: self._request("/models"), self._warn)
        try:
            served = [str(card["id"]) for card in json.loads(body)["data"]]
        except (ValueError, KeyError, TypeError):
            raise ScrimmageError(
                f"{name} answered /models with {status} and no list of models. Check the URL, "
                "which usually ends in /v1, and name the model as URL#MODEL."
            ) from None
        if len(served) != 1:
            names = ", ".join(served[:20]) or "no model"
            raise ScrimmageError(f"{name} serves {names}. Name one, as URL#MODEL.")
        self._model = served[0]

    async def complete(self, request: dict[str, Any], max_tokens: int | None) -> Choice:
        """Raises `GameError` if the endpoint won't answer this one conversation."""
        async with self._requests:
            return await with_retries(
                "endpoint", lambda: self._complete_once(request, max_tokens), self._warn
            )

    async def _complete_once(self, request: dict[str, Any], max_tokens: int | None) -> Choice:
        name, field = self._endpoint.name, self._limit_field
        payload = request | {"model": self._model} | ({field: max_tokens} if max_tokens else {})
        status, body = await self._request("/chat/completions", payload)
        if status == 200:
            return _read_choice(name, body)
        if status == 400 and any(words in body.lower() for words in TOO_LONG):
            raise GameError(
                f"the conversation outgrew the context of {name}. Shorten its prompt: "
                "sampling.prompt for a player, or the grader's input for a judge"
            )
        if status == 400 and field == "max_tokens" and "max_completion_tokens" in body:
            self._limit_field = "max_completion_tokens"  # OpenAI's reasoning models know no other
            return await self._complete_once(request, max_tokens)
        raise RefusedError(name, status, body)

    async def _request(self, path: str, payload: object = None) -> tuple[int, str]:
        endpoint, received = self._endpoint, bytearray()
        try:
            async with self._session.request(
                "GET" if payload is None else "POST",
                endpoint.url.rstrip("/") + path,
                json=payload,
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=TIMEOUT,
                allow_redirects=False,  # only the listed address may be asked
            ) as response:
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        raise TransientError(f"{endpoint.name} sent a reply of over 4 MiB")
        except (aiohttp.ClientError, TimeoutError) as error:  # which may hold the request's headers
            raise TransientError(
                f"{endpoint.name} gave no answer ({type(error).__name__})"
            ) from None
        if response.status in (401, 403):  # such a body often quotes a part of the key
            where = (
                f"the key in {endpoint.api_key_variable}" if self._key else "to answer with no key"
            )
            raise ScrimmageError(
                f"The endpoint {endpoint.name} refused {where} ({response.status})."
            )
        body = received.decode(errors="replace")
        # A placeholder such as `x` is no secret, and replacing it would garble every reply.
        if len(self._key) >= 8:
            body = body.replace(self._key, "[key]")
        raise_if_transient(response.status, f"{endpoint.name} said: {body}")
        return response.status, body


def _read_key(endpoint: Endpoint) -> str:
    if not (variable := endpoint.api_key_variable):
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ScrimmageError(
            f"The endpoint {endpoint.name} needs its key, as one line of text, in {variable}. "
            "Set that variable where trainers run."
        )
    return key


def _read_choice(name: str, body: str) -> Choice:
    try:
        choice = _Completion.model_validate_json(body).choices[0]
    except ValidationError:
        raise TransientError(f"{name} sent no chat completion: {body[:300]}") from None
    if choice.finish_reason == "content_filter":
        raise GameError(f"a content filter stopped the reply of {name}")
    if choice.finish_reason in ("error", "abort"):
        raise TransientError(f"{name} ended a reply with '{choice.finish_reason}'")
    return choice
