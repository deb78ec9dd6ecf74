"""Prometheus metrics for the queue and the jobs, read from Redis at each scrape.

Every API replica exports the same values. `/metrics` needs no key, so no label holds text that a
user wrote, or an owner's name. A job's series end soon after its trainer does.
"""

import time
from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from scrimmage.schema.events import Step
from scrimmage_api.jobs.admission import slots_held
from scrimmage_api.jobs.index import STATUSES
from scrimmage_api.jobs.record import Record
from scrimmage_api.jobs.store import Store
from scrimmage_api.settings import Settings

STEP_GAUGES: dict[str, tuple[str, Callable[[Step], float | None]]] = {
    "reward": ("The mean reward", lambda step: step.reward),
    "win_rate": ("The share of episodes won", lambda step: step.win_rate),
    "invalid_rate": ("The share of moves that were invalid", lambda step: step.invalid_rate),
    "mean_score": ("The mean partial credit", lambda step: step.mean_score),
    "cut_off_rate": ("The share of turns that hit the token limit", lambda step: step.cut_off_rate),
    "opponent_forfeit_rate": (
        "The share of episodes that the opponent forfeited",
        lambda step: step.opponent_forfeit_rate,
    ),
    "loss": ("The loss", lambda step: step.loss),
    "entropy": ("The policy's entropy for each token", lambda step: step.entropy),
    "kl": ("The KL divergence from the weights that RL started from", lambda step: step.kl),
    "clipped_rate": ("The share of tokens that the loss clipped", lambda step: step.clipped_rate),
    "grad_norm": ("The gradient's norm", lambda step: step.grad_norm),
    "staleness": ("The steps by which the sampled adapter lagged", lambda step: step.staleness),
    "stage": ("The curriculum's stage, from 0,", lambda step: step.stage),
    "step_seconds": ("The wall time", lambda step: step.seconds),
}
TOTALS = {
    "episodes": "Episodes played for training.",
    "turns": "Turns in those episodes.",
    "sampled_tokens": "Tokens that the sampler wrote.",
    "trained_tokens": "Tokens in the loss.",
    "masked_tokens": "Tokens left out of the loss by importance masking.",
    "tied_groups": "Groups that taught nothing because their rewards tied.",
    "stale_episodes": "Episodes played by an older adapter than the one that trained on them.",
    "failed_episodes": "Episodes dropped because the game raised or hung, or its grader failed.",
    "unscored_episodes": "Those of the failed episodes whose grader failed.",
    "skipped_steps": "Steps skipped because their gradient wasn't finite.",
}


class ServiceCollector(Collector):
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store

    def collect(self) -> list[Metric]:
        now, index = time.time(), self._store.index
        try:
            live = index.live()
            recent = index.advanced_since(now - self._settings.finished_metrics_seconds)
            shown = list({record.id: record for record in [*recent, *live]}.values())
            found = [*self._queue(), *self._capacity(live), *_jobs(shown, now)]
        except RedisError:
            found = []
        return [_gauge("redis_up", "Whether the API can read Redis.", value=bool(found)), *found]

    def _queue(self) -> Iterator[Metric]:
        index, tallies = self._store.index, self._store.tallies
        jobs = _gauge("jobs", "Jobs, by status.", "status")
        for status in STATUSES:
            jobs.add_metric([status], index.count(status))
        yield jobs
        about = "Jobs that are queued, but for those that wait for another job's weights."
        yield _gauge("queue_depth", about, value=index.queue_depth())
        buckets, total = tallies.waits()
        about = "Time from entering the queue to leaving it, for each attempt."
        yield HistogramMetricFamily("scrimmage_queue_wait_seconds", about, buckets, total)
        endings = _counter("attempts_ended", "Attempts that have ended, by cause.", "cause")
        for cause, count in tallies.endings().items():
            endings.add_metric([cause], count)
        yield endings
        about = "When a worker last went through the jobs."
        yield _gauge("last_round_timestamp_seconds", about, value=tallies.last_round())

    def _capacity(self, live: list[Record]) -> Iterator[Metric]:
        in_use = sum(len(record.gpus) for record in live)
        yield _gauge("gpus", "GPUs for trainers.", value=self._settings.gpus)
        yield _gauge("gpus_in_use", "GPUs that trainers hold.", value=in_use)
        slots = _gauge("adapter_slots", "A sampler's adapter slots.", "model")
        held = _gauge("adapter_slots_in_use", "Adapter slots that jobs hold.", "model")
        for offer in self._settings.models:
            slots.add_metric([offer.id], offer.adapter_slots)
            held.add_metric([offer.id], sum(slots_held(job).get(offer.id, 0) for job in live))
        yield from (slots, held)


def _jobs(records: list[Record], now: float) -> Iterator[Metric]:
    def gauge(name: str, about: str, *labels: str) -> GaugeMetricFamily:
        return _gauge(f"job_{name}", about, "job_id", *labels)

    info = gauge("info", "1 for each job that is shown.", "model", "game", "status")
    step = gauge("step", "The step that the job has reached.")
    steps = gauge("steps", "The steps that the job asks for.")
    attempt = gauge("attempt", "The job's newest attempt.")
    idle = gauge("idle_seconds", "Time since a running job's trainer last advanced.")
    warning = gauge("warning", "1 for each warning since a running job's last step.", "code")
    evaluated = gauge("evaluation_win_rate", "The win rate in the latest evaluation.")
    gap = gauge("logprob_gap", "Mean |sampler - trainer| log-probability, as last measured.")
    parts = gauge("reward_component", "One weighted part of the last step's reward.", "component")
    phases = gauge("step_phase_seconds", "Where the last step's time went.", "phase")
    gauges = {
        name: gauge(name, f"{STEP_GAUGES[name][0]} in the last step.") for name in STEP_GAUGES
    }
    by_game = {
        name: gauge(f"game_{name}", f"{STEP_GAUGES[name][0]} in one game of a mixture.", "game")
        for name in ("reward", "win_rate", "invalid_rate", "mean_score")
    }
    about = "One game's win rate in a mixture's latest evaluation."
    evaluated_by_game = gauge("game_evaluation_win_rate", about, "game")
    totals = {name: _counter(f"job_{name}", about, "job_id") for name, about in TOTALS.items()}

    for record in records:
        job, progress = record.id, record.progress
        # An evaluation job's `model` is whatever its user wrote, unless `base` plays.
        model = record.spec.model if (trains := record.spec.kind == "train") else ""
        info.add_metric([job, model, record.spec.game.label, record.status], 1)
        if trains:
            step.add_metric([job], progress.step)
            steps.add_metric([job], record.spec.training.steps)
        attempt.add_metric([job], record.attempt)
        for name, counter in totals.items():
            counter.add_metric([job], getattr(progress.totals, name))
        if record.status == "running":
            idle.add_metric([job], max(0, now - progress.advanced_at))
            for code in progress.warnings:
                warning.add_metric([job, code], 1)
        if progress.evaluation:
            evaluated.add_metric([job], progress.evaluation.win_rate)
            for game, result in progress.evaluation.by_game.items():
                evaluated_by_game.add_metric([job, game], result.win_rate)
        if progress.logprob_gap is not None:
            gap.add_metric([job], progress.logprob_gap)
        if last := progress.last_step:
            for name, (_, read) in STEP_GAUGES.items():
                if (measured := read(last)) is not None:
                    gauges[name].add_metric([job], measured)
            for component, value in last.reward_parts.items():
                parts.add_metric([job, component], value)
            for phase, value in last.seconds_by_phase.items():
                phases.add_metric([job, phase], value)
            for game, part in last.by_game.items():
                for name, family in by_game.items():
                    family.add_metric([job, game], getattr(part, name))
    yield from (info, step, steps, attempt, idle, warning, evaluated, gap, parts, phases)
    yield from (*gauges.values(), *totals.values(), *by_game.values(), evaluated_by_game)


def _gauge(name: str, about: str, *labels: str, value: float | None = None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"scrimmage_{name}", about, value, labels or None)


def _counter(name: str, about: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"scrimmage_{name}", about, labels=labels)
