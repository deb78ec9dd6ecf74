"""Installed outside the checkout, `scrimmage train` runs a job."""

import json
import subprocess
import sys
import sysconfig
import venv

import pytest

from scrimmage.run_folder import RunFolder
from tests.support import ROOT, tiny_job

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(tmp_path, tiny_model, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True)
        location = next(tmp_path.glob("*.whl")).as_uri()
    else:
        location = f"git+{ROOT.as_uri()}"
    # The libraries are borrowed, to save a download. The checkout itself isn't on this path.
    venv.create(tmp_path / "venv")
    packages = next(tmp_path.glob("venv/lib/python*/site-packages"))
    python = tmp_path / "venv/bin/python"
    install = ["install", "--quiet", "--no-deps", f"scrimmage @ {location}"]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    where = "import scrimmage_trainer as t, scrimmage_env as e; print(t.__file__, e.__file__)"
    found = subprocess.check_output([python, "-c", where], cwd=tmp_path, text=True)
    assert found.count(str(packages)) == 2
    (tmp_path / "job.json").write_text(json.dumps(tiny_job(tiny_model)))
    train = [tmp_path / "venv/bin/scrimmage", "train", "job.json", "--output-dir", "run"]
    subprocess.run(train, cwd=tmp_path, check=True)
    assert RunFolder(tmp_path / "run").read_result().steps == 3
