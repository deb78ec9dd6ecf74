"""A sampler that only takes time: python -m benchmarks._simulated_sampler PORT SECONDS"""

import asyncio
import json
import random
import sys
from typing import Any

from aiohttp import web
from transformers import AutoTokenizer

from benchmarks._wordle import MODEL
from scrimmage.process.children import exit_with_parent
from scrimmage_env.games.dictionary import words_of_length
from scrimmage_trainer.rollout.chat_format import ChatFormat
from scrimmage_vllm.plugin.scrimmage_batch import BATCH, MAX_BODY_BYTES, compact, stream_lines

TOP_LOGPROBS = 8


def choice(ids: list[int], rng: random.Random) -> dict[str, Any]:
    """As large as a real one, with its eight likeliest tokens for each token."""
    tops = [{f"token_id:{token + n}": -rng.random() for n in range(9)} for token in ids]
    logprobs = {"token_logprobs": [-rng.random() for _ in ids], "top_logprobs": tops}
    return {"token_ids": ids, "logprobs": logprobs, "finish_reason": "stop"}


def main(port: int, seconds: float) -> None:
    exit_with_parent()
    rng, chat = random.Random(0), ChatFormat(AutoTokenizer.from_pretrained(MODEL), {})
    choices = [choice(chat.encode_reply(f"[{word}]"), rng) for word in words_of_length(5).ordered]
    bodies = [json.dumps({"choices": [one]}).encode() for one in choices]
    compacted = [json.dumps(compact(one, TOP_LOGPROBS)).encode() for one in choices]

    def latency() -> float:
        return rng.uniform(0.5, 1.5) * seconds

    async def complete(request: web.Request) -> web.Response:
        await request.read()
        await asyncio.sleep(latency())
        return web.Response(body=rng.choice(bodies), content_type="application/json")

    async def complete_batch(request: web.Request) -> web.StreamResponse:
        """Each reply ends in its own time, and is sent as the real servers send it."""
        count = (await request.read()).count(b'"prompt"')
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        for index in range(count):
            line = b'{"index":%d,"status":200,"reply":%s}\n' % (index, rng.choice(compacted))
            asyncio.get_running_loop().call_later(latency(), lines.put_nowait, line)
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)
        async for chunk in stream_lines(lines, count):
            await response.write(chunk)
        return response

    async def health(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes([web.post("/v1/completions", complete), web.post(BATCH, complete_batch)])
    app.add_routes([web.get("/health", health)])
    web.run_app(app, host="127.0.0.1", port=port, backlog=2048, access_log=None)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
