"""Play less often the puzzles that are always won, or always lost.

A puzzle's streak is how many of its groups in a row were all won, or below 0 all lost.
"""

from collections.abc import Sequence

from scrimmage_trainer.episode import Trajectory

LONGEST_STREAK = 3
"""Each group of a streak halves the puzzle's chance, so none falls below an eighth."""
MAX_PUZZLES = 65_536


def chance_to_play(streak: int) -> float:
    return 0.5 ** abs(streak)


def record_streak(streaks: dict[str, int], puzzle: str, group: Sequence[Trajectory]) -> None:
    before, won = streaks.pop(puzzle, 0), {episode.won for episode in group}
    # Puzzles come round in turn, so making way for a new one would forget each before its next.
    if len(won) == 1 and len(streaks) < MAX_PUZZLES:
        sign = 1 if True in won else -1
        streaks[puzzle] = sign * min(max(sign * before, 0) + 1, LONGEST_STREAK)
