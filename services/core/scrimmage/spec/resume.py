"""The settings of a job that goes on from another."""

from collections.abc import Iterator, Mapping
from typing import Any

from scrimmage.errors import Problem
from scrimmage.spec.file import SHORT_FORMS
from scrimmage.spec.games import DATASET
from scrimmage.spec.inputs import file_fields, with_files
from scrimmage.spec.job import JobSpec

# TRL's terms lose to ours, so ours mustn't be inherited where those are given.
WORKED_OUT_FROM = {
    "steps": {"dataset_size", "num_epochs"},
    "groups_per_step": {"gradient_accumulation_steps"},
}
# What a section keeps when it is given another game, opponent or loss.
SURVIVES = {"game": (), "opponent": ("pool_size", "pool_every"), "loss": ("kl", "entropy")}
REPLACED_WHOLE = ("dataset", "grader")


def with_source_settings(fields: Mapping[str, Any], source: JobSpec) -> dict[str, Any]:
    """A `resume_from` job's plain fields, laid over its source's. `null` restores a default."""
    inherited = source.model_dump(mode="json", exclude={"init_from", "resume_from"})
    if isinstance(training := fields.get("training"), Mapping):
        for key, terms in WORKED_OUT_FROM.items():
            if any(training.get(term) for term in terms):
                del inherited["training"][key]
    for key in REPLACED_WHOLE:
        if key in fields:
            inherited.pop(key, None)
    plays_dataset = any(map(source.is_dataset, source.game.by_name))
    if fields.get("dataset") and not plays_dataset:
        del inherited["game"]
    elif fields.get("game") and DATASET not in _game_ids(fields["game"]):
        inherited = {key: value for key, value in inherited.items() if key not in REPLACED_WHOLE}
    merged = _laid_over(inherited, fields)
    if "curriculum" not in fields and _game_ids(merged.get("game")) != [source.game.id]:
        merged.pop("curriculum", None)  # its options are another game's
    return merged


def _game_ids(game: object) -> list[object]:
    if isinstance(game, Mapping):
        return _game_ids(game["mixture"]) if game.get("mixture") else [game.get("id")]
    return [its for entry in game for its in _game_ids(entry)] if isinstance(game, list) else [game]


def _laid_over(inherited: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(inherited)
    for key, value in given.items():
        old = merged.pop(key, None)
        if value is None and key != "lora":
            continue
        if key in SHORT_FORMS and isinstance(old, dict) and isinstance(value, str):
            value = {SHORT_FORMS[key]: value}
        if isinstance(old, dict) and isinstance(value, Mapping):
            if key in SURVIVES and _is_another(SHORT_FORMS[key], old, value):
                old = {name: old[name] for name in SURVIVES[key] if name in old}
            value = _laid_over(old, value)
        merged[key] = value
    return merged


def _is_another(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    differs = (name in new and new[name] != old.get(name) for name in (key, "file"))
    return "mixture" in new or any(differs)


def scores_compare(spec: JobSpec, source: JobSpec) -> bool:
    """Whether the source's evaluations are the ones that this job would have made.

    Files are left to be compared by their content, wherever they lie.
    """

    def measured_by(job: JobSpec) -> object:
        job = with_files(job, dict.fromkeys(file_fields(job), "-"))
        evaluation = job.evaluation.model_dump(exclude={"every", "patience"})
        task = job.game, job.dataset, job.grader
        return task, job.seed, job.rewards, job.sampling, job.vllm.max_model_len, evaluation

    return measured_by(spec) == measured_by(source)


def step_problems(spec: JobSpec, step: int, finished: bool) -> Iterator[Problem]:
    """`step` is that of the source's checkpoint. One that failed in its last evaluation may end."""
    if spec.training.steps < step + finished:
        message = f"It is the new total, and {spec.resume_from} is at step {step}. Set it higher."
        yield Problem("training.steps", message)
