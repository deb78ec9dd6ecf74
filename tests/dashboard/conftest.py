"""One browser and one service for all these tests. Each test plays its trainers by hand."""

import shutil
from contextlib import ExitStack

import pytest
from redis import Redis

from scrimmage.process.children import free_port
from scrimmage_api.settings import Settings
from tests.api.harness import KEYS, MODEL, OTHER_MODEL, Service, redis_server, serving
from tests.dashboard.browser import chromium, dashboard


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def redis_port(tmp_path_factory):
    port = free_port()
    with redis_server(tmp_path_factory.mktemp("redis"), port):
        yield port


@pytest.fixture(scope="package")
def make_service(redis_port, env_url, tmp_path_factory):
    """Starts a service, with its own `url`, `redis` and data, that lasts until the last test."""
    databases = iter(range(16))

    def make(**settings):
        # No trainer publishes an adapter here, so no sampler is asked.
        offer = {"sampler_url": f"http://127.0.0.1:{free_port()}", "adapter_slots": 64}
        defaults = {
            "redis_url": (redis_url := f"redis://127.0.0.1:{redis_port}/{next(databases)}"),
            "data_dir": tmp_path_factory.mktemp("data"),
            "env_url": env_url,
            "models": [{"id": model, **offer} for model in (MODEL, OTHER_MODEL)],
            "api_key": KEYS["admin"],
            "api_keys": [{"name": name, "key": KEYS[name]} for name in ("ada", "bo")],
        }
        service = Service(Settings(**(defaults | settings)))
        service.redis = started.enter_context(Redis.from_url(redis_url, decode_responses=True))
        service.url = started.enter_context(serving(service.app))
        return service

    with ExitStack() as started:
        yield make


@pytest.fixture(scope="package")
def shared_service(make_service):
    return make_service()


@pytest.fixture
def service(shared_service):
    """It starts each test with no jobs and no uploads."""
    yield shared_service
    shared_service.redis.flushdb()
    shared_service.launcher.__init__()
    for folder in (shared_service.settings.jobs_dir, shared_service.settings.files_dir):
        shutil.rmtree(str(folder), ignore_errors=True)


@pytest.fixture
def page(browser, service):
    """A blank tab that is signed in as the admin."""
    with dashboard(browser, service.url, KEYS["admin"]) as opened:
        yield opened
