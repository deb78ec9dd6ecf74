"""The first release, taken from this repository's history, as a baseline."""

import os
import subprocess
from pathlib import Path

ROOT, RELEASE = Path(__file__).parents[1], "2327197"


def released_code(folder: Path) -> dict[str, str]:
    """The variables under which Python imports it in place of ours."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "services"], cwd=ROOT)
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    packages = os.pathsep.join(map(str, [*(folder / "services").iterdir(), ROOT]))
    # Its first run compiles it, as installing would have.
    return {"PYTHONPATH": packages, "PYTHONDONTWRITEBYTECODE": ""}
