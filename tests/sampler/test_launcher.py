from scrimmage_vllm.launcher import vllm_command, vllm_environment
from scrimmage_vllm.options import parse_options

BASICS = ["--model", "Qwen/Qwen3-1.7B", "--adapters-dir", "/adapters"]


def last_value(command, flag):
    return command[len(command) - command[::-1].index(flag)]


def test_an_operators_flags_cannot_undo_what_correctness_needs():
    flags = ["--logprobs-mode", "raw_logprobs", "--max-num-seqs", "9", "--max-lora-rank", "24"]
    command = vllm_command(parse_options(BASICS + flags))
    assert command[:3] == ["vllm", "serve", "Qwen/Qwen3-1.7B"]
    assert last_value(command, "--logprobs-mode") == "processed_logprobs"
    assert last_value(command, "--generation-config") == "vllm"
    assert last_value(command, "--max-num-seqs") == "9"
    assert last_value(command, "--max-lora-rank") == "32"  # the next rank that vLLM accepts


def test_the_key_stays_off_the_command_line(monkeypatch):
    monkeypatch.setenv("SCRIMMAGE_SAMPLER_API_KEY", "secret")
    options = parse_options(BASICS)
    assert "secret" not in " ".join(vllm_command(options))
    assert vllm_environment(options)["VLLM_API_KEY"] == "secret"
