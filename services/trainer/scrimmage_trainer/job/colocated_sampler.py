"""A sampler that the trainer starts beside itself, and starts again if it dies."""

import os
import secrets

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port, require_extra
from scrimmage.process.gpu import NO_VLLM, lacks_vllm
from scrimmage.process.servers import compute_environment, sampler_command
from scrimmage.process.supervisor import Program
from scrimmage.remote.adapters import SAMPLER_KEY_VARIABLE, versions_in_use
from scrimmage.spec import JobSpec
from scrimmage.storage import work_folder
from scrimmage_trainer.job.opponents import opponent_ranks
from scrimmage_trainer.storage.attempt import Attempt

START_SECONDS = 1800
NO_LORA = "vLLM has no LoRA for this model's design. Set training.lora to null."
NO_MEMORY = "If it lacks memory, raise vllm.gpu_memory_utilization or lower vllm.max_model_len."
IF_KILLED = "If it ran out of memory, lower vllm.max_model_len or training.token_budget."


class ColocatedSampler:
    def __init__(self, spec: JobSpec, attempt: Attempt) -> None:
        require_extra("sampler", "uvicorn")
        # Other users of this machine can reach its loopback ports.
        os.environ.setdefault(SAMPLER_KEY_VARIABLE, secrets.token_hex(24))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.published = attempt.folder.scratch / "published"
        flags = ["--gpu-memory-utilization", spec.vllm.gpu_memory_utilization]
        if lora := spec.training.lora:
            rank = max([lora.rank, *opponent_ranks(attempt.run, spec)])
            flags += ["--max-lora-rank", rank, "--max-loras", versions_in_use(spec)]
        else:
            flags += ["--dedicated", "--max-loras", 0]
        if spec.vllm.max_model_len:
            flags += ["--max-model-len", spec.vllm.max_model_len]
        environment = compute_environment()
        if spec.resources.gpus == 0:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        elif lacks_vllm():
            attempt.warn("no_vllm", NO_VLLM)
        command = sampler_command(spec.model, self.published, port, *flags)
        log = work_folder(attempt.folder.sampler_log)
        self._program = Program("sampler", command, log, environment)
        self._warn = attempt.warn
        self._has_served = False
        self._program.start()

    def wait_until_ready(self) -> None:
        """One that dies before it has ever served would only die again."""
        try:
            self._program.child.wait_until_healthy(f"{self.url}/health", START_SECONDS)
        except ScrimmageError as error:
            no_lora = "does not support LoRA" in self._program.log.read_text(errors="replace")
            advice = NO_LORA if no_lora else NO_MEMORY
            raise ScrimmageError(f"{error}\n{advice} Its log is {self._program.log}.") from None
        self._has_served = True

    def revive(self) -> None:
        if self._has_served:
            self._program.revive(
                lambda died: self._warn("sampler_restarted", f"{died} {IF_KILLED}")
            )

    def close(self) -> None:
        self._program.stop()
