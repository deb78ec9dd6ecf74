"""Every refusal is `{"error": {"code", "message", "problems"}}`, or OpenAI's under `/openai`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis import RedisError
from starlette.exceptions import HTTPException

from scrimmage.errors import JobError, Problem, plain_message
from scrimmage.runs.weights import NoSuchWeights
from scrimmage.schema.api import RATE_LIMITED, ErrorBody, ErrorDetail, FieldProblem
from scrimmage.schema.chat import ChatError
from scrimmage.spec.findings import MAX_PROBLEMS
from scrimmage.storage import StoreError
from scrimmage_api.jobs.folders import is_disk_full
from scrimmage_api.jobs.intake import KeyReused, QueueFull
from scrimmage_api.jobs.locks import Busy
from scrimmage_api.jobs.rate_limit import RateLimited
from scrimmage_api.jobs.store import NoSuchJob
from scrimmage_api.jobs.transitions import WrongStatus
from scrimmage_api.jobs.uploads import NoRoom, NoSuchUpload
from scrimmage_api.web.threads import TooSlow
from scrimmage_api.web.upload_body import CodeNotAllowed

log = logging.getLogger(__name__)

RETRY_SOON = {"Retry-After": "2"}
OPENAI_ROUTES = "OpenAI's API is under /openai/v1, and has only /models and /chat/completions."

CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden_origin",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    415: "unsupported_media_type",
    422: "invalid",
    429: "queue_full",
    503: "unavailable",
    507: "disk_full",
}
_STATUSES: dict[type[Exception], int] = {
    NoSuchJob: 404,
    NoSuchWeights: 404,
    NoSuchUpload: 404,
    NoRoom: 413,
    WrongStatus: 409,
    KeyReused: 409,
    QueueFull: 429,
}
_OUTAGES: dict[type[Exception], str] = {
    RedisError: "The service can't use Redis. Running jobs go on. Try again shortly.",
    httpx.HTTPError: "The service can't reach its env or a listed server. Try again shortly.",
    Busy: "The service is busy with this request's records. Try again shortly.",
    StoreError: "The service can't use its object store. No job is lost. Try again shortly.",
    OSError: "The service can't use its data folder. Try again shortly.",
}
_OTHERS = (
    TooSlow,
    CodeNotAllowed,
    RateLimited,
    ChatError,
    JobError,
    RequestValidationError,
    HTTPException,
)


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    problems: Sequence[Problem] = ()
    headers: Mapping[str, str] | None = None
    code: str | None = None
    param: str | None = None

    def response(self, path: str) -> JSONResponse:
        openai = f"{path}/".startswith("/openai/")
        return JSONResponse(
            self.for_openai() if openai else self._body(), self.status, self.headers
        )

    def for_openai(self) -> dict[str, Any]:
        """With the words that OpenAI's clients look for, where it has its own."""
        code = self.code or CODES.get(self.status, "error")
        code = {"unauthorized": "invalid_api_key", RATE_LIMITED: "rate_limit_exceeded"}.get(
            code, code
        )
        return ChatError(self.status, _encodable(self.message), self.param, code).body

    def _body(self) -> dict[str, Any]:
        problems = [
            FieldProblem(field=_encodable(f), message=_encodable(m)) for f, m in self.problems
        ]
        code = self.code or CODES.get(self.status, "error")
        detail = ErrorDetail(code=code, message=_encodable(self.message), problems=problems)
        return ErrorBody(error=detail).model_dump()


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": ErrorBody, "description": HTTPStatus(status).phrase}
        for status in statuses
    }


def install_error_handlers(app: FastAPI) -> None:
    for kind in (*_STATUSES, *_OUTAGES, *_OTHERS, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    path = request.scope["path"]
    is_unrouted = isinstance(error, HTTPException) and error.detail == HTTPStatus.NOT_FOUND.phrase
    if is_unrouted and (path.startswith("/openai/") or path.endswith("/chat/completions")):
        return Refusal(404, OPENAI_ROUTES).response(path)
    return explain(error).response(path)


def explain(error: Exception) -> Refusal:
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, JobError):
        return _invalid(error.problems)
    if isinstance(error, RequestValidationError):
        wrong = error.errors()
        return _invalid([Problem(str(e["loc"][-1]), f"{plain_message(e)}.") for e in wrong])
    if isinstance(error, RateLimited):
        headers = {"Retry-After": str(error.seconds)}
        return Refusal(429, str(error), headers=headers, code=RATE_LIMITED)
    if isinstance(error, ChatError):
        retry = RETRY_SOON if error.status in (429, 503) else None
        return Refusal(error.status, str(error), headers=retry, code=error.code, param=error.param)
    if isinstance(error, CodeNotAllowed):
        return Refusal(403, str(error), code="code_not_allowed")
    if status := _STATUSES.get(type(error)):
        return Refusal(status, str(error))
    log.warning("Refusing a request: %s: %s", type(error).__name__, error)
    if is_disk_full(error):
        return Refusal(507, "The disk is full. Delete old jobs, or enlarge the service's disk.")
    if not isinstance(error, (*_OUTAGES, TooSlow)):
        return Refusal(500, "The service failed on this request. Its log says why.")
    message = next((text for kind, text in _OUTAGES.items() if isinstance(error, kind)), str(error))
    return Refusal(503, message, headers=RETRY_SOON)


def _invalid(problems: list[Problem]) -> Refusal:
    shown = problems[:MAX_PROBLEMS]
    if more := len(problems) - len(shown):
        shown.append(Problem("", f"And {more:,} more."))
    return Refusal(422, "\n".join(map(str, shown)), shown)


def _encodable(text: str) -> str:
    """A message may quote a caller's half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()
