"""The `vllm serve` flags and variables that correct training depends on."""

import os
from collections.abc import Sequence
from pathlib import Path

from scrimmage.process.gpu import has_gpu
from scrimmage.remote.adapters import SAMPLER_KEY_VARIABLE
from scrimmage_vllm.options import Options
from scrimmage_vllm.plugin.scrimmage_pull import ADAPTERS_VARIABLE, SCRATCH_VARIABLE
from scrimmage_vllm.scratch import claim_scratch

VLLM_LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
PLUGIN = Path(__file__).with_name("plugin")


def vllm_command(options: Options, parser_flags: Sequence[str] = ()) -> list[str]:
    """An operator's flags win over `parser_flags`."""
    chat_flags = [*parser_flags, *options.all_vllm_flags]
    parses_calls = any(flag.startswith("--tool-call-parser") for flag in chat_flags)
    rank = min((r for r in VLLM_LORA_RANKS if r >= options.max_lora_rank), default=512)
    on_cpu = not has_gpu()
    flags: dict[str, object] = {
        "--host": options.host,
        "--port": options.port,
        # The trainer computes in float32 on a CPU.
        "--dtype": "float32" if on_cpu and options.dtype == "auto" else options.dtype,
        "--max-model-len": options.max_model_len,
        "--gpu-memory-utilization": None if on_cpu else options.gpu_memory_utilization,
    }
    if options.dedicated:
        flags["--worker-extension-cls"] = "scrimmage_pull.WorkerExtension"
    if slots := options.max_loras:
        flags |= {"--max-lora-rank": rank, "--max-loras": slots, "--max-cpu-loras": 2 * slots}
    return [
        *("vllm", "serve", options.model),
        *(str(part) for flag in flags.items() if flag[1] is not None for part in flag),
        "--enable-prefix-caching",
        "--language-model-only",  # games are text, so a vision tower would only take memory
        # On a CPU, a seeded request with chunked prefill kills the engine.
        *(["--no-enable-chunked-prefill"] if on_cpu else []),
        # Jobs share its batch. When its cache is full, the job with the shortest replies is first.
        *("--middleware", "scrimmage_fair_share.FairShare", "--scheduling-policy", "priority"),
        *("--middleware", "scrimmage_batch.Batches"),  # a later one is further out
        *chat_flags,
        *(["--enable-auto-tool-choice"] if parses_calls else []),
        # These come last, so that they win over an operator's flags.
        *(["--enable-lora"] if options.max_loras else []),
        # Otherwise the model's generation_config.json fills in what a request leaves out.
        *("--generation-config", "vllm"),
        # Log-probabilities after temperature: the distribution that was sampled from.
        *("--logprobs-mode", "processed_logprobs"),
    ]


def vllm_environment(options: Options) -> dict[str, str]:
    key = os.environ.get(SAMPLER_KEY_VARIABLE)
    return {
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
        "VLLM_PLUGINS": "scrimmage_resolver" + ("" if has_gpu() else ",scrimmage_cpu_lora"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PLUGIN), os.environ.get("PYTHONPATH")])),
        "SCRIMMAGE_SERVED_MODEL": options.model,
        ADAPTERS_VARIABLE: str(options.adapters_dir.absolute()),
        SCRATCH_VARIABLE: "" if isinstance(options.adapters_dir, Path) else str(claim_scratch()),
        "VLLM_NO_USAGE_STATS": "1",
        # The routes that replace the weights, which would ruin every other job on a shared sampler.
        "VLLM_SERVER_DEV_MODE": str(int(options.dedicated)),
        # In the environment, since a flag would show in `ps` and in vLLM's log.
        **({"VLLM_API_KEY": key} if key else {}),
    }
