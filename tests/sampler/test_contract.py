"""What the trainer relies on, held against our engine and against real vLLM alike."""

import asyncio
import random
import shutil
from collections import Counter
from dataclasses import replace

import aiohttp
import httpx
import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.remote.adapters import release_adapters
from scrimmage_trainer.clients import retries
from scrimmage_trainer.clients import sampler as sampler_client
from scrimmage_trainer.clients.sampler import SamplerClient, SamplingParams
from tests.models import load_reference, reference_logprobs, reply_logprobs, write_random_adapter
from tests.tiny_model import tiny_tokenizer

PROMPT = list(range(10, 50))
TOLERANCE = 1e-3


@pytest.fixture
async def client(any_sampler):
    async with aiohttp.ClientSession() as session:
        yield SamplerClient(session, any_sampler.url, warn=print)


def params(model, temperature=1.0, max_tokens=8, stop_ids=(), top_logprobs=0):
    return SamplingParams(model, temperature, max_tokens, list(stop_ids), top_logprobs)


def assert_agrees(reference, prompt, reply, temperature=1.0):
    expected = reply_logprobs(reference, prompt, reply.ids, temperature)
    assert reply.logprobs == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("temperature", [1.0, 0.6])
@pytest.mark.parametrize("adapted", [False, True])
async def test_logprobs_agree_with_transformers(
    client, any_sampler, tiny_model, temperature, adapted
):
    name = write_random_adapter(tiny_model, any_sampler.adapters_dir) if adapted else None
    reference = load_reference(tiny_model, name and any_sampler.adapters_dir / name)
    reply = await client.complete(
        PROMPT, params(name or tiny_model, temperature, top_logprobs=8), 1
    )
    assert_agrees(reference, PROMPT, reply, temperature)
    rows = reference_logprobs(reference, PROMPT + reply.ids, temperature)[len(PROMPT) - 1 :]
    for row, top_logprobs in zip(rows, reply.top_logprobs, strict=True):
        top = row.topk(8)
        expected = dict(zip(top.indices.tolist(), top.values.tolist(), strict=True))
        assert top_logprobs == pytest.approx(expected, abs=TOLERANCE)


async def test_each_history_and_adapter_in_a_batch_is_its_own(client, any_sampler, tiny_model):
    folder = any_sampler.adapters_dir
    names = [write_random_adapter(tiny_model, folder, seed) for seed in (1, 2)]
    references = {name: load_reference(tiny_model, folder / name) for name in names}
    references[tiny_model] = load_reference(tiny_model)
    # A slot that is still empty would hide a request that reads the wrong one.
    for number in range(8):
        filler = shutil.copytree(folder / names[0], folder / f"{names[0]}-{number}").name
        await client.complete(PROMPT, params(filler, max_tokens=1), 0)
    assert release_adapters(folder, f"{names[0]}-", any_sampler.url)

    async def three_turns(name, seed):
        rng, ids = random.Random(seed), list(PROMPT)
        for turn in range(3):
            ids += [rng.randrange(10, 200) for _ in range(rng.randrange(1, 20))]
            reply = await client.complete(ids, params(name), seed * 10 + turn)
            assert_agrees(references[name], ids, reply)
            ids += reply.ids

    await asyncio.gather(*(three_turns(name, seed) for name in references for seed in range(4)))


async def test_a_seed_repeats_alone_and_in_a_batch(client, tiny_model):
    alone = await client.complete(PROMPT, params(tiny_model), 7)
    batch = await asyncio.gather(
        *(client.complete(PROMPT, params(tiny_model), n) for n in range(8))
    )
    assert batch[7].ids == alone.ids
    assert len({tuple(reply.ids) for reply in batch}) == 8


async def test_tokens_are_drawn_as_often_as_their_logprobs_say(client, tiny_model):
    ask = params(tiny_model, temperature=0.5, max_tokens=1)
    replies = await asyncio.gather(*(client.complete(PROMPT, ask, seed) for seed in range(400)))
    counts = Counter(reply.ids[0] for reply in replies)
    top = reference_logprobs(load_reference(tiny_model), [*PROMPT, 0], 0.5)[-1].exp().topk(3)
    for token, chance in zip(top.indices.tolist(), top.values.tolist(), strict=True):
        assert counts[token] / 400 == pytest.approx(chance, abs=4 * (chance / 400) ** 0.5)


async def test_temperature_zero_is_greedy(client, tiny_model):
    reply = await client.complete(PROMPT, params(tiny_model, temperature=0), 0)
    rows = reference_logprobs(load_reference(tiny_model), PROMPT + reply.ids)[len(PROMPT) - 1 :]
    assert reply.ids == rows.argmax(-1).tolist()


async def test_a_stop_token_ends_the_ids_and_the_limit_cuts_off(client, tiny_model):
    whole = await client.complete(PROMPT, params(tiny_model), 3)
    assert (len(whole.ids), whole.cut_off) == (8, True)
    stopped = await client.complete(PROMPT, params(tiny_model, stop_ids=[whole.ids[3]]), 3)
    assert stopped.ids == whole.ids[: whole.ids.index(whole.ids[3]) + 1]
    assert not stopped.cut_off


async def test_a_stop_string_ends_the_reply_with_the_token_that_completes_it(client, tiny_model):
    long, decode = params(tiny_model, max_tokens=48), tiny_tokenizer().decode
    whole = await client.complete(PROMPT, long, 3)
    pairs = (decode(whole.ids[at : at + 2]) for at in range(4, 46))
    stop = next(pair[1:] or pair for pair in pairs if pair.isascii() and "<|" not in pair)
    length = next(n for n in range(49) if stop in decode(whole.ids[:n]))
    stopped = await client.complete(PROMPT, replace(long, stop=("never said", stop)), 3)
    assert (stopped.ids, stopped.cut_off) == (whole.ids[:length], False)
    assert len(stopped.logprobs) == length


async def test_the_context_length_is_reported_and_enforced(client, tiny_model):
    length = await client.context_length(tiny_model)
    reply = await client.complete([10] * (length - 1), params(tiny_model, max_tokens=1), 0)
    assert len(reply.ids) == 1
    with pytest.raises(ScrimmageError, match="400"):
        await client.complete([10] * length, params(tiny_model, max_tokens=1), 0)


async def test_a_sampler_of_another_model_is_refused(client):
    with pytest.raises(ScrimmageError, match="not other/model"):
        await client.context_length("other/model")


async def test_an_adapter_that_shows_up_late_is_waited_for(
    client, any_sampler, tiny_model, tmp_path, monkeypatch
):
    name, refused = write_random_adapter(tiny_model, tmp_path), asyncio.Event()
    monkeypatch.setattr(retries, "QUIET_SECONDS", 0)
    monkeypatch.setattr(client, "_warn", lambda *_: refused.set())
    asking = asyncio.create_task(client.complete(PROMPT, params(name), 0))
    await asyncio.wait_for(refused.wait(), 120)
    assert not asking.done()
    (tmp_path / name).rename(any_sampler.adapters_dir / name)
    assert_agrees(load_reference(tiny_model, any_sampler.adapters_dir / name), PROMPT, await asking)


async def test_a_missing_adapter_is_never_served_by_the_base_model(client, monkeypatch):
    monkeypatch.setattr(sampler_client, "LATE_ADAPTER_SECONDS", 0.3)
    with pytest.raises(ScrimmageError, match="--adapters-dir"):
        await client.complete(PROMPT, params("nowhere"), 0)


async def test_a_half_written_adapter_is_refused(client, any_sampler, tiny_model, tmp_path):
    name = write_random_adapter(tiny_model, tmp_path)
    (any_sampler.adapters_dir / name).mkdir()
    shutil.copy(tmp_path / name / "adapter_config.json", any_sampler.adapters_dir / name)
    with pytest.raises(ScrimmageError, match="400"):
        await client.complete(PROMPT, params(name), 0)


async def test_a_released_adapter_is_unloaded_and_deleted(client, any_sampler, tiny_model):
    def loaded():
        return [card["id"] for card in httpx.get(f"{any_sampler.url}/v1/models").json()["data"]]

    used, unused = (write_random_adapter(tiny_model, any_sampler.adapters_dir) for _ in range(2))
    await client.complete(PROMPT, params(used), 0)
    assert used in loaded()
    for name in (used, unused):
        assert release_adapters(any_sampler.adapters_dir, name, any_sampler.url)
        assert name not in loaded()
        assert not (any_sampler.adapters_dir / name).exists()
    assert (await client.complete(PROMPT, params(tiny_model), 0)).ids
