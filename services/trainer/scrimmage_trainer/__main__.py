"""Run one attempt at the job in a run folder. Started again on the same folder, it resumes."""

import argparse
import errno
import logging
import os
import signal
import sys
from pathlib import Path

from scrimmage.errors import ScrimmageError
from scrimmage.events import Finished
from scrimmage.processes import exit_with_parent
from scrimmage.run_folder import AttemptFolder, RunFolder
from scrimmage_trainer.assembly import Endpoints, run_attempt
from scrimmage_trainer.attempt import Attempt
from scrimmage_trainer.errors import OutageError, StopRequestedError, SupersededError

SUCCEEDED, FAILED, WORTH_RETRYING, STOPPED = 0, 1, 75, 128 + signal.SIGTERM

logger = logging.getLogger("scrimmage_trainer")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scrimmage_trainer", description=__doc__)
    parser.add_argument("--run-dir", type=Path, required=True)
    parser.add_argument("--attempt", type=int, required=True)
    parser.add_argument("--env-url", required=True)
    parser.add_argument("--vllm-server-url", required=True)
    parser.add_argument("--vllm-replicas-url", help="a name that resolves to every replica")
    parser.add_argument("--adapters-dir", type=Path, required=True)
    args = parser.parse_args()
    exit_with_parent()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    attempt = Attempt(RunFolder(args.run_dir), args.attempt)
    _start_logging(attempt.folder)
    replicas_url = args.vllm_replicas_url or args.vllm_server_url
    return run_to_status(
        attempt, Endpoints(args.env_url, args.vllm_server_url, replicas_url, args.adapters_dir)
    )


def run_to_status(attempt: Attempt, endpoints: Endpoints) -> int:
    try:
        attempt.take_over()
        if not attempt.run.result_file.exists():
            run_attempt(attempt, endpoints)
    except (StopRequestedError, KeyboardInterrupt):
        logger.info("Stopped on request")
        return STOPPED
    except SupersededError:
        logger.info("Stopped, because a newer attempt has taken over")
        return STOPPED
    except Exception as error:
        expected = isinstance(error, ScrimmageError | OutageError)
        logger.error("%s", error, exc_info=not expected)
        if advice := _advice(error):
            attempt.emit(Finished(status="failed", error=advice))
            return FAILED
        attempt.warn("interrupted", str(error) if expected else repr(error))
        return WORTH_RETRYING
    attempt.emit(Finished(status="succeeded"))
    return SUCCEEDED


def _advice(error: Exception) -> str | None:
    """What to tell the user about an error that another attempt would meet again."""
    if isinstance(error, ScrimmageError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space and try again. The last checkpoint is intact."
    symptoms = ("out of memory", "can't allocate memory")
    if isinstance(error, MemoryError) or any(each in str(error) for each in symptoms):
        return (
            "The trainer ran out of memory. Lower training.token_budget, set "
            "training.gradient_checkpointing to true, or use a smaller model."
        )
    return None


def _start_logging(folder: AttemptFolder) -> None:
    folder.create()
    file = logging.FileHandler(folder.log, encoding="utf-8")
    # A pod's output goes to Kubernetes as well. A process's already goes to the file.
    redirected = os.path.samestat(os.fstat(sys.stderr.fileno()), folder.log.stat())
    handlers: list[logging.Handler] = [file] if redirected else [file, logging.StreamHandler()]
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)


if __name__ == "__main__":
    sys.exit(main())
