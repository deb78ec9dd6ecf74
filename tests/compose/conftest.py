import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def source():
    """The copy of the repository that the rig's Docker engine can read."""
    # Never the engine that someone's own DOCKER_HOST happens to name.
    if os.environ.get("DOCKER_HOST") != f"unix://{os.environ.get('RIG')}/docker.sock":
        pytest.fail("These tests need the rig's engine. Run `make test-compose`.", pytrace=False)
    return Path(os.environ["RIG"], "source")
