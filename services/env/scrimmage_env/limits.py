"""The env's stated limits. docs/reference/env.md lists them."""

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

MAX_BODY_BYTES = 16 * 2**20
MAX_BATCH = 4096
MAX_MOVE_CHARACTERS = 200_000
MAX_MOVES = 2000
MAX_OPTIONS_BYTES = 4096
MAX_SESSION_CHARACTERS = 1_000_000
MAX_FRAME_BYTES = 2**20
MAX_SEED = 2**63 - 1


class Settings(BaseSettings):
    """What an operator can change, as `SCRIMMAGE_ENV_<NAME>`."""

    model_config = SettingsConfigDict(env_prefix="SCRIMMAGE_ENV_")

    workers: int = Field(8, ge=1)
    cached_episodes: int = Field(4096, ge=1)
    waiting_episodes: int = Field(16384, ge=1)
    wait_seconds: float = Field(60, gt=0)
    start_seconds: float = Field(60, gt=0)
    move_seconds: float = Field(10, gt=0)
    sessions: int = Field(4096, ge=1)
    tracebacks: bool = False
    openenv_game: str = "Wordle-v0"
