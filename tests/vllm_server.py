"""A real vLLM server on the CPU, started through our launcher."""

import os
from contextlib import contextmanager

from scrimmage.process.children import module_command, running
from tests.support import ROOT, require_tool
from tests.tiny_model import AGENT_TEMPLATE

CPU_SETTINGS = {
    "PATH": f"{ROOT / '.venv-vllm/bin'}:{os.environ['PATH']}",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "DO_NOT_TRACK": "1",
    "TORCHDYNAMO_DISABLE": "1",  # even when eager, it would compile a few functions at each start
    "SCRIMMAGE_VLLM_FLAGS": "--max-num-seqs 64 --enforce-eager --distributed-executor-backend uni"
    f" --kv-cache-memory-bytes {2**27}",  # all of it is resident, and four may run at once
}
CHAT_FLAGS = (
    *("--chat-template", AGENT_TEMPLATE, "--tool-call-parser", "hermes"),
    *(
        "--reasoning-parser",
        "qwen3",
        "--default-chat-template-kwargs",
        '{"enable_thinking": false}',
    ),
)
"""What the launcher would choose, if the tiny model's own template had tools and thoughts."""


@contextmanager
def vllm_server(model, adapters_dir, log, port, host="127.0.0.1", flags=()):
    """Yields the process at once. It is ready when /health answers."""
    require_tool(str(ROOT / ".venv-vllm/bin/vllm"))
    command = module_command(
        "scrimmage_vllm",
        *("--engine", "vllm", "--model", model, "--adapters-dir", adapters_dir),
        *("--host", host, "--port", port, "--max-model-len", 1024, "--max-lora-rank", 16),
        *CHAT_FLAGS,
        *flags,
    )
    with running("vLLM server", command, log, CPU_SETTINGS) as child:
        yield child
