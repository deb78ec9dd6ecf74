"""What an attempt says, and the status that it exits with, when an error ends it."""

import errno
import logging
import os
import signal
from typing import NoReturn

from scrimmage.errors import ScrimmageError
from scrimmage.schema.events import Finished
from scrimmage.storage import StoreError
from scrimmage_trainer.errors import OutageError, RankDiedError
from scrimmage_trainer.storage.attempt import Attempt

SUCCEEDED, FAILED, WORTH_RETRYING, STOPPED = 0, 1, 75, 128 + signal.SIGTERM

logger = logging.getLogger(__name__)


def report_error(attempt: Attempt, error: Exception) -> int:
    if attempt.is_superseded():  # its files may have been taken away, so any error can say that
        logger.info("Stopped, because a newer attempt has taken over")
        return STOPPED
    expected = isinstance(error, ScrimmageError | OutageError | StoreError)
    advice = _advice(error)
    if advice or not expected:  # otherwise the warning below logs all that there is to say
        logger.error("%s", error, exc_info=None if expected else error)
    if advice:
        attempt.emit(Finished(status="failed", error=advice))
        return FAILED
    attempt.warn("interrupted", str(error) if expected else repr(error))
    return WORTH_RETRYING


def abort(attempt: Attempt, error: Exception) -> NoReturn:
    """From another thread, when the main one is stuck."""
    status = WORTH_RETRYING
    try:
        status = report_error(attempt, error)
        attempt.close()
    finally:
        os._exit(status)


def exit_as(status: int) -> NoReturn:
    """As a child did, so by its signal if negative. Nothing waits for torchrun's threads."""
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)  # a container's first process ignores it


def is_out_of_memory(error: Exception) -> bool:
    symptoms = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or any(symptom in str(error) for symptom in symptoms)


def _advice(error: Exception) -> str | None:
    """What to tell the user about an error that another attempt would meet again."""
    if isinstance(error, ScrimmageError):
        return str(error)
    if isinstance(error, OutageError | StoreError) and not isinstance(error, RankDiedError):
        return None  # whatever it quotes went wrong on another server
    # safetensors reports a full disk in an error of its own.
    if any(
        os.strerror(number) in str(error) or getattr(error, "errno", None) == number
        for number in (errno.ENOSPC, errno.EDQUOT)
    ):
        return "The disk is full. Free some space and try again. The last checkpoint is intact."
    if is_out_of_memory(error):
        return (
            "The trainer ran out of memory. Lower training.token_budget, set "
            "training.gradient_checkpointing to true, or use a smaller model. With "
            "resume_from, a new job goes on from this one's last checkpoint."
        )
    return None
