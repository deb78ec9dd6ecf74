"""What a comparison needs to know of a job, and how that is read from its run folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scrimmage.errors import ScrimmageError
from scrimmage.run_folder import RunFolder
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.scorecards import SCORECARDS, SCORECARDS_FILE, Measures
from scrimmage.schema.api import FINAL_STATUSES
from scrimmage.schema.comparison import State
from scrimmage.schema.env import FIRST_REVISION
from scrimmage.schema.events import Evaluated, Finished, Started
from scrimmage.schema.results import EvaluationResult, Result
from scrimmage.spec import JobSpec
from scrimmage.spec.inputs import with_files

MAX_PAIRED_EPISODES = 200_000
"""The sum of the jobs' `evaluation.episodes`, which bounds what one comparison reads."""


@dataclass(frozen=True)
class Entry:
    id: str
    spec: JobSpec
    status: State
    error: str | None = None
    result: Result | None = None
    so_far: Sequence[EvaluationResult] = ()
    """The evaluations of a job that has no result."""
    by_seed: Mapping[int, Measures] = field(default_factory=dict)
    """`evaluation`, seed by seed. Only a job that has succeeded leaves this."""
    seeded: bool = True
    """Whether those seeds decided the puzzles."""
    revisions: Mapping[str, int] = field(default_factory=dict)
    """Those of its games that another of the compared jobs played in another revision."""

    @property
    def trains(self) -> bool:
        """Whether it is known to be a training job."""
        return self.status != "damaged" and self.spec.kind == "train"

    @property
    def unfinished(self) -> bool:
        return self.trains and self.status not in FINAL_STATUSES

    @property
    def evaluation(self) -> EvaluationResult | None:
        """On the eval split, of the weights that it delivered, or would if it ended now."""
        if not self.trains:
            return None
        if self.result:
            return delivered_evaluation(self.result)
        checks = self.checks.values()
        return max(checks, key=lambda found: (found.mean_reward, found.step), default=None)

    @property
    def checks(self) -> dict[int, EvaluationResult]:
        """Its evaluations on the eval split, by step."""
        evaluations = self.result.evaluations if self.result else self.so_far
        return {
            found.step: found for found in evaluations if self.trains and found.stage == "train"
        }

    @property
    def rl_added(self) -> float | None:
        """In win rate on the eval split. None until a step of RL has been checked."""
        checks, best = self.checks, self.evaluation
        return best.win_rate - checks[0].win_rate if best and 0 in checks and max(checks) else None


def delivered_evaluation(result: Result) -> EvaluationResult | None:
    """The delivered weights on the eval split."""
    by_step = {found.step: found for found in result.evaluations if found.stage == "train"}
    return by_step.get(result.best_step)


def small_enough_to_pair(entries: Iterable[Entry]) -> bool:
    episodes = (entry.spec.evaluation.episodes for entry in entries if entry.trains)
    return sum(episodes) <= MAX_PAIRED_EPISODES


def with_revisions(entries: Sequence[Entry]) -> list[Entry]:
    """A job that has no result yet is taken to play the newest."""
    played: dict[str, dict[str, int]] = defaultdict(dict)
    for entry in entries:
        if entry.trains and entry.result:
            for game in entry.spec.game.by_name:
                played[game][entry.id] = entry.result.revisions.get(game, FIRST_REVISION)

    def of(entry: Entry) -> dict[str, int]:
        return {
            game: played[game].get(entry.id, max(played[game].values()))
            for game in entry.spec.game.by_name
            if len(set(played[game].values())) > 1
        }

    return [replace(entry, revisions=of(entry)) for entry in entries]


def with_seeds(entry: Entry, run: RunFolder) -> Entry:
    """If they are missing or damaged, the job is still compared, but not paired."""
    if not entry.result or not (evaluation := entry.evaluation):
        return entry
    for attempt in reversed(run.attempts()):
        try:
            cards = SCORECARDS.validate_json((attempt.path / SCORECARDS_FILE).read_bytes())
        except (FileNotFoundError, PermissionError, ValueError):
            continue
        for card in cards:
            if card.summary == evaluation:
                return replace(entry, by_seed=card.by_seed, seeded=not card.unseeded)
    return entry


def read_entry(name: str, run: RunFolder) -> Entry:
    """For a run folder that no service keeps a record of."""
    try:
        spec, result = run.read_job().spec, run.read_result()
        # One path may have held other data or code at another time, and two paths the same.
        files = Inputs(run.inputs).read().items()
        spec = with_files(spec, {field: f"sha256:{file.sha256[:12]}" for field, file in files})
    except (FileNotFoundError, PermissionError, ValueError, ScrimmageError):
        unknown = JobSpec.parse({"game": "unknown"})
        return Entry(name, unknown, "damaged", "Its job.json or result.json can't be read.")
    if result:
        return Entry(name, spec, "succeeded", result=result)
    so_far: list[EvaluationResult] = []
    ended = None
    for _, event in run.events():
        if isinstance(event, Started):
            so_far, ended = [found for found in so_far if found.step <= event.step], None
        elif isinstance(event, Evaluated):
            so_far.append(event.evaluation)
        elif isinstance(event, Finished):
            ended = event
    if ended and ended.status == "succeeded":
        return Entry(name, spec, "damaged", "Its result.json is missing.")
    if ended:
        return Entry(name, spec, ended.status, ended.error, so_far=so_far)
    return Entry(name, spec, "unfinished", so_far=so_far)
