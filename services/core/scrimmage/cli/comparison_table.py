"""A comparison of jobs in the terminal."""

import json
from collections.abc import Iterator

import typer
from pydantic import JsonValue
from rich import box
from rich.table import Column, Table
from rich.text import Text

from scrimmage.cli.display import console
from scrimmage.cli.score_table import difference, points, win_rate
from scrimmage.runs.rl_gain import what_rl_added
from scrimmage.schema.comparison import Best, Comparison, Figures, Group, Measure, Spread
from scrimmage.spec.sweep import short_names
from scrimmage.text import printable

LONGEST_VALUE = 60
MOST_COLUMNS = 2
"""More settings than this share a column, as a terminal has room for no more."""


def show_comparison(comparison: Comparison, as_json: bool = False) -> None:
    if as_json:
        typer.echo(json.dumps(comparison.model_dump(mode="json"), indent=2))
        return
    for place, conditions in enumerate(comparison.conditions):
        _say(f"\nOn the eval split: {conditions}", "bold")
        groups = [group for group in comparison.groups if group.conditions == place]
        console.print(_groups(comparison, groups))
    console.print(Text("\nJobs", "bold"), _jobs(comparison))
    for job in (job for group in comparison.groups for job in group.jobs):
        if job.note:
            _say(f"{job.id} isn't counted. {job.note}")
        elif job.rl_note:
            _say(f"{job.id}: {job.rl_note}")
    if comparison.best:
        _say("\n" + "\n".join(_best(comparison, comparison.best)), "bold")
    if comparison.notes:
        _say("\n" + "\n".join(comparison.notes))


def _groups(comparison: Comparison, groups: list[Group]) -> Table:
    apart = len(comparison.settings) <= MOST_COLUMNS
    settings = short_names(comparison.settings) if apart else ["Settings"]
    measure = "Wins" if comparison.by == "win_rate" else "Score"
    paired = any(group.difference for group in groups)
    behind = [f"{measure} minus #1's\n(95% interval)"] * paired
    sd = "\n(± sd)" * any(group.figures and group.figures.seeds > 1 for group in groups)
    table = _table("#", *settings, "Seeds", f"Wins{sd}", f"Score{sd}", *behind)
    for group in groups:
        assert group.figures
        values = map(_value, group.settings.values()) if apart else [_settings(group, "\n")]
        counted, seeds = group.figures.seeds, len({job.seed for job in group.jobs})
        cells = (
            str(group.rank),
            *values,
            f"{counted} of {seeds}" if counted < seeds else str(seeds),
            *_figures(group.figures),
            *[_difference(group, comparison.by)] * paired,
        )
        table.add_row(*map(_text, cells))
    return table


def _jobs(comparison: Comparison) -> Table:
    figures = ("RL added\n(eval)", "Eval\nwins", "Eval\nscore", "Best\nstep")
    table = _table("Job", "Settings", "Seed", "Status", *figures)
    longest = max(len(job.id) for group in comparison.groups for job in group.jobs)
    table.columns[0].min_width = min(longest, 16)  # a job's id stays on one line
    for group in comparison.groups:
        for job in group.jobs:
            seed = "" if job.status == "damaged" else str(job.seed)
            cells = [job.id, _settings(group) or job.name or "", seed, job.status]
            if found := job.evaluation:
                cells.append("" if job.rl_added is None else f"{100 * job.rl_added:+.1f} pts")
                cells += [f"{found.win_rate:.1%}", f"{found.mean_score:.3f}", str(found.step)]
            table.add_row(*map(_text, cells))
    return table


def _best(comparison: Comparison, best: Best) -> Iterator[str]:
    title = "Best so far" if best.provisional else "Best"
    settings = _settings(comparison.groups[best.group])
    yield f"{title} on the eval split: {f'{settings}, and of its jobs ' * bool(settings)}{best.job}"
    if best.job_rl:
        yield what_rl_added(best.job_rl)
    if best.test and best.test.seeds > 1:
        wins, score = _figures(best.test)
        yield f"Its {best.test.seeds} seeds on the test split: wins {wins}, score {score}"
    if test := best.job_test:
        yield f"{best.job} on the test split: wins {win_rate(test)}, score {test.mean_score:.3f}"


def _figures(figures: Figures) -> tuple[str, str]:
    return _spread(figures.win_rate, ".1%"), _spread(figures.mean_score, ".3f")


def _spread(spread: Spread, style: str) -> str:
    return f"{spread.mean:{style}}" + ("" if spread.sd is None else f" ± {spread.sd:{style}}")


def _difference(group: Group, by: Measure) -> str:
    if not group.difference:
        return ""
    found = getattr(group.difference, by)
    return points(found) if by == "win_rate" else difference(found, "+.2f")


def _settings(group: Group, between: str = " ") -> str:
    names, values = short_names(list(group.settings)), map(_value, group.settings.values())
    return between.join(map("{}={}".format, names, values))


def _value(value: JsonValue) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = " ".join(text.split())
    # Prompts often begin alike, so the end is kept too.
    half = LONGEST_VALUE // 2
    return f"{text[:half]}...{text[-half:]}" if len(text) > LONGEST_VALUE + 3 else text


def _table(*headings: str) -> Table:
    columns = (Column(_text(heading), overflow="fold") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False)


def _say(untrusted: str, style: str = "") -> None:
    console.print(Text(printable(untrusted), style), soft_wrap=True)


def _text(untrusted: str) -> Text:
    return Text(printable(untrusted))
