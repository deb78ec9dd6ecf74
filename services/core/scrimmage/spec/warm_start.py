"""The part of a job that says what the model imitates before RL."""

from pydantic import Field

from scrimmage.spec.section import FileName, Section, added_field


class WarmStart(Section):
    episodes: int = Field(default=0, ge=0, le=100_000)
    """How many games of a scripted player the model imitates before RL. With 0, it imitates
    none."""
    script: str | None = Field(default=None, max_length=100)
    """The scripted player to imitate. Defaults to the game's own choice. TextArena's games have no
    default, so name one for them."""
    epochs: int = Field(default=1, ge=1, le=100)
    """How many passes the warm start makes over what it imitates."""
    batch_size: int = Field(default=8, ge=1, le=4096)
    """How many games or chats go into each update of the warm start."""
    learning_rate: float = Field(default=3e-4, gt=0, le=1)
    """The peak learning rate of the warm start."""
    file: FileName | None = added_field(None)
    """Your own chats to imitate, as JSON Lines. Give a path from the job file, or an upload's
    id."""
