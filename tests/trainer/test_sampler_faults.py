"""Faults that a real sampler can't be made to show on cue. tests/sampler has the others."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from scrimmage_trainer.clients import sampler, watchdog
from scrimmage_trainer.clients.sampler import SamplerClient, SamplingParams

CHOICE = {"token_ids": [7], "finish_reason": "stop", "logprobs": {"token_logprobs": [0]}}
NO_LOGPROBS = {"logprobs": [0], "top_ids": [], "top_logprobs": []}
NEVER = 3600


@pytest.mark.parametrize(
    "answers",
    [[(404, 0), (503, 0.3), (404, 0), (200, 0)], [(200, NEVER), (200, 0)]],
    ids=["an outage is not time in which an adapter was missing", "one request is lost"],
)
async def test_a_request_is_sent_until_it_is_answered(monkeypatch, answers):
    monkeypatch.setattr(sampler, "LATE_ADAPTER_SECONDS", 0.2)
    monkeypatch.setattr(sampler, "WORK_SECONDS", 0)
    left = list(answers)

    async def complete(_):
        status, seconds = left.pop(0) if len(left) > 1 else left[0]
        await asyncio.sleep(seconds)
        return web.json_response({"choices": [CHOICE]}, status=status)

    app = web.Application()
    app.router.add_post("/v1/completions", complete)
    async with TestServer(app) as server, aiohttp.ClientSession() as session:
        client = SamplerClient(session, str(server.make_url("")), print)
        assert (await client.complete([1], SamplingParams("m", 1, 1, []), 0)).ids == [7]
    assert len(left) == 1


@pytest.mark.parametrize("ending", ["early", "cut"])
async def test_only_the_requests_that_a_batch_failed_are_sent_again(ending):
    batches = []

    async def complete(request):
        seeds = [each["seed"] for each in (await request.json())["requests"]]
        batches.append(seeds)
        replies = [{"token_ids": [seed], "finish_reason": "stop"} | NO_LOGPROBS for seed in seeds]
        lines = [{"index": n, "status": 200, "reply": reply} for n, reply in enumerate(replies)]
        if is_first := len(batches) == 1:
            replies[1]["finish_reason"] = "abort"
            lines[2:] = [{"index": 2, "status": 503, "error": "busy"}]
        response = web.StreamResponse()
        await response.prepare(request)
        for byte in "".join(json.dumps(line) + "\n" for line in lines[::-1]).encode() + b'{"in':
            await response.write(bytes([byte]))
            await asyncio.sleep(0)
        if is_first and ending == "cut":
            await first_answered.wait()
            request.transport.close()
        return response

    async def ask(seed):
        reply = await client.complete([1], SamplingParams("m", 1, 1, []), seed)
        first_answered.set()
        return reply.ids

    app, first_answered = web.Application(), asyncio.Event()
    app.router.add_post(sampler.BATCH, complete)
    async with TestServer(app) as server, aiohttp.ClientSession() as session:
        client = SamplerClient(session, str(server.make_url("")), print)
        assert await asyncio.gather(*map(ask, range(4))) == [[0], [1], [2], [3]]
    assert batches[0] == [0, 1, 2, 3]
    assert sorted(seed for batch in batches[1:] for seed in batch) == [1, 2, 3]


async def test_a_request_has_its_time_anew_while_others_are_answered(monkeypatch):
    monkeypatch.setattr(watchdog, "PROBE_SECONDS", 0)
    dog, url = watchdog.Watchdog(session=None), "http://sampler"

    async def no_metrics(_):
        return []

    monkeypatch.setattr(dog, "_progress", no_metrics)
    async with dog.waiting(url, 60, for_tokens=True), dog.waiting(url, 60, for_tokens=False):
        deadlines = list(dog._watches[url].waits)

        async def are_put_off(answered):
            before = [deadline.when() for deadline in deadlines]
            for _ in range(5):
                await asyncio.sleep(0)
                if answered:
                    dog.heard(url)
            return [deadline.when() > at for deadline, at in zip(deadlines, before, strict=True)]

        assert await are_put_off(answered=False) == [False, False]
        assert await are_put_off(answered=True) == [True, False]
