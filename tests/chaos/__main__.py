"""python -m tests.chaos: the full chaos run."""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.chaos.runner import run_chaos
from tests.tiny_model import write_tiny_model

parser = argparse.ArgumentParser(prog="python -m tests.chaos")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--jobs", type=int, default=20)
parser.add_argument("--kills", type=int, default=60)
arguments = parser.parse_args()

os.environ["OMP_NUM_THREADS"] = "1"
folder, began = Path(tempfile.mkdtemp(prefix="scrimmage-chaos-")), time.monotonic()
print(f"The service's data and logs are in {folder}.")
(folder / "model").mkdir()
model = write_tiny_model(folder / "model")
report = run_chaos(model, folder, **vars(arguments), say=partial(print, flush=True))
print(
    f"{len(report.attempts)} jobs succeeded in {sum(report.attempts.values())} attempts, through "
    f"{report.kills.total()} kills, in {time.monotonic() - began:.0f} s:"
)
for kind, count in sorted(report.kills.items()):
    print(f"{count:4}  {kind}")
