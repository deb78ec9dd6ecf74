"""Text from users and models."""

import re
from unicodedata import category

OBSERVATION = "{observation}"
_THINK_TAG = re.compile(r"<(/?)think>", re.IGNORECASE)
_FILLERS = "\u115f\u1160\u2800\u3164\uffa0"
"""Letters and symbols that are drawn as nothing."""


def without_thinking(text: str) -> str:
    """Drop reasoning, also where it was cut off, or where the chat template opened the tag."""
    if "<" not in text:
        return text
    first, *rest = _THINK_TAG.split(text)
    kept, thinking = [first], False
    for slash, after in zip(rest[::2], rest[1::2], strict=True):
        if slash:
            if not thinking:
                kept.clear()
            kept.append(after)
        thinking = not slash
    return " ".join(kept).strip()


def opening_text(prompt: str | None, observation: str) -> str:
    """The game's first words, inside `sampling.prompt` or after it."""
    if prompt and OBSERVATION in prompt:
        return prompt.replace(OBSERVATION, observation)
    return f"{prompt.rstrip()}\n\n{observation}" if prompt else observation


def is_blank(text: str) -> bool:
    """Whether a reader would see nothing: only spaces, controls, and marks with nothing to mark."""
    return all(c.isspace() or category(c) in ("Cc", "Cf", "Mn") or c in _FILLERS for c in text)


def printable(text: str) -> str:
    """Control characters, which a terminal would obey, are spelled out."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
