import asyncio
import random

import pytest
import torch
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model

from scrimmage.errors import ScrimmageError
from scrimmage_vllm import engine, slot_attention
from scrimmage_vllm.cached_model import CachedModel
from scrimmage_vllm.completions import Completions
from scrimmage_vllm.options import parse_options
from scrimmage_vllm.prefix_cache import PrefixCache
from scrimmage_vllm.protocol import CompletionRequest
from scrimmage_vllm.server import create_app
from tests.models import load_reference, reply_logprobs, with_uneven_vectors, write_random_adapter
from tests.tiny_model import write_tiny_model

PROMPT = list(range(10, 50))


def start(model, folder, *flags):
    return Completions(parse_options(["--model", model, "--adapters-dir", str(folder), *flags]))


async def complete(completions, model, prompt, seed=0, temperature=1):
    request = CompletionRequest(
        model=model,
        prompt=prompt,
        seed=seed,
        temperature=temperature,
        max_tokens=5,
        ignore_eos=True,
        logprobs=0,
        return_token_ids=True,
    )
    reply = await completions.complete(request)
    choice, usage = reply["choices"][0], reply["usage"]
    computed = len(prompt) - usage["prompt_tokens_details"]["cached_tokens"]
    return choice["token_ids"], choice["logprobs"]["token_logprobs"], computed


async def test_a_group_is_batched_and_computes_its_prompt_once(tiny_model, tmp_path):
    completions = start(tiny_model, tmp_path)
    group = await asyncio.gather(*(complete(completions, tiny_model, PROMPT, n) for n in range(16)))
    assert sum(computed for *_, computed in group) == len(PROMPT)
    assert completions.engine.rounds < 16 * 5 / 2

    *_, computed = await complete(completions, tiny_model, PROMPT + group[0][0] + [60, 61, 62])
    assert computed == 1 + 3  # the last sampled token and the game's reply


@pytest.mark.parametrize(
    "settings",
    [
        {"model_type": "qwen3"},
        {"model_type": "qwen2"},
        {"model_type": "mistral", "sliding_window": 16},
        {"model_type": "olmo2"},  # through its own forward pass
    ],
    ids=lambda settings: settings["model_type"],
)
async def test_eviction_and_chunked_prompts_change_nothing(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(engine, "MAX_TOKENS_PER_ROUND", 24)
    monkeypatch.setitem(slot_attention.QUERIES_PER_RUN, "cpu", 7)
    monkeypatch.setattr(engine, "SURE_LOGPROB", -99)
    model = with_uneven_vectors(write_tiny_model(tmp_path / "model", **settings))
    completions = start(model, tmp_path, "--cache-gib", "0.0003")
    assert completions.max_model_len < 250
    name = write_random_adapter(model, tmp_path)
    reference = load_reference(model, tmp_path / name)

    async def play(seed):
        rng, ids = random.Random(seed), list(PROMPT)
        for _ in range(3):
            ids += [rng.randrange(10, 200) for _ in range(rng.randrange(1, 20))]
            sampled, logprobs, _ = await complete(completions, name, ids, seed)
            assert logprobs == pytest.approx(reply_logprobs(reference, ids, sampled), abs=1e-4)
            ids += sampled

    await asyncio.gather(*map(play, range(12)))


async def test_a_prompt_may_end_inside_a_longer_one(tiny_model, tmp_path):
    completions, reference = start(tiny_model, tmp_path), load_reference(tiny_model)

    async def check(prompt):
        sampled, logprobs, _ = await complete(completions, tiny_model, prompt)
        assert logprobs == pytest.approx(reply_logprobs(reference, prompt, sampled), abs=1e-4)

    await asyncio.gather(check(PROMPT), check(PROMPT[:30]), check(PROMPT[:30]))
    await check(PROMPT[:20])


async def test_tokens_computed_ahead_save_rounds_and_change_nothing(
    tiny_model, tmp_path, monkeypatch
):
    async def play():
        completions = start(tiny_model, tmp_path)
        replies = [
            (await complete(completions, tiny_model, [first, *PROMPT], seed, temperature))[:2]
            for first in range(60, 66)
            for seed, temperature in enumerate((0, 0.3, 1))
        ]
        return *zip(*replies, strict=True), completions.engine.rounds

    monkeypatch.setattr(engine, "SURE_LOGPROB", 1)
    tokens, logprobs, rounds = await play()
    monkeypatch.setattr(engine, "SURE_LOGPROB", -99)  # so that many guesses are wrong too
    tokens_ahead, logprobs_ahead, rounds_ahead = await play()
    assert tokens_ahead == tokens
    assert sum(logprobs_ahead, []) == pytest.approx(sum(logprobs, []), abs=1e-4)  # noqa: RUF017
    assert rounds_ahead < rounds


async def test_a_round_that_fails_leaves_no_unfilled_slot_behind(tiny_model, tmp_path, monkeypatch):
    completions = start(tiny_model, tmp_path)
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(CachedModel, "compute", lambda *_: 1 / 0)
        await complete(completions, tiny_model, PROMPT)
    sampled, logprobs, _ = await complete(completions, tiny_model, PROMPT)
    expected = reply_logprobs(load_reference(tiny_model), PROMPT, sampled)
    assert logprobs == pytest.approx(expected, abs=1e-4)


def test_a_model_that_it_would_get_wrong_is_refused(tmp_path):
    with pytest.raises(ScrimmageError, match=r"softcapping.*vLLM"):
        start(write_tiny_model(tmp_path, "gemma2"), tmp_path)


def test_routes_need_the_key_and_refuse_what_they_cannot_do(tiny_model, tmp_path):
    (tmp_path / "adapters").mkdir()
    outside = write_random_adapter(tiny_model, tmp_path)
    too_wide = write_random_adapter(tiny_model, tmp_path / "adapters", rank=16)
    completions = start(tiny_model, tmp_path / "adapters", "--max-lora-rank", "8")
    client = TestClient(create_app(completions, "secret"))

    def status(key="secret", **changes):
        body = {"model": tiny_model, "prompt": PROMPT} | changes
        headers = {"Authorization": f"Bearer {key}"}
        return client.post("/v1/completions", json=body, headers=headers).status_code

    assert client.get("/health").status_code == 200
    assert "scrimmage_sampler_requests_waiting 0" in client.get("/metrics").text
    assert (status(), status(key="wrong")) == (200, 401)
    assert status(model=f"../{outside}") == 404
    for changes in ({"top_p": 0.9}, {"top_k": 5}, {"prompt": [10**6]}, {"model": too_wide}):
        assert status(**changes) == 400


sequences = st.tuples(st.integers(0, 1), st.lists(st.integers(0, 2), min_size=1, max_size=6))


@given(st.lists(st.lists(sequences, min_size=1, max_size=2), max_size=30))
def test_a_cached_slot_always_holds_the_prefix_that_was_asked_for(rounds):
    cache, holds = PrefixCache(12), {}
    for requests in rounds:
        cache.protect([])
        paths = [[] for _ in requests]
        for (root, tokens), path in zip(requests, paths, strict=True):
            new = cache.extend(root, path, tokens, budget=99)
            for position in range(len(path) - new, len(path)):
                holds[path[position]] = (root, tokens[: position + 1])
        for (root, tokens), path in zip(requests, paths, strict=True):
            assert [holds[slot] for slot in path] == [
                (root, tokens[: n + 1]) for n in range(len(tokens))
            ]


async def test_an_adapter_may_leave_some_projections_alone(tiny_model, tmp_path):
    torch.manual_seed(0)
    config = LoraConfig(r=4, target_modules=["v_proj", "gate_proj"], init_lora_weights=False)
    reference = get_peft_model(load_reference(tiny_model), config)
    reference.save_pretrained(tmp_path / "partial")
    sampled, logprobs, _ = await complete(start(tiny_model, tmp_path), "partial", PROMPT)
    assert logprobs == pytest.approx(reply_logprobs(reference, PROMPT, sampled), abs=1e-4)
