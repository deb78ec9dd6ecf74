"""Find the move in what a model wrote."""

import re

_THINK_TAG = re.compile(r"<(/?)think>", re.IGNORECASE)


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


def last_match(pattern: str | re.Pattern[str], text: str) -> str | None:
    """The last match of a pattern with one group. Models weigh moves before they choose one."""
    matches: list[str] = re.findall(pattern, text)
    return matches[-1] if matches else None


def last_bracketed(text: str) -> str | None:
    """The last `[...]` that is inside no other, brackets included."""
    opened: list[int] = []
    span = None
    for bracket in re.finditer(r"[\[\]]", text):
        if bracket[0] == "[":
            opened.append(bracket.start())
        elif opened:
            span = slice(opened.pop(), bracket.end())
    return text[span] if span else None
