"""All that a later attempt needs to carry on."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from scrimmage.run_folder import RunFolder
from scrimmage_trainer.run_state import RunState
from scrimmage_trainer.snapshot import Snapshot, write_durably


@dataclass(frozen=True)
class Checkpoint:
    state: RunState
    snapshots: dict[int, Snapshot]
    """By step: the current adapter, the best, and any that is owed an evaluation."""
    optimizer: bytes

    def write(self, folder: Path) -> None:
        state = self.state.model_dump_json().encode()
        write_durably(folder, {"state.json": state, "optimizer.pt": self.optimizer})
        for step, snapshot in self.snapshots.items():
            snapshot.write(folder / f"adapter-{step}")

    @classmethod
    def read(cls, folder: Path) -> "Checkpoint":
        steps = {int(path.name.removeprefix("adapter-")): path for path in folder.glob("adapter-*")}
        return cls(
            RunState.model_validate_json((folder / "state.json").read_bytes()),
            {step: Snapshot.read(path, step) for step, path in steps.items()},
            (folder / "optimizer.pt").read_bytes(),
        )


def checkpoint_folders(run: RunFolder) -> list[Path]:
    """Oldest first. Each is complete, since it was renamed into place."""
    return [path for each in run.attempts() for path in sorted(each.checkpoints.glob("step-*"))]


def latest_checkpoint(run: RunFolder) -> Checkpoint | None:
    folders = checkpoint_folders(run)
    return Checkpoint.read(folders[-1]) if folders else None


def delete_checkpoints_before(run: RunFolder, newest: Path) -> None:
    folders = checkpoint_folders(run)
    for folder in folders[: folders.index(newest)] if newest in folders else []:
        shutil.rmtree(folder, ignore_errors=True)
