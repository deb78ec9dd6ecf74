import ctypes
import gc
import os
import tempfile
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from scrimmage.process.children import free_port
from scrimmage.process.servers import local_env, local_sampler
from scrimmage.storage import locate
from scrimmage.storage.client import connect
from tests.s3 import s3_server
from tests.storage.proxy import proxy_to
from tests.tiny_model import write_tiny_model
from tests.vllm_server import vllm_server

# Threads that wait for each other crawl on a busy machine, and tiny models don't need them.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk through all of torch and transformers


@pytest.fixture(autouse=True)
def restored_environment():
    """A job in this process sets variables, such as its sampler's key, that later servers obey."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True, scope="module")
def returned_memory():
    """A learner makes its process keep all that it frees, and CI's lanes share one machine."""
    yield
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def env_url(tmp_path_factory):
    with local_env(tmp_path_factory.mktemp("env") / "env.log") as server:
        yield server.url


@pytest.fixture(scope="session")
def sampler(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampler")
    engine = ("--engine", "transformers")
    with local_sampler(tiny_model, folder / "adapters", folder / "sampler.log", *engine) as server:
        server.child.wait_until_healthy(f"{server.url}/health", timeout=300)
        yield SimpleNamespace(url=server.url, adapters_dir=folder / "adapters")


@pytest.fixture(scope="session")
def vllm(tiny_model, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("vllm"), free_port()
    with vllm_server(tiny_model, folder / "adapters", folder / "vllm.log", port) as child:
        child.wait_until_healthy(f"http://127.0.0.1:{port}/health", timeout=600)
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", adapters_dir=folder / "adapters")


@pytest.fixture(params=["sampler", pytest.param("vllm", marks=pytest.mark.vllm)])
def any_sampler(request):
    """Our engine in `make test`, and real vLLM in `make test-vllm`."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture
def bucket(s3, restored_environment, tmp_path_factory, monkeypatch):
    """An empty prefix. This process and those that it starts reach it, and work in a new TMPDIR."""
    temporary = str(tmp_path_factory.mktemp("tmp"))
    os.environ.update(s3.environment(), TMPDIR=temporary)
    monkeypatch.setattr(tempfile, "tempdir", temporary)
    connect.cache_clear()
    return s3.fresh()


@pytest.fixture(params=["folder", "bucket"])
def location(request, tmp_path):
    return (
        locate(tmp_path / "store")
        if request.param == "folder"
        else request.getfixturevalue("bucket")
    )


@pytest.fixture
def faulty_store(bucket, s3):
    """Puts a proxy between everyone and `bucket`."""
    with proxy_to(s3.url) as proxy:
        os.environ.update(s3.environment(proxy.url))
        connect.cache_clear()
        yield proxy
