import os
import shutil

import pytest

from tests.cluster import release, tutorial
from tests.deploy.chart import CommandFailed


@pytest.fixture(scope="session")
def cluster():
    # Never the cluster that someone's own kubeconfig happens to name.
    if os.environ.get("KUBECONFIG") != f"{os.environ.get('RIG')}/kubeconfig":
        pytest.fail("These tests need the rig's cluster. Run `make test-cluster`.", pytrace=False)


@pytest.fixture(scope="session")
def installed(cluster):
    cache = release.volume_folder("model-cache")
    shutil.copytree(f"{os.environ['RIG']}/tiny-model", cache / "tiny-model")
    release.create_volume("data", "ReadWriteMany")
    release.create_volume("model-cache", "ReadWriteMany")
    release.create_volume("redis", "ReadWriteOnce")
    return tutorial.follow("Install")


@pytest.fixture
def service(installed):
    yield release.connect()
    release.connect().cancel_all()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and "installed" in item.fixturenames and "RIG" in os.environ:
        try:
            report.sections.append(("cluster", release.describe()))
        except CommandFailed as error:
            report.sections.append(("cluster", str(error)))
    return report
