"""The cluster tutorial, followed on the rig. The suite installs, checks and uninstalls by it.

Only "Build the images" is left out: build.sh runs that script, with no registry to push to.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import tutorials
from tests.cluster.release import MODEL, RIG_VALUES
from tests.deploy.chart import CHART
from tests.support import ROOT


def follow(*headings, job_id="JOB_ID"):
    """In a new shell and a new folder, which has what the page asks its reader to bring."""
    steps = tutorials.sections("cluster.md")
    texts = [steps[heading].replace("JOB_ID", job_id) for heading in headings]
    job_file = tutorials.sections("first-run.md")["Write a job"]
    substitutions = (
        tutorials.appending("helm", ["upgrade"], ["--values", RIG_VALUES, "--timeout=8m"]),
        tutorials.tiny_settings(MODEL, resources={"gpus": 0}),
    )
    with TemporaryDirectory() as folder:
        shutil.copytree(CHART, Path(folder, CHART.relative_to(ROOT)))
        return tutorials.follow(folder, job_file, *texts, substitution="\n".join(substitutions))
