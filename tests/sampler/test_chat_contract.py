"""Chat through the `openai` package, held against our engine and against real vLLM alike."""

import asyncio
import json
import socket
import threading
import time
from types import SimpleNamespace

import aiohttp
import openai
import pytest
import torch
import uvicorn
from peft import LoraConfig, get_peft_model

from scrimmage_vllm.cached_model import CachedModel
from scrimmage_vllm.plugin.scrimmage_fair_share import JOB_HEADER
from scrimmage_vllm.server import create_app
from tests.models import load_reference, write_random_adapter
from tests.sampler.test_engine import start
from tests.sampler.test_fairness import WORK, metric, until
from tests.tiny_model import AGENT_TEMPLATE, tiny_tokenizer, write_tiny_model

TOKENIZER = tiny_tokenizer(AGENT_TEMPLATE)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "sky", "parameters": CITY}}]
CALL = {"id": "c", "type": "function", "function": {"name": "sky", "arguments": {"city": "Oslo"}}}
GREETING = "Hé 世界 🙂 END x"


def said(text):
    return [{"role": "user", "content": text}]


AFTER_CALL = [*said("w"), {"role": "assistant", "tool_calls": [CALL]}]
AFTER_CALL += [{"role": "tool", "content": "wet"}]
SCRIPT = [
    (said("g"), {}, GREETING),
    (said("t"), {"enable_thinking": True}, "hm</think>Yes"),
    (
        said("w"),
        {"tools": TOOLS},
        '<tool_call>{"name": "sky", "arguments": {"city": "Oslo"}}</tool_call>',
    ),
    (AFTER_CALL, {"tools": TOOLS}, "Rain"),
]


def prompt_ids(messages, **variables):
    return TOKENIZER.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=False, **variables
    )


def write_reciting_adapter(model, folder):
    """Trained until it is sure of every token of the script."""
    torch.manual_seed(0)
    config = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    learner = get_peft_model(load_reference(model), config)
    optimizer = torch.optim.Adam(learner.parameters(), lr=4e-3)
    for _ in range(400):
        losses = []
        for messages, variables, reply in SCRIPT:
            prompt, wanted = (
                prompt_ids(messages, **variables),
                TOKENIZER.encode(reply + "<|im_end|>"),
            )
            logits = learner(torch.tensor([prompt + wanted])).logits[0, len(prompt) - 1 : -1]
            losses.append(-logits.log_softmax(-1)[range(len(wanted)), wanted])
        if (loss := torch.cat(losses)).max() < 0.5:
            return learner.save_pretrained(folder)
        optimizer.zero_grad()
        loss.square().mean().sqrt().backward()
        optimizer.step()
    raise AssertionError("the script wasn't learned")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    model = write_tiny_model(folder / "model", chat_template=AGENT_TEMPLATE)
    app = create_app(start(model, folder), None)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yield SimpleNamespace(url=url, adapters_dir=folder, model=model)
        server.should_exit = True
        thread.join(60)


@pytest.fixture(scope="module", params=["engine", pytest.param("vllm", marks=pytest.mark.vllm)])
def server(request, tiny_model):
    server = SimpleNamespace(**{"model": tiny_model} | vars(request.getfixturevalue(request.param)))
    write_reciting_adapter(server.model, server.adapters_dir / "reciter")
    return server


def client_of(server):
    """As the API asks: with a job's name, so that vLLM's fair share has a part in it."""
    return openai.OpenAI(
        base_url=f"{server.url}/v1",
        api_key="none",
        max_retries=0,
        default_headers={JOB_HEADER: "chat"},
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )


@pytest.fixture(params=["whole", "streamed"])
def ask(request, server):
    """The `openai` package puts a stream together, so both ways give a completion."""
    with client_of(server) as client:

        def ask(messages, model="reciter", **settings):
            settings = {"model": model, "messages": messages, "temperature": 0} | settings
            if request.param == "whole":
                return client.chat.completions.create(**settings)
            state = openai.lib.streaming.chat.ChatCompletionStreamState()
            options = {"stream": True, "stream_options": {"include_usage": True}}
            for chunk in client.chat.completions.create(**settings, **options):
                state.handle_chunk(chunk)
            return state.current_completion_snapshot

        yield ask


def contents(reply):
    return [choice.message.content for choice in reply.choices]


@pytest.mark.parametrize("adapted", [False, True])
def test_a_greedy_reply_is_that_of_transformers(ask, server, adapted):
    name = write_random_adapter(server.model, server.adapters_dir) if adapted else None
    reference = load_reference(server.model, name and server.adapters_dir / name)
    prompt = prompt_ids([{"role": "system", "content": "Be\nbrief."}, *said("Guess")])
    wanted = reference.generate(torch.tensor([prompt]), max_new_tokens=24, do_sample=False)[0]
    parts = [{"type": "text", "text": text} for text in ("Be", "brief.")]
    messages = [{"role": "system", "content": parts}, *said("Guess")]
    reply = ask(messages, name or server.model, max_completion_tokens=24)
    text = TOKENIZER.decode(wanted[len(prompt) :], skip_special_tokens=True)
    # vLLM drops a character that the limit cuts in two.
    assert contents(reply)[0].rstrip("\ufffd") == text.rstrip("\ufffd")
    assert (reply.model, reply.choices[0].finish_reason) == (name or server.model, "length")
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (len(prompt), len(wanted))


def test_characters_of_several_tokens_come_whole_and_no_limit_is_needed(ask):
    reply = ask(said("g"))
    assert (contents(reply), reply.choices[0].finish_reason) == ([GREETING], "stop")
    assert reply.usage.completion_tokens == len(TOKENIZER.encode(GREETING)) + 1


@pytest.mark.parametrize(
    ("stop", "content"),
    [("END", "Hé 世界 🙂 "), (["x", "界 🙂"], "Hé 世"), (["ENDS", " x!"], GREETING)],
)
def test_no_part_of_a_stop_string_is_sent_and_a_false_start_is(ask, stop, content):
    reply = ask(said("g"), stop=stop)
    assert (contents(reply), reply.choices[0].finish_reason) == ([content], "stop")


def test_a_seed_repeats_and_each_of_n_replies_is_its_own(ask, server):
    def three(**settings):
        return ask(said("a"), server.model, n=3, max_tokens=8, temperature=1, **settings)

    first = three(seed=5)
    assert contents(three(seed=5)) == contents(first)
    assert len({*contents(first), *contents(three(seed=50))}) == 6
    assert first.usage.completion_tokens == 24
    greedy = contents(ask(said("a"), server.model, max_tokens=8))
    assert contents(three(top_p=1e-6)) == contents(three(extra_body={"top_k": 1})) == greedy * 3


def test_thoughts_come_apart_from_the_content(ask):
    variables = {"chat_template_kwargs": {"enable_thinking": True}}
    message = ask(said("t"), extra_body=variables).choices[0].message
    assert (message.reasoning, message.content) == ("hm", "Yes")


@pytest.mark.parametrize(
    "tool_choice",
    [openai.omit, "required", {"type": "function", "function": {"name": "sky"}}],
    ids=["auto", "required", "named"],
)
def test_a_tool_is_called_and_its_result_is_read(ask, tool_choice):
    [choice] = ask(said("w"), tools=TOOLS, tool_choice=tool_choice, max_tokens=200).choices
    [call] = choice.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("sky", {"city": "Oslo"})
    assert not choice.message.content
    assert choice.finish_reason == ("stop" if isinstance(tool_choice, dict) else "tool_calls")

    result = {"role": "tool", "tool_call_id": call.id, "content": "wet"}
    history = [*said("w"), choice.message.model_dump(exclude_none=True), result]
    assert contents(ask(history, tools=TOOLS)) == ["Rain"]


def test_no_tool_is_called_where_none_may_be(ask):
    assert not ask(said("w"), tools=TOOLS, tool_choice="none").choices[0].message.tool_calls


def test_a_refusal_has_its_status_and_openais_shape(ask):
    with pytest.raises(openai.NotFoundError, match="nowhere"):
        ask(said("g"), "nowhere")
    with pytest.raises(openai.BadRequestError, match="context length") as refusal:
        ask(said("g" * 3000))
    assert {"message", "type", "param", "code"} <= refusal.value.body.keys()


@pytest.mark.parametrize("stream", [False, True])
async def test_a_caller_who_hangs_up_frees_the_sampler(server, stream, monkeypatch):
    # Our engine is in this process. Slowed down, it can't finish before the caller hangs up.
    compute = CachedModel.compute
    monkeypatch.setattr(CachedModel, "compute", lambda *its: (time.sleep(0.05), compute(*its)))
    tokens, url = 990, server.url
    body = {"model": server.model, "messages": said("a"), "temperature": 0, "max_tokens": tokens}
    async with aiohttp.ClientSession(headers={JOB_HEADER: "chat"}) as session:
        before = await metric(session, url, WORK)
        asking = asyncio.ensure_future(
            session.post(f"{url}/v1/chat/completions", json=body | {"stream": stream})
        )
        await until(session, url, lambda requests: requests == 1)
        if stream:
            await (response := await asking).content.readline()
            response.close()
        asking.cancel()
        await until(session, url, lambda requests: requests == 0)
        # A reply that was still going on would show again in this one's rounds, and outlast it.
        async with session.post(f"{url}/v1/chat/completions", json=body | {"max_tokens": 4}) as got:
            assert got.ok
        await until(session, url, lambda requests: requests == 0)
        assert await metric(session, url, WORK) - before < tokens


@pytest.mark.parametrize(
    "setting",
    [
        {"frequency_penalty": 0.5},
        {"logprobs": True},
        {"response_format": {"type": "json_object"}},
        {"logit_bias": {"1": 5}},
        {"chat_template": "{{ 1 }}"},
        {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}},
        {"messages": said([{"type": "image_url", "image_url": {"url": "file:///x"}}])},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_our_engine_refuses_by_name_what_it_cannot_honour(engine, setting):
    with client_of(engine) as client, pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model=engine.model, messages=said("a"), extra_body=setting)
    assert refusal.value.param.partition(".")[0] in setting
