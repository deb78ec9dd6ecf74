"""The state of a job's own env. What its code did fails the job, and what befell it is retried."""

from dataclasses import replace

from scrimmage_api.launchers.kubernetes_job import Manifest
from scrimmage_api.launchers.kubernetes_own_env import ENV_CONTAINER, WHO, has_started
from scrimmage_api.launchers.kubernetes_state import (
    EventsOf,
    condition,
    container_state,
    quote,
    state_without_pod,
    wait_state,
)
from scrimmage_api.launchers.protocol import AttemptState

CHECKING = "The job's code is being checked, in an env of its own."
OUT_OF_MEMORY = (
    "The job's code ran out of memory. Have it use less, or ask the operator to raise "
    "userCode.resources."
)
DISK_FULL = (
    "The job's code filled its disk. Have it write less, or ask the operator to raise "
    "userCode.resources."
)
TOO_SLOW = (
    "Checking the job's code took too long. Make the code faster, or ask the operator to raise "
    "userCode.startupSeconds."
)


def with_own_env(trainer: AttemptState, env: AttemptState) -> AttemptState:
    """The state of the whole attempt."""
    if env.phase == "ended" and (env.recurs or trainer.phase != "ended"):
        return env
    if env.phase != "absent" and trainer.phase == "absent":
        return replace(env, phase="preparing")
    return trainer


def own_env_state(job: Manifest | None, pods: list[Manifest], events_of: EventsOf) -> AttemptState:
    if not pods:
        return state_without_pod(job, events_of, WHO) if job else AttemptState("absent")
    pod = pods[0]
    container = container_state(pod, ENV_CONTAINER)
    if disruption := condition(pod, "DisruptionTarget", "True"):
        why = quote(disruption.get("message"))
        return AttemptState("ended", f"The {WHO}'s pod was evicted: {why}")
    if pod["metadata"].get("deletionTimestamp"):
        return AttemptState("ended", f"The {WHO}'s pod was deleted.")
    # A node says that it evicted a pod only with the pod's last phase, so that is waited for,
    # unless an injected sidecar keeps it from coming.
    containers = pod["status"].get("containerStatuses", [])
    lingers = "terminated" in container and any("running" in c["state"] for c in containers)
    if lingers or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return _ending(pod["status"], container.get("terminated", {}), events_of(pod))
    if has_started(pod):
        return AttemptState("running", CHECKING)
    return wait_state(pod, container.get("waiting", {}), events_of, WHO)


def _ending(status: Manifest, exited: Manifest, events: list[Manifest]) -> AttemptState:
    if exited.get("reason") == "OOMKilled":
        return AttemptState("ended", OUT_OF_MEMORY, recurs=True)
    why = quote(status.get("message") or exited.get("message"))
    # Unlike a node that is short of disk, a pod over its own limit is no DisruptionTarget.
    if status.get("reason") == "Evicted" and "exceed" in why:
        return AttemptState("ended", f"{DISK_FULL} Kubernetes said: {why}", recurs=True)
    if status.get("reason") or exited.get("reason") not in ("Error", "Completed"):
        return AttemptState("ended", f"Kubernetes stopped the {WHO}'s pod: {why}")
    if any("failed startup probe" in event.get("message", "") for event in events):
        return AttemptState("ended", TOO_SLOW, recurs=True)
    # The end of its output, of which Kubernetes keeps 4 KB. It must not steer anyone's terminal.
    output = "".join(c for c in exited.get("message", "") if c.isprintable() or c == "\n").strip()
    reason = f"The job's code failed, and its env exited with code {exited['exitCode']}."
    return AttemptState("ended", f"{reason}\n{output}".strip(), recurs=True)
