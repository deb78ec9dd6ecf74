"""Find an expression for a target, or show that there is none.

Negative values are never needed on the way to a positive target, so none are kept.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple, TypeAlias

ADDITIVE, ALL_OPERATORS = "+-", "+-*/"
LARGEST_TABLE = 4
"""Values of more numbers than this are too many to list, so they are searched from the target."""

Numbers = tuple[int, ...]
Value: TypeAlias = int | Fraction
Expression: TypeAlias = "int | Operation"


class Operation(NamedTuple):
    left: Expression
    operator: str
    right: Expression


def solve(numbers: Sequence[int], target: int, use_all: bool) -> str | None:
    """A simplest solution: + and - alone if they do, and then as few numbers as possible."""
    sizes = [len(numbers)] if use_all else range(1, len(numbers) + 1)
    for operators in (ADDITIVE, ALL_OPERATORS):
        for size in sizes:
            for chosen in combinations(numbers, size):
                if (found := _reach(target, chosen, operators)) is not None:
                    return _write(found)
    return None


@lru_cache(maxsize=256)
def values(numbers: Numbers, operators: str) -> dict[Value, Expression]:
    """Every value that uses each of these numbers once."""
    if len(numbers) == 1:
        return {numbers[0]: numbers[0]}
    table: dict[Value, Expression] = {}
    for few, rest in _halves(numbers):
        for a, left in values(few, operators).items():
            for b, right in values(rest, operators).items():
                for value, expression in _joins(a, left, b, right, operators):
                    table.setdefault(value, expression)
    return table


def _halves(numbers: Numbers) -> Iterator[tuple[Numbers, Numbers]]:
    places = range(len(numbers))
    for size in range(1, len(numbers) // 2 + 1):
        for few in combinations(places, size):
            if 2 * size < len(numbers) or 0 in few:
                yield (
                    tuple(numbers[place] for place in few),
                    tuple(numbers[place] for place in places if place not in few),
                )


def _quotient(a: Value, b: Value) -> Value:
    return Fraction(a, b) if a % b else a // b  # ints are many times faster


def _joins(
    a: Value, left: Expression, b: Value, right: Expression, operators: str
) -> Iterator[tuple[Value, Operation]]:
    yield a + b, Operation(left, "+", right)
    yield (a - b, Operation(left, "-", right)) if a >= b else (b - a, Operation(right, "-", left))
    if operators == ALL_OPERATORS:
        yield a * b, Operation(left, "*", right)
        if b:
            yield _quotient(a, b), Operation(left, "/", right)
        if a:
            yield _quotient(b, a), Operation(right, "/", left)


def _reach(goal: Value, numbers: Numbers, operators: str) -> "Expression | None":
    if len(numbers) <= LARGEST_TABLE or operators == ADDITIVE:
        return values(numbers, operators).get(goal)
    for few, rest in _halves(numbers):
        for a, left in values(few, operators).items():
            # Each operation has its inverse among the operations, so these are all the partners.
            # The sum of the rest stands for any partner, which is what a zero needs to make zero.
            partners = [b for b, _ in _joins(a, 0, goal, 0, operators)]
            for b in partners if a or goal else [sum(rest)]:
                if (right := _reach(b, rest, operators)) is not None:
                    for value, expression in _joins(a, left, b, right, operators):
                        if value == goal:
                            return expression
    return None


def _write(expression: Expression) -> str:
    if isinstance(expression, int):
        return str(expression)
    left, operator, right = expression
    needless_on_right = {"+": "+-*/", "-": "*/", "*": "*/", "/": ""}[operator]
    needless_on_left = "+-*/" if operator in ADDITIVE else "*/"
    return f"{_operand(left, needless_on_left)} {operator} {_operand(right, needless_on_right)}"


def _operand(expression: Expression, needless: str) -> str:
    """In parentheses, unless its operator is one around which they are needless."""
    bare = isinstance(expression, int) or expression.operator in needless
    return _write(expression) if bare else f"({_write(expression)})"
