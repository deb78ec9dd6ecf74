"""Both engines on a real S3 server, which a proxy in between can make fail."""

import asyncio
import os
import signal
import uuid
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import aiohttp
import psutil
import pytest
import tenacity
import torch

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port, running
from scrimmage.process.servers import sampler_command
from scrimmage.remote.chat import ask
from scrimmage_trainer.clients import dedicated_sampler, retries, watchdog
from scrimmage_trainer.clients import sampler as sampler_client
from scrimmage_trainer.clients.dedicated_sampler import DedicatedSampler
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_vllm.plugin import scrimmage_pull
from scrimmage_vllm.scratch import claim_scratch
from tests.models import load_reference, write_random_adapter
from tests.sampler.test_contract import PROMPT, assert_agrees, params
from tests.storage.proxy import proxy_to
from tests.support import wait_for
from tests.tiny_model import tiny_tokenizer
from tests.vllm_server import vllm_server

OUTAGE = "sampler_unavailable"


@pytest.fixture(scope="module", params=["engine", pytest.param("vllm", marks=pytest.mark.vllm)])
def server(request, s3, tiny_model, tmp_path_factory):
    folder, port, published = tmp_path_factory.mktemp("pulls"), free_port(), s3.fresh()
    url, log = f"http://127.0.0.1:{port}", folder / "sampler.log"
    flags = ["--dedicated", "--max-loras", 1]
    if request.param == "vllm":
        starting = vllm_server(tiny_model, published, log, port, flags=flags)
    else:
        flags += ["--engine", "transformers"]
        starting = running("sampler", sampler_command(tiny_model, published, port, *flags), log)
    with proxy_to(s3.url) as proxy, ExitStack() as stack:
        with mock.patch.dict(os.environ, s3.environment(proxy.url), TMPDIR=str(folder)):
            child = stack.enter_context(starting)
        child.wait_until_healthy(f"{url}/health", timeout=600)
        (scratch,) = folder.glob("scrimmage-sampler-*")
        yield SimpleNamespace(
            url=url,
            published=published,
            proxy=proxy,
            scratch=scratch,
            pid=child.process.pid,
            is_vllm=request.param == "vllm",
        )


@pytest.fixture
async def session(bucket, monkeypatch):
    """Its clients warn of an outage at once, and wait hardly at all for what is missing."""
    monkeypatch.setattr(retries, "QUIET_SECONDS", 0)
    for module in (sampler_client, dedicated_sampler):
        monkeypatch.setattr(module, "LATE_ADAPTER_SECONDS", 0.01)
    async with aiohttp.ClientSession() as session:
        yield session


def upload(folder, published):
    for file in folder.iterdir():
        (published / folder.name / file.name).upload(file)
    return folder.name


def publish_adapter(model, folder, published, seed=0):
    name = upload(folder / write_random_adapter(model, folder, seed), published)
    return name, load_reference(model, folder / name)


def publish_weights(model, folder, published, noise):
    changed = load_reference(model)
    for parameter in changed.parameters():
        parameter.data += noise * torch.randn_like(parameter)
    changed.save_pretrained(folder := folder / f"job-v{uuid.uuid4().hex}")
    return upload(folder, published), changed


async def test_an_adapter_is_pulled_once_and_its_copy_goes_when_it_is_unloaded(
    server, session, tiny_model, tmp_path
):
    name, reference = publish_adapter(tiny_model, tmp_path, server.published)
    client = SamplerClient(session, server.url, print)
    server.proxy.requests.clear()
    for reply in await asyncio.gather(
        *(client.complete(PROMPT, params(name), n) for n in range(8))
    ):
        assert_agrees(reference, PROMPT, reply)
    assert server.proxy.requests == {"LIST": 1, "GET": len((server.published / name).files())}

    async with session.post(
        f"{server.url}/v1/unload_lora_adapter", json={"lora_name": name}
    ) as reply:
        assert reply.ok
    wait_for(lambda: not list(server.scratch.rglob("adapter_*")), 60)


async def test_a_streamed_chat_pulls_its_adapter_too(server, session, tiny_model, tmp_path):
    name, reference = publish_adapter(tiny_model, tmp_path, server.published)
    messages, tokenizer = [{"role": "user", "content": "Guess"}], tiny_tokenizer()
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    ids = reference.generate(torch.tensor([prompt]), max_new_tokens=16, do_sample=False)[0]
    body = {"model": name, "messages": messages, "temperature": 0, "max_tokens": 16, "stream": True}
    deltas = [chunk["choices"][0]["delta"] async for chunk in ask(server.url, body, name)]
    text = "".join(delta.get("content") or "" for delta in deltas)
    wanted = tokenizer.decode(ids[len(prompt) :], skip_special_tokens=True)
    assert text.rstrip("\ufffd") == wanted.rstrip("\ufffd") != ""


async def test_an_adapter_that_was_pushed_out_of_memory_is_still_served(
    server, session, tiny_model, tmp_path
):
    client = SamplerClient(session, server.url, print)
    adapters = [publish_adapter(tiny_model, tmp_path, server.published, n) for n in range(4)]
    *kept, (last, _) = adapters
    for name, reference in kept:
        assert_agrees(reference, PROMPT, await client.complete(PROMPT, params(name), 0))

    # Once the last one's copy has gone, so has any earlier copy that nothing holds.
    earlier = set(server.scratch.rglob("adapter_*"))
    await client.complete(PROMPT, params(last), 0)
    async with session.post(
        f"{server.url}/v1/unload_lora_adapter", json={"lora_name": last}
    ) as reply:
        assert reply.ok
    wait_for(lambda: set(server.scratch.rglob("adapter_*")) <= earlier, 60)
    for name, reference in kept:
        assert_agrees(reference, PROMPT, await client.complete(PROMPT, params(name), 0))


async def test_only_a_name_in_its_own_prefix_is_found(server, session, tiny_model, tmp_path):
    nested, _ = publish_adapter(tiny_model, tmp_path, server.published / "inner")
    client = SamplerClient(session, server.url, print)
    for name in ("nowhere", "inner", f"inner/{nested}", ".."):
        with pytest.raises(ScrimmageError, match="--adapters-dir"):
            await client.complete(PROMPT, params(name), 0)


async def test_full_weights_are_pulled_and_one_copy_is_kept(
    server, session, bucket, tiny_model, tmp_path
):
    client = DedicatedSampler(session, server.url, print, tiny_model, "job-v", server.published)
    elsewhere, _ = publish_weights(tiny_model, tmp_path, bucket, 0)
    for missing in (server.published / "nowhere", bucket / elsewhere):
        with pytest.raises(ScrimmageError, match="--adapters-dir"):
            await client.probe(missing)
    base, _ = publish_weights(tiny_model, tmp_path, server.published, 0)
    await client.probe(server.published / base)
    name, reference = publish_weights(tiny_model, tmp_path, server.published, 0.05)
    assert_agrees(reference, PROMPT, await client.complete(PROMPT, params(name), 0))
    await client.restore()
    reply = await client.complete(PROMPT, params(tiny_model), 0)
    assert_agrees(load_reference(tiny_model), PROMPT, reply)
    assert [file.parent.name for file in server.scratch.rglob("model.safetensors")] == [base]


@pytest.mark.parametrize("full", [False, True])
async def test_a_bucket_that_is_down_is_an_outage_that_costs_only_time(
    server, session, tiny_model, tmp_path, full
):
    warnings = asyncio.Queue()
    connection = (session, server.url, lambda *warning: warnings.put_nowait(warning))
    if full:
        client = DedicatedSampler(*connection, tiny_model, "job-v", server.published)
        name, reference = publish_weights(tiny_model, tmp_path, server.published, 0.05)
    else:
        client = SamplerClient(*connection)
        name, reference = publish_adapter(tiny_model, tmp_path, server.published)
    with server.proxy.suffering("outage"):
        asking = asyncio.create_task(client.complete(PROMPT, params(name), 0))
        code, message = await asyncio.wait_for(warnings.get(), 120)
        assert (code, f"Can't pull {server.published / name}" in message) == (OUTAGE, True)
    assert_agrees(reference, PROMPT, await asking)
    if full:
        await client.restore()


async def test_a_frozen_sampler_is_an_outage_and_a_busy_one_is_not(
    server, session, tiny_model, monkeypatch
):
    monkeypatch.setattr(watchdog, "PROBE_SECONDS", 0.05)
    warnings = asyncio.Queue()
    client = SamplerClient(session, server.url, lambda *warning: warnings.put_nowait(warning))
    with mock.patch.object(client, "_open", wraps=client._open) as requests:
        whole = await client.complete(PROMPT, params(tiny_model, max_tokens=400), 0)
    assert requests.call_count == 1

    process = psutil.Process(server.pid)
    engines = [child for child in process.children() if "EngineCore" in child.cmdline()[0]]
    assert len(engines) == server.is_vllm
    for frozen, limit, cause in [
        (process, "FROZEN_SECONDS", "answered nothing"),
        *((engine, "STUCK_SECONDS", "computed no token") for engine in engines),
    ]:
        frozen.send_signal(signal.SIGSTOP)
        try:
            with mock.patch.object(watchdog, limit, 0.2):
                asking = asyncio.create_task(client.complete(PROMPT, params(tiny_model), 0))
                code, message = await asyncio.wait_for(warnings.get(), 60)
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert (code, cause in message) == (OUTAGE, True)
        assert (await asking).ids == whole.ids[:8]
        while not warnings.empty():
            warnings.get_nowait()


def test_a_file_of_many_parts_arrives_whole_from_a_bucket_that_throttles(
    bucket, faulty_store, tmp_path, monkeypatch
):
    monkeypatch.setattr(scrimmage_pull, "PART_BYTES", 1000)
    files = {"large": os.urandom(40_001), "even": os.urandom(2000), "empty": b""}
    for name, content in files.items():
        (bucket / "v1" / name).put(content)
    (bucket / "v10" / "other").put(b"other")
    puller = scrimmage_pull.Puller(str(bucket), tmp_path)
    # Now and then one part is refused every time, and a trainer would ask again.
    again = tenacity.Retrying(stop=tenacity.stop_after_attempt(5), reraise=True)
    with faulty_store.suffering("throttling"):
        pulled = again(puller.pull, "v1")
    assert list(tmp_path.iterdir()) == [pulled]
    assert {file.name: file.read_bytes() for file in pulled.iterdir()} == files


def test_a_new_sampler_clears_what_dead_ones_pulled(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    living = claim_scratch()
    (tmp_path / "scrimmage-sampler-dead" / "weights").mkdir(parents=True)
    assert {claim_scratch(), living} == set(tmp_path.iterdir())
