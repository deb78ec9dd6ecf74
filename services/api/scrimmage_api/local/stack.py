"""The programs of a local service, and the settings that join them."""

import json
import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port, module_command
from scrimmage.process.gpu import nvidia_smi
from scrimmage.process.servers import compute_environment, env_command, sampler_command
from scrimmage.process.supervisor import Program
from scrimmage.remote.adapters import SAMPLER_KEY_VARIABLE
from scrimmage.spec.job import CPU_MODEL, DEFAULT_MODEL
from scrimmage.storage import Location, work_folder
from scrimmage_api.settings import ModelOffer, Settings, load_settings


@dataclass(frozen=True)
class Stack:
    settings: Settings
    redis: Program
    env: Program
    samplers: list[Program]
    api: Program
    worker: Program
    beat: Program

    @property
    def programs(self) -> list[Program]:
        """In the order of starting. They stop in the reverse."""
        return [self.redis, self.env, *self.samplers, self.api, self.worker, self.beat]


def plan_stack(
    host: str,
    port: int,
    data_dir: Location,
    models: list[str],
    pool: str = "shared",
    chat_slots: int = 0,
) -> Stack:
    """Also puts the settings in this process's environment, which every program inherits."""
    if shutil.which("redis-server") is None:
        raise ScrimmageError(
            "There is no redis-server on PATH. Install it, for example with "
            "`apt install redis-server` or `conda install -c conda-forge redis-server`."
        )
    gpus = _count_gpus()
    models = list(dict.fromkeys(models)) or [DEFAULT_MODEL if gpus else CPU_MODEL]
    redis_port, env_port, *sampler_ports = _free_ports(2 + len(models), besides=port)
    offers = [
        ModelOffer(
            id=model,
            sampler_url=None if pool == "none" else f"http://127.0.0.1:{sampler_port}",
            dedicated=pool == "dedicated",
            chat_slots=chat_slots,
            tool_calls=model != CPU_MODEL,
        )
        for model, sampler_port in zip(models, sampler_ports, strict=True)
    ]
    # Other users of this machine can reach its loopback ports.
    password = secrets.token_hex(24)
    os.environ.setdefault(SAMPLER_KEY_VARIABLE, secrets.token_hex(24))
    os.environ.setdefault("SCRIMMAGE_GPUS", str(gpus))
    os.environ.setdefault("SCRIMMAGE_RECONCILE_SECONDS", "1")
    os.environ.setdefault("SCRIMMAGE_STANDBY_TRAINER", "true")
    os.environ.update(
        SCRIMMAGE_REDIS_URL=f"redis://:{password}@127.0.0.1:{redis_port}/0",
        SCRIMMAGE_DATA_DIR=str(data_dir),
        SCRIMMAGE_ENV_URL=f"http://127.0.0.1:{env_port}",
        SCRIMMAGE_MODELS=json.dumps([offer.model_dump() for offer in offers]),
        SCRIMMAGE_LAUNCHER="process",
        no_proxy=",".join(filter(None, [_proxy_exceptions(), "127.0.0.1"])),
    )
    settings = load_settings()
    settings.require_key_unless_loopback(host)

    def program(name: str, command: list[str]) -> Program:
        log = work_folder(data_dir) / "logs" / f"{name.lower().replace(' ', '-')}.log"
        return Program(name, command, log)

    samplers = []
    for number, (offer, sampler_port) in enumerate(zip(offers, sampler_ports, strict=True), 1):
        if offer.pool == "none":
            continue
        flags = ["--max-lora-rank", offer.max_lora_rank, "--max-loras", offer.adapter_slots]
        flags += ["--dedicated"] if offer.dedicated else []
        command = sampler_command(
            offer.id, settings.published_adapters, sampler_port, *flags, samplers=len(offers)
        )
        sampler = program("sampler" if len(offers) == 1 else f"sampler {number}", command)
        sampler.environment = compute_environment()
        samplers.append(sampler)
    redis_config = _write_redis_config(work_folder(data_dir) / "redis", redis_port, password)
    return Stack(
        settings=settings,
        redis=program("Redis", module_command("scrimmage_api.local.redis_server", redis_config)),
        env=program("env", env_command(env_port)),
        samplers=samplers,
        api=program("API", module_command("scrimmage_api", "--host", host, "--port", port)),
        worker=program("worker", module_command("scrimmage_api.worker")),
        beat=program("beat", module_command("scrimmage_api.beat")),
    )


def _proxy_exceptions() -> str | None:
    return os.environ.get("no_proxy") or os.environ.get("NO_PROXY")


def _free_ports(count: int, besides: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports |= {free_port()} - {besides}
    return list(ports)


def _count_gpus() -> int:
    present = sum(line.startswith("GPU ") for line in nvidia_smi("-L").splitlines())
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    return min(present, sum(device not in ("", "-1") for device in visible.split(",")))


def _write_redis_config(folder: Path, port: int, password: str) -> Path:
    """In a file, since a command line would show the password to everyone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    quoted_folder = "".join(f"\\x{byte:02x}" for byte in os.fsencode(folder))
    lines = [
        "bind 127.0.0.1",
        f"port {port}",
        f"requirepass {password}",
        f'dir "{quoted_folder}"',
        # It is rebuilt from the run folders, and with no files a full disk can't stop it.
        "appendonly no",
        'save ""',
    ]
    config = folder / "redis.conf"
    config.write_text("\n".join(lines) + "\n")
    return config
