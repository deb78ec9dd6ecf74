"""Where a job trains, and how its model and its samples are spread over several processes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import accumulate
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard, distribute_tensor

from scrimmage.errors import ScrimmageError
from scrimmage.spec import JobSpec
from scrimmage_trainer.errors import OutageError
from scrimmage_trainer.learner.forward import Forward
from scrimmage_trainer.learner.model import decoder_layers
from scrimmage_trainer.learner.packing import Row
from scrimmage_trainer.learner.shard_loader import ShardLoader
from scrimmage_trainer.samples import Sample


class AbandonedError(Exception):
    """A call has ended on every process, and the first one raises the reason."""


def uses_gpu(spec: JobSpec) -> bool:
    """A GPU that is missing is an outage, since the next attempt may get a sound node."""
    wanted, present = spec.resources.gpus, torch.cuda.device_count()
    if wanted and wanted > present:
        raise OutageError(
            f"The job asks for {wanted} GPU{'s' * (wanted > 1)}, and the trainer sees {present}. "
            f"Check the machine with `scrimmage doctor`, or set resources.gpus: {present}."
        )
    if wanted == 0 or not present:
        return False
    # GPUs are counted without CUDA, so they show even where the driver is too old for it.
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise OutageError(
            f"This machine has a GPU, but PyTorch's CUDA {torch.version.cuda} can't use it. Check "
            f"the NVIDIA driver, or set resources.gpus: 0 to train on the CPU. It said: {error}"
        ) from error
    return True


def keep_to_free_memory(least_share: float) -> None:
    """Or torch's cache would grow into the room of a sampler that is restarting."""
    free, total = torch.cuda.mem_get_info(0)
    torch.cuda.set_per_process_memory_fraction(max(free / total, least_share), 0)


class Processes:
    """One process's view of all that train a job. Each makes the same calls in the same order."""

    def __init__(self, spec: JobSpec) -> None:
        self.count = spec.resources.processes
        self.rank = dist.get_rank() if self.count > 1 else 0
        local_rank = self.rank % spec.resources.processes_per_node
        self.device = torch.device("cuda", local_rank) if uses_gpu(spec) else torch.device("cpu")
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self._mesh: DeviceMesh | None = None
        if self.count > 1 and spec.resources.strategy == "fsdp":
            self._mesh = init_device_mesh(self.device.type, (self.count,))
        self._sharded: list[Any] = []
        self._loader = ShardLoader(self.rank, self.count, self.device)

    def loading(self, model: str) -> AbstractContextManager[None]:
        """With FSDP2, a model that is loaded inside this is of no use until it is placed."""
        return nullcontext() if self._mesh is None else self._loader.cutting(model)

    def place(self, model: Any) -> None:
        """Put the model on the device: whole, or with FSDP2 a shard of each layer."""
        if self._mesh is None:
            model.to(self.device)
            return
        for module in (*reversed(decoder_layers(model)), model):
            self._loader.restore(module)
            self._sharded.append(fully_shard(module, mesh=self._mesh))

    @contextmanager
    def together(self) -> Iterator[None]:
        """If it fails on any process, the first raises that error, and all can go on."""
        if self.count == 1:
            yield
            return
        errors: list[Exception | None] = [None] * self.count
        own = None
        try:
            yield
        except (ScrimmageError, OSError) as error:
            own = error
        dist.all_gather_object(errors, own)
        if first := own or next(filter(None, errors), None):
            raise AbandonedError if self.rank else first

    def reshard(self) -> None:
        """FSDP2 keeps some weights whole after a forward pass, expecting a backward one."""
        for module in self._sharded:
            module.reshard()

    def abandon_forward(self) -> None:
        """After a forward pass has raised."""
        if self._sharded:
            self._sharded[-1].reset_iter_state()

    def own_rows(self, samples: list[Sample], forward: Forward, token_budget: int) -> Iterator[Row]:
        """This process's part of a batch. All get as many rows, since a row has collectives."""
        # Cut from the sorted samples, a part keeps their shared prefixes together.
        ordered = sorted(samples, key=lambda sample: sample.trajectory.ids)
        played = [sample.trajectory for sample in ordered]
        sizes = [len(episode.ids) + episode.rewound_tokens for episode in played]
        total = sum(sizes)
        part = [
            sample
            for sample, size, end in zip(ordered, sizes, accumulate(sizes), strict=True)
            if (2 * end - size) * self.count // (2 * total) == self.rank
        ]
        for row in forward.rows(part, token_budget):
            self._any(True)
            yield row
        while self._any(False):
            (shortest,) = forward.rows([ordered[sizes.index(min(sizes))]], token_budget)
            yield replace(shortest, is_filler=True)

    def sum(self, values: Tensor) -> Tensor:
        return self._reduce(values, dist.ReduceOp.SUM)

    def sum_gradients(self, parameters: Sequence[Tensor]) -> None:
        for parameter in parameters:
            if parameter.grad is None:  # such as an expert's that none of our tokens reached
                parameter.grad = torch.zeros_like(parameter)
            if self._mesh is not None:
                parameter.grad *= self.count  # FSDP2 has taken the mean
            else:
                self.sum(parameter.grad)

    def whole(self, value: Tensor) -> Tensor:
        return value.full_tensor() if isinstance(value, DTensor) else value

    def gather(self, value: Tensor, copy: bool = False) -> Tensor:
        """Only the first process keeps the result. Without `copy`, it may be the weight itself."""
        return self.whole(value).detach().to("meta" if self.rank else "cpu", copy=copy)

    def from_first(self, whole: Tensor) -> Tensor:
        """Our part of a tensor that only the first process has, as no disk may be shared."""
        if self.count > 1:
            if self.rank:
                whole = torch.empty(whole.shape, dtype=whole.dtype, device=self.device)
            dist.broadcast(whole := whole.to(self.device).contiguous(), src=0)
        return self.scatter(whole)

    def scatter(self, whole: Tensor) -> Tensor:
        if self._mesh is None or whole.ndim == 0:
            return whole
        return distribute_tensor(whole, self._mesh, [Shard(0)], src_data_rank=None)

    def _any(self, own: bool) -> bool:
        return bool(self._reduce(torch.tensor(int(own)), dist.ReduceOp.MAX))

    def _reduce(self, values: Tensor, operation: Any) -> Tensor:
        if self.count > 1:
            dist.all_reduce(values, operation)
        return values
