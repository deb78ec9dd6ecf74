"""The part of a job that says what the model imitates before RL."""

from pydantic import Field

from scrimmage.spec.section import FileName, Section, added_field


class WarmStart(Section):
    episodes: int = Field(default=0, ge=0, le=100_000)
    """Scripted games to imitate before RL. 0 turns the warm start off."""
    script: str | None = Field(default=None, max_length=100)
    """The scripted player to imitate. Defaults to the game's first. TextArena's must be named."""
    epochs: int = Field(default=1, ge=1, le=100)
    """Passes over those games."""
    batch_size: int = Field(default=8, ge=1, le=4096)
    """Games in each update."""
    learning_rate: float = Field(default=3e-4, gt=0, le=1)
    """The peak learning rate of the warm start."""
    file: FileName | None = added_field(None)
    """Chats to imitate too, as JSON Lines: a path from the job file, or an upload's id."""
