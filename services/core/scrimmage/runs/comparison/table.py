"""Group jobs, rank the groups on the eval split, and only then read the best one's test figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev
from typing import TypeVar

from scrimmage.runs.comparison.entries import Entry, with_revisions
from scrimmage.runs.comparison.notes import notes, why_no_rl, why_not_counted, why_not_paired
from scrimmage.runs.comparison.settings import (
    Settings,
    conditions_of,
    differing,
    settings_of,
    varied,
)
from scrimmage.runs.intervals import difference_between_runs
from scrimmage.runs.rl_gain import rl_gain
from scrimmage.runs.scorecards import Measures
from scrimmage.schema.comparison import (
    MAX_PAIRED_JOBS,
    Best,
    ComparedJob,
    Comparison,
    Figures,
    Group,
    Measure,
    Pair,
    Paired,
    Spread,
)
from scrimmage.schema.results import EvaluationResult

T = TypeVar("T")


@dataclass
class _Row:
    group: Group
    counted: list[tuple[Entry, EvaluationResult]]


def compare(entries: Sequence[Entry], by: Measure = "win_rate") -> Comparison:
    """Where all else is equal, the order of `entries` decides."""
    entries = with_revisions([*{entry.id: entry for entry in entries}.values()])
    settings = {entry.id: settings_of(entry.spec) for entry in entries if entry.trains}
    names = varied([entry.spec for entry in entries if entry.trains])
    own = {job: {name: found.get(name) for name in names} for job, found in settings.items()}
    keys = {entry.id: (own[entry.id], entry.revisions) for entry in entries if entry.trains}
    rows = [
        _row(key[0], [entry for entry in entries if keys.get(entry.id) == key])
        for key in _distinct(list(keys.values()))
    ]
    rows += [_row({}, [entry]) for entry in entries if not entry.trains]

    scored = [(row, conditions_of(*row.counted[0])) for row in rows if row.counted]
    kinds = _distinct([conditions.settings for _, conditions in scored])
    ranked, words = [], []
    for place, kind in enumerate(kinds):
        alike = [(row, conditions) for row, conditions in scored if conditions.settings == kind]
        ranked += _ranked([row for row, _ in alike], place, by)
        words.append(alike[0][1].words)

    unfinished = any(entry.unfinished for entry in entries)
    few = entries if len(entries) <= MAX_PAIRED_JOBS else []
    comparison = Comparison(
        by=by,
        settings=names,
        conditions=words,
        groups=[row.group for row in ranked + [row for row in rows if not row.counted]],
        best=_best(ranked[0], by, unfinished) if len(kinds) == 1 else None,
        pairs=[_pair(job, other, entries) for other, job in combinations(few, 2)],
        notes=[],
    )
    comparison.notes = list(notes(comparison, entries, differing(kinds)))
    return comparison


def _distinct(values: list[T]) -> list[T]:
    return [found for place, found in enumerate(values) if found not in values[:place]]


def _row(settings: Settings, entries: list[Entry]) -> _Row:
    counted: dict[int, tuple[Entry, EvaluationResult]] = {}
    jobs = []
    # Two runs with one seed aren't independent, so one of them counts: a finished one, if any is.
    for entry in sorted(entries, key=lambda entry: (entry.spec.seed, entry.status != "succeeded")):
        seed, evaluation = entry.spec.seed, entry.evaluation
        note = why_not_counted(entry, counted[seed][0] if seed in counted else None)
        if evaluation and not note:
            counted[seed] = (entry, evaluation)
        jobs.append(
            ComparedJob(
                id=entry.id,
                name=entry.spec.name,
                seed=seed,
                status=entry.status,
                evaluation=evaluation,
                counted=not note,
                note=note,
                before_rl=entry.checks.get(0),
                rl_added=entry.rl_added,
                rl_note=why_no_rl(entry),
            )
        )
    figures = _figures([evaluation for _, evaluation in counted.values()])
    return _Row(Group(settings=settings, jobs=jobs, figures=figures), list(counted.values()))


def _figures(evaluations: Sequence[EvaluationResult]) -> Figures | None:
    if not evaluations:
        return None
    spreads = {}
    for name in Measures._fields:
        values = [getattr(evaluation, name) for evaluation in evaluations]
        spreads[name] = Spread(mean=fmean(values), sd=stdev(values) if values[1:] else None)
    return Figures(seeds=len(evaluations), **spreads)


def _merit(evaluations: Sequence[EvaluationResult], by: Measure) -> list[float]:
    """Rounded, so that a tie is broken by the next measure and not by a float's last digit."""
    order = [(by, 1), ("win_rate", 1), ("mean_score", 1), ("invalid_rate", -1)]
    return [sign * round(fmean(getattr(e, name) for e in evaluations), 9) for name, sign in order]


def _ranked(rows: list[_Row], conditions: int, by: Measure) -> list[_Row]:
    """Groups that are equal in every measure share a rank."""
    merits = [_merit([evaluation for _, evaluation in row.counted], by) for row in rows]
    for row, merit in zip(rows, merits, strict=True):
        row.group.conditions = conditions
        row.group.rank = 1 + sum(other > merit for other in merits)
    first, *rest = sorted(rows, key=lambda row: row.group.rank or 0)
    for row in rest:
        row.group.difference = _paired(*([job for job, _ in r.counted] for r in (row, first)))
    return [first, *rest]


def _paired(ours: Sequence[Entry], theirs: Sequence[Entry]) -> Paired | None:
    """On the seeds that all of them played. A game that raised an error left no figure."""
    seeds = set.intersection(*(set(entry.by_seed) for entry in (*ours, *theirs)))
    if not seeds:
        return None

    def runs(entries: Sequence[Entry], measure: int) -> list[list[float]]:
        return [[entry.by_seed[seed][measure] for seed in seeds] for entry in entries]

    differences = {
        name: difference_between_runs(runs(ours, measure), runs(theirs, measure))
        for measure, name in enumerate(Measures._fields)
    }
    repeated = min(len(ours), len(theirs)) > 1
    return Paired(**differences, episodes=len(seeds), covers="training" if repeated else "episodes")


def _pair(job: Entry, other: Entry, entries: Sequence[Entry]) -> Pair:
    note = why_not_paired(job, other, entries)
    difference = None if note else _paired([job], [other])
    return Pair(job=job.id, other=other.id, difference=difference, note=note)


def _best(first: _Row, by: Measure, provisional: bool) -> Best:
    job, _ = max(first.counted, key=lambda counted: _merit([counted[1]], by))
    if provisional:
        return Best(group=0, job=job.id, provisional=True)
    tests = {
        entry.id: evaluation
        for entry, _ in first.counted
        for evaluation in (entry.result.evaluations if entry.result else [])
        if evaluation.stage == "final"
    }
    return Best(
        group=0,
        job=job.id,
        provisional=False,
        test=_figures(list(tests.values())),
        job_test=tests.get(job.id),
        job_rl=rl_gain(job.result) if job.result else None,
    )
