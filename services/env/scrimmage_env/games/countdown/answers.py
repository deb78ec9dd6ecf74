"""Read an answer and compute it in exact fractions. It is never run as code."""

import re
from fractions import Fraction
from typing import NamedTuple

MAX_CHARACTERS = 200
"""Far more than six numbers need. It also bounds nesting and the size of any value."""

SPELLINGS = {
    "*": r"\\times|\\cdot|\\\*|[xX\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}\N{DOT OPERATOR}]",
    "/": r"\\div|[\N{DIVISION SIGN}\N{DIVISION SLASH}]",
    "-": r"[\N{MINUS SIGN}\N{EN DASH}]",
    " ": r"\\left|\\right|[$`]",
}
CLAIM = r"-?[0-9]+(?:\.[0-9]+)?"
TOKEN = re.compile(r"[0-9]+|\S")


class Malformed(ValueError):
    """Its message is shown to the player."""


class Answer(NamedTuple):
    value: Fraction
    numbers: list[int]


def read_answer(text: str) -> Answer:
    text = " ".join(text.split())
    if len(text) > MAX_CHARACTERS:
        raise Malformed("Too long.")
    for symbol, spellings in SPELLINGS.items():
        text = re.sub(spellings, symbol, text)
    # What the player says it equals is ignored: only the expression counts.
    text, claims = re.subn(rf"= *{CLAIM}$", "", text.strip().removesuffix("."))
    if not claims:
        text = re.sub(rf"^{CLAIM} *=", "", text)
    return _Parser(TOKEN.findall(text)).parse()


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._unread = ["end", *reversed(tokens)]
        self._numbers: list[int] = []

    def parse(self) -> Answer:
        value = self._sum()
        self._expect("end")
        return Answer(value, self._numbers)

    def _take(self, *wanted: str) -> str | None:
        return self._unread.pop() if self._unread[-1] in wanted else None

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise Malformed("Not an expression.")

    def _sum(self) -> Fraction:
        value = self._product()
        while operator := self._take("+", "-"):
            value += self._product() if operator == "+" else -self._product()
        return value

    def _product(self) -> Fraction:
        value = self._factor()
        while operator := self._take("*", "/"):
            factor = self._factor()
            if operator == "/" and not factor:
                raise Malformed("Division by zero.")
            value = value * factor if operator == "*" else value / factor
        return value

    def _factor(self) -> Fraction:
        sign = -1 if self._take("-") else 1
        if self._take("("):
            value = self._sum()
            self._expect(")")
            return sign * value
        if self._unread[-1][0] not in "0123456789":
            raise Malformed("Not an expression.")
        self._numbers.append(int(self._unread.pop()))
        return Fraction(sign * self._numbers[-1])
