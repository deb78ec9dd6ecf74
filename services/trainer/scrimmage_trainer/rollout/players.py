"""Who plays an episode, at which game and in which seat."""

from dataclasses import dataclass

from scrimmage.errors import ScrimmageError
from scrimmage.schema.env import Position
from scrimmage_trainer.episode import Chat, Completion, Format, Player


@dataclass(frozen=True)
class Script:
    """One of the game's scripted players."""

    name: str
    imitated: bool = False
    """Whether its moves are wanted as the model's tokens. If not, it needs no model."""


@dataclass(frozen=True)
class Model:
    name: str
    """For people: `self`, `base` or `step 20`."""
    served_as: str
    """Its name on the sampler."""
    pool_member: int | None = None
    """Its step, if it is of the pool."""


@dataclass(frozen=True)
class Matchup:
    game: str
    seat: int = 0
    opponent: Script | Model | None = None
    """It fills every other seat."""
    stage: int | None = None
    """Of the job's curriculum. None is the game itself, as the last stage is."""

    @property
    def pool_member(self) -> int | None:
        return self.opponent.pool_member if isinstance(self.opponent, Model) else None


class Untokenised:
    """The format of a player who is no model, and so has no context to fill."""

    def opening(self, observation: str, messages: Chat | None = None) -> list[int]:
        return []

    def continuation(self, reply: list[int], observation: str) -> list[int]:
        return []

    def retell(self, reply: list[int]) -> tuple[int, list[int]]:
        return 0, []

    def demonstrate(self, move: str) -> Completion:
        return Completion.to_imitate(list(move.encode()))

    def decode_reply(self, reply: list[int]) -> str:
        return bytes(reply).decode()

    def move_in(self, text: str) -> str | None:
        return text


def scripted_player(chat: Format, context_length: float) -> Player:
    async def policy(prompt: list[int], position: Position) -> Completion | None:
        if position.scripted_move is None:
            raise ScrimmageError("The game lists a scripted player that gives no move.")
        reply = chat.demonstrate(position.scripted_move)
        return reply if len(prompt) + len(reply.ids) <= context_length else None

    return Player(policy, chat)
