"""Write to the run folder on a thread, so that the next update needn't wait for it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Writer:
    """Writes run in the order given. Once one has failed, no more run."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "writes")
        self._error: BaseException | None = None

    def submit(self, write: Callable[[], None]) -> None:
        self._thread.submit(self._run, write)

    def check(self) -> None:
        """Raises the error of a write that failed."""
        if self._error:
            raise self._error

    def wait(self) -> None:
        """Returns once all that was submitted is stored, and raises if it isn't."""
        self._thread.submit(self.check).result()

    def _run(self, write: Callable[[], None]) -> None:
        try:
            self.check()
            write()
        except BaseException as error:
            self._error = error
