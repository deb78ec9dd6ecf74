"""Many completion requests in one, on our engine and on real vLLM alike."""

import asyncio
import json
from unittest import mock

import aiohttp
import httpx
import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from scrimmage.errors import ScrimmageError
from scrimmage_trainer.clients import batcher
from scrimmage_trainer.clients import sampler as sampler_client
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_vllm.plugin import scrimmage_batch
from scrimmage_vllm.plugin.scrimmage_batch import BATCH, MAX_REQUESTS, Batches
from scrimmage_vllm.plugin.scrimmage_fair_share import JOB_HEADER
from scrimmage_vllm.server import create_app
from tests.sampler.test_contract import PROMPT, params
from tests.sampler.test_engine import start
from tests.sampler.test_fairness import until


@pytest.fixture
async def client(any_sampler):
    """`paths()` lists those of its HTTP requests."""
    async with aiohttp.ClientSession() as session:
        client = SamplerClient(session, any_sampler.url, print)
        with mock.patch.object(client, "_open", wraps=client._open) as opened:
            client.paths = lambda: [call.args[2] for call in opened.call_args_list]
            yield client


async def test_a_batch_gives_what_a_sampler_without_the_route_gives(
    client, tiny_model, monkeypatch
):
    def ask_all():
        asked = [params(tiny_model, max_tokens=2 + n, top_logprobs=3) for n in range(4)]
        return asyncio.gather(*(client.complete(PROMPT[n:], asked[n], n) for n in range(4)))

    together = await ask_all()
    assert client.paths() == [BATCH]
    monkeypatch.setattr(sampler_client, "BATCH", "/v1/unknown")
    for _ in range(2):
        for alone, reply in zip(await ask_all(), together, strict=True):
            assert (alone.ids, alone.cut_off) == (reply.ids, reply.cut_off)
            assert alone.logprobs == pytest.approx(reply.logprobs, abs=1e-4)
            assert alone.top_logprobs == [
                pytest.approx(top, abs=1e-4) for top in reply.top_logprobs
            ]
    assert client.paths() == [BATCH, "/v1/unknown", *["/v1/completions"] * 8]
    assert [len(reply.ids) for reply in together] == [2, 3, 4, 5]


async def test_neither_a_long_reply_nor_a_refusal_holds_back_the_rest(client, tiny_model):
    too_long = [10] * await client.context_length(tiny_model)
    long, refused, short = (
        asyncio.create_task(client.complete(prompt, params(tiny_model, max_tokens=tokens), 0))
        for prompt, tokens in [(PROMPT, 900), (too_long, 1), (PROMPT, 1)]
    )
    assert len((await short).ids) == 1
    with pytest.raises(ScrimmageError, match="400"):
        await refused
    assert not long.done()
    assert client.paths() == ["/v1/models", BATCH]
    long.cancel()
    async with aiohttp.ClientSession() as session:
        await until(session, client.url, lambda requests: requests == 0)


def test_a_bad_batch_is_refused_and_so_is_a_stream_inside_one(any_sampler, tiny_model):
    url, shared = any_sampler.url + BATCH, {"model": tiny_model, "prompt": PROMPT, "max_tokens": 1}
    for requests in ([], [{}] * (MAX_REQUESTS + 1), ["text"]):
        refusal = httpx.post(url, json={"shared": shared, "requests": requests})
        assert refusal.status_code == 400
        assert refusal.json()["error"]["message"].startswith("requests")
    assert httpx.post(url, content=b"{").status_code == 400
    requests = [{"stream": True}, {"n": 2}, {"max_tokens": "many"}, {"model": "nowhere"}, {}]
    lines = httpx.post(url, json={"shared": shared, "requests": requests}, timeout=60).iter_lines()
    statuses = {line["index"]: line["status"] for line in map(json.loads, lines)}
    assert statuses == dict(enumerate([400, 400, 400, 404, 200]))


def test_the_key_is_checked_before_the_size(tiny_model, tmp_path, monkeypatch):
    batch = {"requests": [{"model": tiny_model, "prompt": PROMPT, "max_tokens": 1}]}
    right, wrong = ({"Authorization": f"Bearer {key}"} for key in ("secret", "guess"))
    with TestClient(create_app(start(tiny_model, tmp_path), "secret")) as http:
        assert http.post(BATCH, json=batch, headers=right).json()["status"] == 200
        monkeypatch.setattr(scrimmage_batch, "MAX_BODY_BYTES", 100)
        statuses = [http.post(BATCH, json=batch, headers=h).status_code for h in ({}, wrong, right)]
    assert statuses == [401, 401, 413]


@pytest.fixture
async def recorder():
    """A client of the middleware alone. `jobs` has the job of each request that has begun."""
    app, jobs = FastAPI(), []
    app.add_middleware(Batches)

    @app.post("/v1/completions")
    async def complete(request: Request):
        jobs.append(request.headers.get(JOB_HEADER))

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://s") as http:
        http.jobs = jobs
        yield http


async def test_one_jobs_flood_of_batches_begins_after_anothers_one(recorder):
    def ask(job):
        return recorder.post(BATCH, json={"requests": [{}] * 2}, headers={JOB_HEADER: job})

    await asyncio.gather(*map(ask, ["flood"] * 20 + ["small"]))
    assert len(recorder.jobs) == 42
    assert recorder.jobs.index("small") <= 4


async def test_shared_fields_count_for_each_request(recorder, monkeypatch):
    monkeypatch.setattr(scrimmage_batch, "MAX_BODY_BYTES", 1000)
    for count, status in [(2, 200), (3, 413)]:
        batch = {"shared": {"prompt": "x" * 400}, "requests": [{}] * count}
        assert (await recorder.post(BATCH, json=batch)).status_code == status
    assert len(recorder.jobs) == 2


def test_the_trainer_sends_no_more_than_a_sampler_takes():
    assert batcher.MAX_BATCH <= MAX_REQUESTS
    assert len(b"999999,") * 2 * sampler_client.MAX_BATCH_TOKENS < scrimmage_batch.MAX_BODY_BYTES
