"""Run one attempt at the job in a run folder. Started again on the same folder, it resumes."""

import argparse
import logging
import os
import sys
from contextlib import closing, nullcontext
from functools import partial

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import exit_with_parent, module_command
from scrimmage.process.servers import STANDBY_FLAG
from scrimmage.run_folder import AttemptFolder, RunFolder
from scrimmage.schema.events import Finished
from scrimmage.schema.openenv import OPENENV_SERVERS
from scrimmage.storage import locate, work_folder
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.retries import outage_seconds
from scrimmage_trainer.errors import StopRequestedError
from scrimmage_trainer.job.endpoints import Endpoints
from scrimmage_trainer.job.exit_status import (
    FAILED,
    STOPPED,
    SUCCEEDED,
    WORTH_RETRYING,
    abort,
    exit_as,
    report_error,
)
from scrimmage_trainer.job.launch.follower import serve_rank_0
from scrimmage_trainer.job.launch.followers import Followers
from scrimmage_trainer.job.launch.placement import Address, Placement
from scrimmage_trainer.job.launch.rank import Rank
from scrimmage_trainer.job.launch.standby import stand_by
from scrimmage_trainer.job.main import run_attempt
from scrimmage_trainer.storage.attempt import Attempt

logger = logging.getLogger("scrimmage_trainer")


def main() -> int:
    rank = Rank.take_from_environment()
    exit_with_parent()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if sys.argv[1:] == [STANDBY_FLAG]:
        sys.argv[1:] = stand_by()
    args = _parse_arguments()
    if rank and rank.number:
        serve_rank_0(rank)

    attempt = Attempt(RunFolder(locate(args.run_dir, outage_seconds())), args.attempt)
    _start_logging(None if args.node_rank else attempt.folder)
    if rank is None:
        status = _launch_if_several(attempt, Placement(args.node_rank, args.rendezvous))
        if status is not None:
            exit_as(status)
    sampler = (args.vllm_server_url, args.vllm_replicas_url, args.adapters_dir)
    followers = Followers(rank) if rank else None
    offers = Offers(args.pools, args.endpoints)
    envs = (args.own_env_url, args.clean_code_env, args.openenv_servers)
    status = run_to_status(attempt, Endpoints(args.env_url, *sampler, *envs), followers, offers)
    if followers:
        followers.dismiss(status)
    return status


def run_to_status(
    attempt: Attempt,
    endpoints: Endpoints,
    followers: Followers | None = None,
    offers: Offers | None = None,
) -> int:
    try:
        attempt.take_over()
        with followers.watched(partial(abort, attempt)) if followers else nullcontext():
            if not attempt.run.result_file.is_file():
                _run(attempt, endpoints, followers, offers or Offers())
        attempt.emit(Finished(status="succeeded"))
    except (StopRequestedError, KeyboardInterrupt):
        logger.info("Stopped on request")
        return STOPPED
    except Exception as error:
        return report_error(attempt, error)
    finally:
        attempt.close()
    return SUCCEEDED


def _run(
    attempt: Attempt, endpoints: Endpoints, followers: Followers | None, offers: Offers
) -> None:
    if attempt.run.read_job().spec.kind == "eval":
        from scrimmage_trainer.evaluation.main import run_evaluation  # SciPy is slow to import

        run_evaluation(attempt, endpoints, offers)
    else:
        run_attempt(attempt, endpoints, offers, followers)


def _launch_if_several(attempt: Attempt, placement: Placement) -> int | None:
    """Runs this same command under torchrun. None if this process is to train by itself."""
    try:
        job = attempt.run.read_job()
        placement.check(job.spec.resources)
        if job.spec.resources.processes == 1:
            return None
        from scrimmage_trainer.job.launch.torchrun import run_node

        command = module_command("scrimmage_trainer", *sys.argv[1:])
        name = f"{job.id}-{attempt.folder.number}"
        return run_node(job.spec.resources, placement, name, command)
    except (StopRequestedError, KeyboardInterrupt):
        return STOPPED
    except Exception as error:
        if placement.node_rank:  # only node 0 writes events
            logger.error("%s", error)
            return FAILED if isinstance(error, ScrimmageError) else WORTH_RETRYING
        with closing(attempt):
            try:
                attempt.take_over()
            except Exception as obstacle:
                return report_error(attempt, obstacle)
            return report_error(attempt, error)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scrimmage_trainer", description=__doc__)
    parser.add_argument("--run-dir", required=True)
    parser.add_argument("--attempt", type=int, required=True)
    parser.add_argument("--env-url", help="the shared env, or an OpenEnv server")
    parser.add_argument("--own-env-url", help="without one, the trainer starts the job's code")
    parser.add_argument(
        "--clean-code-env", action="store_true", help="keep our variables from the job's code"
    )
    parser.add_argument(
        "--openenv-servers",
        type=OPENENV_SERVERS.validate_json,
        default=[],
        metavar="JSON",
        help="the outside servers that the job names as games",
    )
    parser.add_argument("--vllm-server-url", help="without one, the trainer starts a sampler")
    parser.add_argument("--vllm-replicas-url", help="a name that resolves to every replica")
    parser.add_argument("--adapters-dir", help="the folder or bucket that that sampler reads")
    parser.add_argument("--pools", metavar="JSON", help="the samplers of players and judges")
    parser.add_argument("--endpoints", metavar="JSON", help="the outside models that play or judge")
    parser.add_argument("--node-rank", type=int, default=0, help="which of resources.nodes this is")
    parser.add_argument(
        "--rendezvous", type=Address.parse, metavar="HOST:PORT", help="where node 0 listens"
    )
    args = parser.parse_args()
    if args.vllm_server_url and not args.adapters_dir:
        parser.error("--vllm-server-url needs --adapters-dir")
    return args


def _start_logging(folder: AttemptFolder | None) -> None:
    """Only node 0 has a folder."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if folder:
        folder.workdir.mkdir(parents=True, exist_ok=True)
        log = work_folder(folder.log)
        file = logging.FileHandler(log, encoding="utf-8")
        # A pod's output goes to Kubernetes as well. A process's already goes to the file.
        redirected = os.path.samestat(os.fstat(sys.stderr.fileno()), log.stat())
        handlers = [file] if redirected else [file, *handlers]
    # Forced, since a standby has imported libraries, and one may have set up logging.
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", handlers=handlers, force=True
    )
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)


if __name__ == "__main__":
    sys.exit(main())
