"""Jobs side by side. Every figure is from the eval split, except those in `Best`."""

from typing import Literal

from pydantic import Field, JsonValue

from scrimmage.schema.api import Message, Status
from scrimmage.schema.results import Difference, EvaluationResult, RlGain

MAX_JOBS = 64
"""In one comparison, and so in one sweep."""
MAX_PAIRED_JOBS = 8
"""A comparison of more has no `pairs`."""

Measure = Literal["win_rate", "mean_score"]
"""What groups may be ranked by. Neither depends on a job's reward weights."""
State = Literal[Status, "damaged", "unfinished"]
"""`unfinished` is for a run folder, which doesn't say whether its trainer still runs."""


class Spread(Message):
    mean: float
    sd: float | None
    """The sample standard deviation over training seeds. None with only one."""


class Figures(Message):
    seeds: int
    """The training seeds that these are over."""
    win_rate: Spread
    mean_score: Spread
    invalid_rate: Spread


class Paired(Message):
    """One side minus the other, on the same seeds of the eval split, with 95% intervals."""

    win_rate: Difference
    mean_score: Difference
    invalid_rate: Difference
    episodes: int
    covers: Literal["episodes", "training"]
    """`episodes`: the luck of the evaluation, for these very weights. `training`: that, and the
    variation between training seeds, which takes two or more on each side."""


class ComparedJob(Message):
    id: str
    """A job's id, or a run folder as it was named."""
    name: str | None
    seed: int
    status: State
    evaluation: EvaluationResult | None
    """Of the weights that it delivered, or else of its best so far."""
    counted: bool
    """Whether it is in its group's figures."""
    note: str | None
    """Why it isn't."""
    before_rl: EvaluationResult | None = None
    """Of the weights that RL started from: its step 0."""
    rl_added: float | None = None
    """`evaluation`'s win rate minus that one's. It flatters, as this split chose the step."""
    rl_note: str | None = None
    """Says so if none of the job's own steps beat the weights that it began with."""


class Group(Message):
    """Jobs that differ only in `seed`."""

    settings: dict[str, JsonValue]
    """Its value for each of the comparison's `settings`. Empty for an eval or a damaged job."""
    jobs: list[ComparedJob]
    figures: Figures | None = None
    conditions: int | None = None
    """A place in the comparison's `conditions`. Only groups that share it can be compared."""
    rank: int | None = None
    """From 1, among the groups with its conditions. None if it has no figures."""
    difference: Paired | None = None
    """This group minus the first of those. None for that one, and where they can't be paired."""


class Best(Message):
    group: int
    """A place in `groups`."""
    job: str
    """The best of that group's jobs, on the eval split."""
    provisional: bool
    """Some job hasn't ended. The choice may change, so there are no test figures yet."""
    test: Figures | None = None
    """The group on the test split."""
    job_test: EvaluationResult | None = None
    """`job` on the test split."""
    job_rl: RlGain | None = Field(default=None, exclude_if=lambda gain: gain is None)
    """What RL added to `job`. Left out if it added no RL, or step 0 wasn't tested."""


class Pair(Message):
    job: str
    other: str
    difference: Paired | None
    """`job` minus `other`."""
    note: str | None
    """Why there is no difference."""


class Comparison(Message):
    by: Measure
    settings: list[str]
    """The dotted names of the settings that differ, other than `seed`."""
    conditions: list[str]
    """Each way in which jobs were evaluated, in words."""
    groups: list[Group]
    """By conditions and rank. Those with no figures come last. Every job is in one."""
    best: Best | None
    """None if no job has a figure yet, or if there are several `conditions`."""
    pairs: list[Pair]
    """Each job minus each that was named before it, if there are at most 8."""
    notes: list[str]
    """What a reader should know before trusting the figures."""
