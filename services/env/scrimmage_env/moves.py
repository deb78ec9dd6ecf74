"""Find the move in what a model wrote."""

import re

from scrimmage.text import without_thinking as without_thinking


def last_match(pattern: str | re.Pattern[str], text: str) -> str | None:
    """The last match of a pattern with one group. Models weigh moves before they choose one."""
    matches: list[str] = re.findall(pattern, text)
    return matches[-1] if matches else None


def bracket_spans(text: str) -> list[slice]:
    """Where each `[...]` that is inside no other lies, brackets included."""
    opened: list[int] = []
    spans: list[slice] = []
    for bracket in re.finditer(r"[\[\]]", text):
        if bracket[0] == "[":
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            while spans and spans[-1].start > start:
                spans.pop()
            spans.append(slice(start, bracket.end()))
    return spans


def last_bracketed(text: str) -> str | None:
    spans = bracket_spans(text)
    return text[spans[-1]] if spans else None
