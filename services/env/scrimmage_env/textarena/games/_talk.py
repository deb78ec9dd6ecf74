"""What the games with chat share."""

import re
from random import Random

LAST_MOVE = "Of several moves in one message, the last is played."
REMARKS = ("Hello.", "Trust me.", "I am not sure yet.", "What do you think?", "Let us be fair.")
PARENTHESES = str.maketrans("[]", "()")


def small_talk(rng: Random) -> str:
    return rng.choice(REMARKS)


def only_last(move: re.Pattern[str], message: str) -> str:
    """The message with square brackets around its last move alone.

    The game and the other players then read the same move in it.
    """
    matches = list(move.finditer(message))
    start, end = matches[-1].span() if matches else (0, 0)
    plain = message.translate(PARENTHESES)
    return plain[:start] + message[start:end] + plain[end:]
