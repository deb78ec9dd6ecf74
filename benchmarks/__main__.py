"""python -m benchmarks [ENTRY...]: print the table and update benchmarks/results.json.

BENCH_ROUNDS sets the number of rounds, or of seeds. BENCH_MODEL names another model, such as a tiny
one to try an entry on, and sends the results to runs/bench-cache.
"""

import argparse
import json
import math
import os
import pkgutil
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from benchmarks import Measurement
from benchmarks._cache import CACHE
from scrimmage.errors import suggest
from scrimmage.run_folder import write_atomically

FOLDER = Path(__file__).parent
RESULTS = (CACHE if "BENCH_MODEL" in os.environ else FOLDER) / "results.json"
FIELDS = ("name", "ours", "baseline", "unit", "speedup")


def entries() -> list[str]:
    """A module whose name starts with an underscore is a helper."""
    return [module.name for module in pkgutil.iter_modules([str(FOLDER)]) if module.name[0] != "_"]


def as_row(measurement: Measurement) -> dict[str, object]:
    """JSON has no infinity, which is the time of a side that never finished."""
    row = {field: getattr(measurement, field) for field in FIELDS}
    return {field: None if value == math.inf else value for field, value in row.items()}


def save(measurement: Measurement, file: Path) -> None:
    """The rows of other names stay as they are."""
    rows = {row["name"]: row for row in json.loads(file.read_text())} if file.exists() else {}
    rows[measurement.name] = as_row(measurement)
    write_atomically(file, json.dumps(list(rows.values()), indent=2) + "\n")


def show(measurements: list[Measurement]) -> None:
    ours, baseline, speedup = (Column(x, justify="right") for x in ("Ours", "Baseline", "Speedup"))
    table = Table("Name", ours, baseline, "Unit", speedup, box=box.SIMPLE_HEAD)
    for measurement in measurements:
        sides = (
            f"{x:,.0f}" if x >= 100 else f"{x:.3g}"
            for x in (measurement.ours, measurement.baseline)
        )
        table.add_row(measurement.name, *sides, measurement.unit, f"{measurement.speedup:.2f}")
    Console().print(table)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("entries", nargs="*", metavar="ENTRY", help=", ".join(entries()))
    chosen = parser.parse_args().entries or entries()
    for name in chosen:
        if name not in entries():
            parser.error(f"There is no entry '{name}'. {suggest(name, entries())}")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    measurements: list[Measurement] = []
    failed = []
    for name in chosen:
        print(f"Measuring {name}", file=sys.stderr)
        began = time.monotonic()
        try:
            for measurement in import_module(f"benchmarks.{name}").measure():
                measurements.append(measurement)
                save(measurement, RESULTS)
                print(f"  {as_row(measurement)}", file=sys.stderr)
        except Exception:  # one entry's failure costs no other its turn
            traceback.print_exc()
            failed.append(name)
        print(f"  {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    show(measurements)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}. Any earlier rows of theirs are unchanged.")


if __name__ == "__main__":
    main()
