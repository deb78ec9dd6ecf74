"""Evaluations side by side, with their differences."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from scrimmage.schema.results import Difference, EvaluationResult, Gain
from scrimmage.text import printable

Scores = Sequence[tuple[str, EvaluationResult]]
Gains = Sequence[tuple[str, Gain]]

UNPAIRED = "The gains aren't paired, as the same seed may not have been the same puzzle."


def score_tables(game: str, scores: Scores, gains: Gains) -> Group:
    """A table for each game of a mixture, and one for the whole."""
    return Group(*_parts(game, scores, gains))


def _parts(game: str, scores: Scores, gains: Gains) -> Iterator[Text | Table]:
    last = scores[-1][1]
    for name in last.by_game:
        its_scores = [(label, score.by_game[name]) for label, score in scores]
        its_gains = [(label, gain.by_game[name]) for label, gain in gains if name in gain.by_game]
        yield from _parts(name, its_scores, its_gains)
    against = f" against {last.opponent}" if last.opponent else ""
    puzzles = f", {last.distinct_puzzles} distinct puzzles" if last.distinct_puzzles else ""
    held_out = "held out" if all(score.held_out for _, score in scores) else "not held out"
    heading = f"\n{last.episodes} test games of {game}{against}{puzzles}, {held_out} from training"
    yield Text(printable(heading), "bold")
    yield _table(scores, gains)
    yield from _rewards(scores, gains)
    if not all(gain.paired for _, gain in gains):
        yield Text(UNPAIRED)
    for label, score in scores:
        if score.unscored:
            yield Text(f"{printable(label)}: the grader failed on {score.unscored}, left unscored.")
        if score.opponent_forfeit_rate:
            forfeits = f"the opponent forfeited {score.opponent_forfeit_rate:.1%}"
            yield Text(f"{printable(label)}: {forfeits}, which aren't counted as wins.")


def _rewards(scores: Scores, gains: Gains) -> Iterator[Text]:
    """Beneath the table, as a fifth column wouldn't fit 80 characters."""
    means = ", ".join(f"{label} {score.mean_reward:.3f}" for label, score in scores)
    yield Text(printable(f"Mean reward: {means}"))
    for label, gain in gains:
        if gain.mean_reward:
            yield Text(printable(f"{label}, in reward: {difference(gain.mean_reward, '+.3f')}"))


def win_rate(result: EvaluationResult) -> str:
    low, high = result.win_rate_ci
    return f"{result.win_rate:.1%} ({low:.0%} to {high:.0%})"


def _table(scores: Scores, gains: Gains) -> Table:
    columns = (Column(overflow="fold"), "Wins (95% interval)", "Invalid moves", "Score")
    table = Table(
        *columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False
    )
    for label, result in scores:
        invalid, score = f"{result.invalid_rate:.1%}", f"{result.mean_score:.3f}"
        table.add_row(Text(printable(label)), win_rate(result), invalid, score)
    table.add_section()
    for label, gain in gains:
        table.add_row(
            label,
            points(gain.win_rate),
            points(gain.invalid_rate),
            difference(gain.mean_score, "+.2f"),
        )
    return table


def points(gain: Difference) -> str:
    """A change in a rate. "+36%" could be read as a share of the rate before."""
    low, high = (100 * end for end in gain.ci)
    return f"{100 * gain.difference:+.0f} pts ({low:+.0f}, {high:+.0f})"


def difference(gain: Difference, style: str) -> str:
    return f"{gain.difference:{style}} ({gain.ci[0]:{style}}, {gain.ci[1]:{style}})"
