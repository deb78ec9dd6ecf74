"""What an operator configures. Each field is the environment variable `SCRIMMAGE_<FIELD>`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from scrimmage.errors import ScrimmageError, plain_message
from scrimmage.process.cpu import allowed_cores
from scrimmage.schema.api import is_loopback
from scrimmage.schema.openenv import OpenEnvServer
from scrimmage.spec.training import Tracker
from scrimmage.storage import LocalPath, Location, locate

ADMIN = "admin"
"""The owner behind `SCRIMMAGE_API_KEY`, and behind every request to a service without keys."""
OWNER = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}"


def _check_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("should start with http:// or https://")
    return url.rstrip("/")


def _check_redis_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://")):
        raise ValueError("should start with redis:// or rediss://")
    return url


def _check_folder(where: str | Path | Location) -> Location:
    try:
        return locate(where).absolute()
    except ScrimmageError as error:
        raise ValueError(str(error)) from None


def _check_key(key: SecretStr) -> SecretStr:
    # A key read from a file often brings its newline along.
    text = key.get_secret_value().strip()
    if len(text) < 16 or not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("a key needs 16 or more ASCII characters and no spaces")
    return SecretStr(text)


Url = Annotated[str, AfterValidator(_check_url)]
RedisUrl = Annotated[SecretStr, AfterValidator(_check_redis_url)]
Key = Annotated[SecretStr, AfterValidator(_check_key)]
Folder = Annotated[Location, PlainValidator(_check_folder), PlainSerializer(str), NoDecode]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]
Priority = Annotated[int, Field(ge=-100, le=100)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class ModelOffer(Entry):
    id: str = Field(min_length=1)
    """What a job writes as its `model`. It must equal the sampler's `--model` exactly."""
    sampler_url: Url | None = None
    """The sampler that serves this model. Without one, jobs must colocate their own."""
    dedicated: bool = False
    """Whether that sampler has `--dedicated`. It then takes one job at a time, of any kind."""
    replicas_url: Url | None = None
    """A name that resolves to every replica of that sampler. Leave it out if there is one."""
    max_lora_rank: int = Field(default=64, ge=1)
    """The sampler's `--max-lora-rank`."""
    adapter_slots: int = Field(default=8, ge=1)
    """The sampler's `--max-loras`: how many adapters jobs and chat may keep live together."""
    chat_slots: Count = 0
    """How many of those no job may take. Chat also uses any that running jobs leave free."""
    tool_calls: bool = True
    """Whether its chat template has tools. The API holds no tokenizer, so it has to be told."""

    @model_validator(mode="after")
    def _has_the_slots(self) -> Self:
        if self.chat_slots > self.adapter_slots:
            raise ValueError("chat_slots are taken out of adapter_slots, so they can't be more")
        return self

    @property
    def job_slots(self) -> int:
        """The adapter slots that running jobs may reserve together."""
        return self.adapter_slots - self.chat_slots

    @property
    def pool(self) -> Literal["shared", "dedicated", "none"]:
        if self.sampler_url is None:
            return "none"
        return "dedicated" if self.dedicated else "shared"


class Endpoint(Entry):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")
    """An evaluation job names it as the player `endpoint:NAME`."""
    url: Url
    """The base URL of an OpenAI-compatible API, such as `https://api.openai.com/v1`."""
    model: str = Field(min_length=1)
    """The model to ask there."""
    api_key_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The variable, in a trainer's environment, that holds its key."""


class ApiKey(Entry):
    name: str = Field(pattern=f"^{OWNER}$")
    """The owner of the jobs sent with this key. Two keys may share a name while one is retired."""
    key: Key
    admin: bool = False
    """Whether the key sees and controls every owner's jobs."""
    max_requests_per_minute: Count | None = None
    """This and the next three replace the service's own limits, for this key."""
    max_gpus: Count | None = None
    max_adapter_slots: Count | None = None
    max_priority: Priority | None = None


class Settings(BaseSettings):
    """The API, the worker and beat share one set of settings. Lists are written as JSON."""

    model_config = SettingsConfigDict(
        env_prefix="SCRIMMAGE_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    redis_url: RedisUrl = SecretStr("redis://127.0.0.1:6379/0")
    """Holds the job records and Celery's queue."""
    data_dir: Folder = LocalPath("scrimmage-data")
    """Holds the run folders, in `jobs/`. A bucket's URL, or a folder that all see at one path."""
    adapters_dir: Folder | None = None
    """Where trainers publish adapters for samplers. Defaults to `adapters/` in the data folder."""
    env_url: Url = "http://127.0.0.1:8001"
    """The env service."""
    models: list[ModelOffer] = []
    """The models on offer. A job that names none gets the first."""
    endpoints: list[Endpoint] = []
    """The outside models that evaluation jobs may play, and that graders may ask to judge."""
    openenv_servers: list[OpenEnvServer] = []
    """The outside OpenEnv servers that jobs may name as games."""
    allow_code: bool = False
    """Whether jobs may bring code: games and Python graders of their own."""
    trackers: list[Tracker] = []
    """The trackers that jobs may report to, with whatever credentials trainers are given."""
    trackio_spaces: list[str] = []
    """The Hugging Face Spaces that a job may name as its `reporting.trackio_space_id`."""

    api_key: Key | None = None
    """An admin key, whose jobs belong to `admin`."""
    api_keys: list[ApiKey] = []
    """Named keys. With no key at all, the API starts only on a loopback address."""

    gpus: int = Field(default=0, ge=0)
    """GPUs that trainers may use together, not counting the samplers' own."""
    max_running_jobs: int = Field(default=8, ge=1)
    """Trainers at once, with a GPU or without."""
    max_queued_jobs_per_owner: int = Field(default=100, ge=1)
    """An owner with this many queued jobs is refused more."""
    max_gpus_per_owner: Count | None = None
    """GPUs that one owner's jobs may hold together."""
    max_adapter_slots_per_owner: Count | None = None
    """Adapter slots that one owner's jobs may hold together, on each sampler."""
    max_priority: Priority = 100
    """The highest priority that a job may ask for."""
    max_requests_per_minute: Count = 6000
    """For each key, over all API replicas. 0 means no limit."""
    trainer_cores: int | None = Field(default=None, ge=1)
    """The most `cpu_processes` for a job. With the process launcher, this machine's by default."""
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    """How long after its end a job is deleted, with its files. By default, never."""

    max_upload_bytes: Count = 2**30
    """The size of one upload."""
    max_code_bytes: Count = 16 * 2**20
    """The size of one upload of code, and of all the code that one job names."""
    max_upload_bytes_per_owner: Count = 10 * 2**30
    """The size of one owner's uploads together."""
    max_uploads_per_owner: Count = 1000
    """How many uploads one owner may keep."""
    file_check_seconds: int = Field(default=600, ge=1, le=900)
    """How long reading every row of a job's files may take, when it is submitted."""

    max_chats_per_owner: int = Field(default=64, ge=1)
    """Chat requests that one owner may have under way, on each API replica."""
    chat_wait_seconds: Seconds = 30
    """How long a chat request waits for an adapter slot before it is refused."""
    chat_reply_seconds: Seconds = 600
    """How long a reply may take, from when the sampler is asked."""
    chat_idle_seconds: Seconds = 300
    """How long an adapter that nobody chats with stays loaded."""

    launcher: Literal["process", "kubernetes"] = "process"
    """How trainers start: as processes beside the one worker, or as Kubernetes Jobs."""
    standby_trainer: bool = False
    """Whether the process launcher starts a trainer early, so that a job waits for no imports."""
    reconcile_seconds: Seconds = 2
    """How often each active job is compared with its trainer and its run folder."""
    max_retries: int = Field(default=5, ge=0)
    """Relaunches in a row without a new checkpoint, after which a job fails."""
    retry_backoff_seconds: Seconds = 10
    """The wait before the first relaunch. It doubles each time, up to 32 times this."""
    start_timeout_seconds: Seconds = 1800
    """How long an attempt may wait to be scheduled and started before it is replaced."""
    stall_timeout_seconds: Seconds = 1800
    """How long a trainer may go without advancing before it is replaced."""
    stop_grace_seconds: Seconds = 60
    """The time that a trainer has to write a checkpoint, between SIGTERM and SIGKILL."""
    finished_metrics_seconds: Seconds = 300
    """How long `/metrics` keeps the series of a job that has stopped running."""

    @model_validator(mode="after")
    def _refuse_duplicates(self) -> Self:
        for variable, names in (
            ("SCRIMMAGE_MODELS", [offer.id for offer in self.models]),
            ("SCRIMMAGE_ENDPOINTS", [endpoint.name for endpoint in self.endpoints]),
            ("SCRIMMAGE_OPENENV_SERVERS", [server.id for server in self.openenv_servers]),
        ):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{variable} lists {repeated[0]} twice")
        if len({key.key.get_secret_value() for key in self.keys}) < len(self.keys):
            raise ValueError("SCRIMMAGE_API_KEY and SCRIMMAGE_API_KEYS hold one key twice")
        return self

    @property
    def keys(self) -> list[ApiKey]:
        own = [ApiKey(name=ADMIN, key=self.api_key, admin=True)] if self.api_key else []
        return [*own, *self.api_keys]

    @property
    def jobs_dir(self) -> Location:
        return self.data_dir.absolute() / "jobs"

    @property
    def files_dir(self) -> Location:
        return self.data_dir.absolute() / "files"

    @property
    def published_adapters(self) -> Location:
        return self.adapters_dir or self.data_dir.absolute() / "adapters"

    @property
    def max_cpu_processes(self) -> int | None:
        here = allowed_cores() if self.launcher == "process" else None
        return self.trainer_cores or here

    def offer(self, model: str) -> ModelOffer | None:
        return next((offer for offer in self.models if offer.id == model), None)

    def endpoint(self, name: str) -> Endpoint | None:
        return next((endpoint for endpoint in self.endpoints if endpoint.name == name), None)

    def require_key_unless_loopback(self, host: str) -> None:
        if not self.keys and not is_loopback(host):
            raise ScrimmageError(
                f"Others can reach a service on {host}, so it needs a key. Set SCRIMMAGE_API_KEY, "
                "for example to the output of `openssl rand -hex 24`."
            )


def load_settings() -> Settings:
    """Read the environment. A refusal names the variable, never a value, which may be a key."""
    try:
        return Settings()
    except SettingsError as error:
        variable = _variable((str(error).split('"')[1],))
        raise ScrimmageError(f"{variable}: should be a list, in JSON") from None
    except ValidationError as error:
        raise ScrimmageError(
            "\n".join(
                f"{_variable(problem['loc'])}: {plain_message(problem)}"
                for problem in error.errors()
            )
        ) from None


def _variable(location: tuple[int | str, ...]) -> str:
    if not location:
        return "Settings"
    return ".".join([f"SCRIMMAGE_{str(location[0]).upper()}", *map(str, location[1:])])
