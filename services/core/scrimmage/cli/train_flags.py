"""The flags of TRL's Wordle script, each of which sets a field of the job."""

from pathlib import Path
from typing import Any

from scrimmage.local.sources import read_job
from scrimmage.run_folder import RunFolder
from scrimmage.spec import JobSpec
from scrimmage.spec.file import apply_override, locate, read_job_file
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import with_paths_from

# A field of the file that would otherwise win over a flag.
SUPERSEDED = {
    "training.dataset_size": "steps",
    "training.num_epochs": "steps",
    "training.gradient_accumulation_steps": "groups_per_step",
}
NAME_THE_TASK = ("resume_from", "dataset", "game.file")
"""With none of these and no file, the job plays Wordle."""


def job_from_flags(
    file: Path | None,
    flags: dict[str, object],
    overrides: list[str],
    run: RunFolder | None = None,
    findings: Findings | None = None,
) -> JobSpec:
    """`flags` are by field, and None if not given. They win over the file, and overrides do too."""
    data: dict[str, Any] = read_job_file(file, []) if file else {}
    for field, value in flags.items():
        if value is not None:
            section, key = locate(data, field)
            section[key] = value
            section.pop(SUPERSEDED.get(field, ""), None)
    keys = [text.partition("=")[0].strip() for text in overrides]
    if not file and not any(key.startswith(NAME_THE_TASK) for key in keys):
        data["game"] = "wordle"
    for override in overrides:
        apply_override(data, override)
    return with_paths_from(read_job(data, run, findings), file.parent if file else Path())
