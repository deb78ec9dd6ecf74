"""Estimate the memory that a job needs. docs/reference/models.md says how close it comes."""

from dataclasses import dataclass

from scrimmage.remote.adapters import versions_in_use
from scrimmage.remote.model_shape import ModelShape
from scrimmage.spec import JobSpec

GIB = 2**30
FUSED_FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
"""Under a LoRA, the trainer runs these with layers of its own, which keep less."""
BRANCHING = 3
"""How many branches of a packed row keep a copy of each key, on average."""
CPU_RUNTIME, GPU_RUNTIME, VLLM_RUNTIME = 0.6 * GIB, 1.5 * GIB, 2.0 * GIB
ENGINE_CACHE = 1.0 * GIB


@dataclass(frozen=True)
class Memory:
    """In GiB."""

    weights: float
    """The part of `trainer` that no smaller batch would free."""
    trainer: float
    """For each process, when a forward pass holds all of `token_budget`."""
    sampler: float
    """On a GPU, the least with which vLLM starts: room for one episode."""

    def on_one_gpu(self, samplers_share: float) -> float:
        return max(self.trainer / (1 - samplers_share), self.sampler / samplers_share)


def estimate(spec: JobSpec, shape: ModelShape, on_gpu: bool) -> Memory:
    training, lora = spec.training, spec.training.lora
    width = 2 if on_gpu else 4
    trained = shape.lora_parameters(lora.rank) if lora else shape.parameters
    # In float32: the weights, their gradients, AdamW's two moments and the KL term's copy.
    state = trained * 4 * (4 + bool(training.loss.kl)) + (shape.parameters * width if lora else 0)
    if spec.resources.strategy == "fsdp" and spec.resources.processes > 1:
        # However many nodes share them, the embeddings and one layer are gathered to compute.
        gathered = shape.model_copy(update={"layers": 1}).parameters * (width if lora else 8)
        state = state // spec.resources.processes + gathered
    if on_gpu and not lora:
        state += shape.parameters * width  # autocast's copy of them
    weights = state + (GPU_RUNTIME if on_gpu else CPU_RUNTIME)
    trainer = weights + training.token_budget * _kept_for_a_token(spec, shape) * width

    sampler: float = shape.parameters * width
    if lora:
        sampler += trained * width * versions_in_use(spec)
    if on_gpu:
        context = spec.vllm.max_model_len or shape.context
        sampler += VLLM_RUNTIME + context * 2 * shape.keys * shape.layers * width
    else:
        sampler += CPU_RUNTIME + ENGINE_CACHE
    return Memory(weights / GIB, trainer / GIB, sampler / GIB)


def describe(spec: JobSpec, shape: ModelShape) -> list[str]:
    """For each kind of machine that the job may run on."""
    lines = [f"{spec.model} has about {shape.parameters / 1e9:.2g} billion parameters."]
    if spec.resources.gpus != 0:
        gpu, share = estimate(spec, shape, on_gpu=True), spec.vllm.gpu_memory_utilization
        lines.append(
            f"GPU memory: about {gpu.trainer:.1f} GiB for each of the trainer's GPUs, and at least "
            f"{gpu.sampler:.1f} GiB for vLLM. To share one GPU, with vllm.gpu_memory_utilization "
            f"at {share:g}, they need {gpu.on_one_gpu(share):.0f} GiB."
        )
    if not spec.resources.gpus:
        cpu = estimate(spec, shape, on_gpu=False)
        lines.append(
            f"Memory without a GPU: about {cpu.trainer:.1f} GiB for each trainer process, and "
            f"{cpu.sampler:.1f} GiB for the sampler."
        )
    return lines


def _kept_for_a_token(spec: JobSpec, shape: ModelShape) -> int:
    """The activations that wait for the backward pass."""
    mlp = shape.mlp * (shape.active_experts if shape.experts else 1)
    layer = 2 * shape.hidden + 3 * shape.queries + 2 * BRANCHING * shape.keys + 2 * mlp
    if not (spec.training.lora and shape.model_type in FUSED_FAMILIES):
        layer += 4 * shape.hidden + 2 * mlp
    if spec.training.gradient_checkpointing:
        return shape.layers * shape.hidden + 2 * layer
    return (shape.layers + 1) * layer
