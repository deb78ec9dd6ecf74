"""What to tell a user whose text doesn't fit the sampler's context."""

from scrimmage.errors import ScrimmageError
from scrimmage.spec.play import Sampling
from scrimmage_trainer.episode import Format, Trajectory
from scrimmage_trainer.errors import GameError

LONGER_CONTEXT = (
    "give the sampler a longer context (vllm.max_model_len for a colocated one, up to the model's "
    "own)"
)


def require_room_after_prompts(sampling: Sampling, chat: Format, context_length: int) -> None:
    """Before any episode, since none could be played."""
    if (prompts := _prompts(sampling)) and (length := len(chat.opening(""))) >= context_length:
        raise ScrimmageError(
            f"With {prompts}, every episode opens with at least {length} tokens, and the sampler's "
            f"context holds {context_length}. Shorten {prompts}, or {LONGER_CONTEXT}."
        )


def no_move(who: str, side: Trajectory, sampling: Sampling, context: str) -> GameError:
    """For a side without a turn, in a game that no opponent ended."""
    if not side.out_of_tokens:
        return GameError(f"{who} had no move, as the game was over at once. Check game.options")
    cures = filter(None, [_prompts(sampling), "the game's opening or the dataset's rows"])
    return GameError(
        f"{who} had no move, as its first prompt fills {context}. "
        f"Shorten {', or '.join(cures)}, or {LONGER_CONTEXT}"
    )


def _prompts(sampling: Sampling) -> str:
    names = (name for name in ("prompt", "system_prompt") if getattr(sampling, name))
    return " and ".join(f"sampling.{name}" for name in names)
