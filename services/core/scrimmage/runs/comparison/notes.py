"""What a comparison leaves out or can't claim, in words."""

from collections.abc import Iterator, Sequence

from scrimmage.runs.comparison.entries import MAX_PAIRED_EPISODES, Entry, small_enough_to_pair
from scrimmage.runs.comparison.settings import conditions_of, differing
from scrimmage.runs.rl_gain import no_rl_note
from scrimmage.schema.comparison import Comparison, Group

LONGEST_ERROR = 200
NO_SEEDS = (
    "Pairing needs the eval split's games one by one. A job leaves them when it succeeds, unless "
    "an earlier release trained it, and a download has them only with --all."
)
TOO_MANY_EPISODES = (
    f"Nothing is paired, as these jobs' evaluations have over {MAX_PAIRED_EPISODES:,} episodes "
    "in all. Compare fewer at a time."
)


def why_not_counted(entry: Entry, same_seed: Entry | None = None) -> str | None:
    if entry.status in ("damaged", "failed"):
        error = (entry.error or "").strip().partition("\n")[0]
        cut = "..." if error[LONGEST_ERROR:] else ""
        return error[:LONGEST_ERROR] + cut or "It didn't finish."
    if entry.status == "cancelled":
        return "It didn't finish."
    if not entry.trains:
        return "It is an eval job, whose own result ranks its players."
    if not entry.evaluation and entry.unfinished:
        return "It has no figure on the eval split yet."
    if not entry.evaluation:
        return "It has no figure on the eval split, as training.steps or evaluation.episodes is 0."
    if same_seed:
        return f"It repeats the settings and the seed of {same_seed.id}."
    return None


def why_no_rl(entry: Entry) -> str | None:
    if not (best := entry.evaluation):
        return None
    if entry.result:
        return no_rl_note(entry.result)
    if not best.step and max(entry.checks):
        return "RL hasn't helped. No step has beaten the starting weights on the eval split."
    return None


def why_not_paired(job: Entry, other: Entry, entries: Sequence[Entry]) -> str | None:
    conditions = []
    for entry in (job, other):
        if not (evaluation := entry.evaluation):
            return f"{entry.id} has no figure on the eval split."
        conditions.append(conditions_of(entry, evaluation).settings)
    if names := differing(conditions):
        return f"Their evaluations differ in {', '.join(names)}."
    for entry in (job, other):
        if entry.status != "succeeded":
            return f"{entry.id} hasn't succeeded."
    if not small_enough_to_pair(entries):
        return TOO_MANY_EPISODES
    return None if job.by_seed.keys() & other.by_seed.keys() else NO_SEEDS


def notes(comparison: Comparison, entries: Sequence[Entry], unlike: list[str]) -> Iterator[str]:
    """`unlike` names the conditions that aren't the same for every group."""
    ranked = [group for group in comparison.groups if group.figures]
    if unfinished := sum(entry.unfinished for entry in entries):
        yield (
            f"Not every job has ended ({unfinished} to go). Until then the figures are the best "
            "so far, and the test split stays unread."
        )
    if unlike:
        yield (
            f"The evaluations differ in {', '.join(unlike)}. Jobs are ranked only against those "
            "that were evaluated alike, and no best is chosen."
        )
    if unlike == ["evaluation.temperature"] and "sampling.temperature" in comparison.settings:
        yield "To sweep over sampling.temperature, give every job one evaluation.temperature."
    if any(map(_lost_a_seed, ranked)):
        yield "A row's figures leave out its failed and cancelled seeds, which may flatter it."
    if not all(job.evaluation.held_out for g in ranked for job in g.jobs if job.evaluation):
        yield "The evaluations' puzzles aren't held out from training."
    if any(entry.rl_added for entry in entries):
        yield (
            "What RL added to each job is its best step's eval wins minus those of step 0. That "
            "tends to be too high, as the same games chose the step."
        )
    if not all(entry.seeded for entry in entries):
        yield (
            "The differences aren't paired, as the same seed may not have been the same puzzle. "
            "Their intervals allow for that."
        )
    if not small_enough_to_pair(entries):
        yield TOO_MANY_EPISODES
    elif not unfinished and sum(not g.difference for g in ranked) > len(comparison.conditions):
        yield NO_SEEDS
    yield from _on_intervals(comparison, ranked)


def _lost_a_seed(group: Group) -> bool:
    lost = {job.seed for job in group.jobs if job.status in ("failed", "cancelled")}
    return bool(lost - {job.seed for job in group.jobs if job.counted})


def _on_intervals(comparison: Comparison, ranked: list[Group]) -> Iterator[str]:
    differences = [group.difference for group in ranked if group.difference]
    covered = {difference.covers for difference in differences}
    if "training" in covered:
        yield (
            "Between rows with several seeds, an interval allows for the luck of the evaluation "
            "and for the variation between training seeds."
        )
    if "episodes" in covered:
        yield (
            "Where either row has one seed, an interval allows only for the luck of the "
            "evaluation. Another training seed could change the order."
        )
    close = sum(getattr(difference, comparison.by).ci[1] >= 0 for difference in differences)
    if comparison.best and close:
        rows = f"{close} of the {len(ranked) - 1} other rows" if ranked[2:] else "the other row"
        yield f"The best isn't clearly ahead: the interval includes 0 for {rows}."
