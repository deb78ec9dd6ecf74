"""A trainer that does its imports before it has a job."""

import os
import sys
from contextlib import suppress
from importlib import import_module

from scrimmage.process.handover import receive

SLOW_MODULES = ("scrimmage_trainer.job.loop", "scrimmage_trainer.job.trackers")


def stand_by() -> list[str]:
    """Returns the job's arguments. Until then, the output must go to a file that we can read."""
    with suppress(Exception):  # the job will meet the same error, and report it
        for module in SLOW_MODULES:
            import_module(module)
    with os.fdopen(os.dup(1), "rb") as earlier:
        if (handover := receive()) is None:
            sys.exit()
        earlier.seek(0)
        os.write(handover.log, earlier.read())
    return handover.command[handover.command.index("scrimmage_trainer") + 1 :]
