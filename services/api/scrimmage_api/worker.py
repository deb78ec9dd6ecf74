"""python -m scrimmage_api.worker: run the Celery tasks."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import bootsteps
from redis import RedisError

from scrimmage.storage import StoreError, check_storage
from scrimmage_api.chat.janitor import Janitor
from scrimmage_api.entry import parse_alive_file, run
from scrimmage_api.jobs.index import connect
from scrimmage_api.jobs.reconciler import Reconciler
from scrimmage_api.jobs.store import Store
from scrimmage_api.launchers import create_launcher
from scrimmage_api.launchers.process import ProcessLauncher
from scrimmage_api.settings import Settings, load_settings
from scrimmage_api.tasks import create_celery, register_tasks

log = logging.getLogger(__name__)

ALIVE_SECONDS = 3


def main() -> None:
    alive_file = parse_alive_file("scrimmage_api.worker", "Admit, launch and reconcile jobs.")
    settings = load_settings()
    app = create_celery(settings)
    redis = connect(settings)
    store = Store(redis, settings)
    _wait_for_storage(settings, store)
    launcher = create_launcher(settings)
    if settings.standby_trainer and isinstance(launcher, ProcessLauncher):
        launcher.keep_standby()
    reconciler = Reconciler(settings, store, launcher)
    register_tasks(app, reconciler, Janitor(settings, redis, store).tidy)
    if alive_file:
        app.steps["consumer"].add(_touching(alive_file))
    worker = app.Worker(
        # Tasks wait on Redis, files and HTTP. One may be stuck for each trainer and each sampler.
        pool_cls="threads",
        concurrency=settings.max_running_jobs + len(settings.models) + 4,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
        loglevel="INFO",
    )
    worker.start()
    raise SystemExit(worker.exitcode)


def _wait_for_storage(settings: Settings, store: Store) -> None:
    """No trainer may start on a bucket that isn't known to fence off old attempts."""
    while True:
        try:
            return check_storage(settings.data_dir)
        except StoreError as error:
            log.warning("Waiting for the store: %s", error)
            with suppress(RedisError):
                store.tallies.note_outage(time.time())
            time.sleep(ALIVE_SECONDS)


def _touching(alive_file: Path) -> type:
    class TouchWhileConsuming(bootsteps.StartStopStep):  # type: ignore[misc]
        """Celery stops a consumer's steps when it loses Redis, and starts them again after."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, consumer: Any) -> None:
            alive_file.touch()
            self.timer = consumer.timer.call_repeatedly(ALIVE_SECONDS, alive_file.touch)

        def stop(self, consumer: Any) -> None:
            if self.timer:
                self.timer.cancel()

    return TouchWhileConsuming


if __name__ == "__main__":
    run(main)
