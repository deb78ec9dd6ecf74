"""Read a job from a request, within the limits on size, nesting and numbers."""

import math
from collections.abc import Iterator
from typing import Any

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from scrimmage.errors import JobError, Problem
from scrimmage.spec.file import MAX_JOB_BYTES, parse_job_text

JSON, YAML = "application/json", "application/yaml"
MAX_INTEGER = 2**53
"""Larger ones don't survive other languages' JSON."""


async def read_job_body(request: Request) -> dict[str, Any]:
    fields = await read_any_job_body(request)
    if problems := unstorable(fields):
        raise JobError(problems)
    return fields


async def read_any_job_body(request: Request) -> dict[str, Any]:
    """For a route that reports what is `unstorable` along with the job's other problems."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in (JSON, YAML):
        raise HTTPException(415, f"Send the job with `Content-Type: {JSON}`, or `{YAML}`.")
    raw = b""
    try:
        async for chunk in request.stream():
            raw += chunk
            if len(raw) > MAX_JOB_BYTES:
                raise HTTPException(413, f"A job may be at most {MAX_JOB_BYTES // 1024} KiB.")
    except ClientDisconnect:
        raise JobError([Problem("", "The request was cut off.")]) from None
    return await run_in_threadpool(parse_job_text, raw, "The job", as_json=media_type == JSON)


def unstorable(fields: dict[str, Any]) -> list[Problem]:
    """What the spec lets through in its free-form parts, but a record couldn't hold unchanged."""
    return list(_problems(fields, []))


def _problems(value: object, path: list[str]) -> Iterator[Problem]:
    field = ".".join(part[:100] for part in path)
    if isinstance(value, dict):
        for key, inner in value.items():
            if not isinstance(key, str):
                yield Problem(field, f"The key {key} should be text. Put it in quotes.")
            yield from _problems(key, path)
            yield from _problems(inner, [*path, str(key)])
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            yield from _problems(inner, [*path, str(number)])
    elif isinstance(value, str):
        if any("\ud800" <= character <= "\udfff" for character in value):
            yield Problem(field, "Holds half of a surrogate pair, which isn't text.")
    elif isinstance(value, int | float):
        if abs(value) > MAX_INTEGER or math.isnan(value):
            yield Problem(field, "Should be a number between -2**53 and 2**53.")
    elif value is not None:
        yield Problem(field, "Should be text, a number, a list or a mapping. Put it in quotes.")
