"""Reads an attempt's state, and the reason for it, from what Kubernetes reports."""

import signal
from collections.abc import Callable
from datetime import datetime

from scrimmage_api.launchers.kubernetes_job import TRAINER_CONTAINER, Manifest
from scrimmage_api.launchers.protocol import AttemptState

EventsOf = Callable[[Manifest], list[Manifest]]
"""Fetches an object's events, oldest first. Only an attempt that isn't running needs them."""

MAX_QUOTE = 600
OUT_OF_MEMORY = (
    "The trainer's pod ran out of memory. Lower training.token_budget, turn on "
    "training.gradient_checkpointing, or ask the operator to raise trainer.resources."
)


def attempt_state(
    job: Manifest | None, pods: list[Manifest], events_of: EventsOf, lost_before: float
) -> AttemptState:
    if pods:
        states = [pod_state(pod, events_of, lost_before) for pod in pods]
        return next((state for state in states if state.phase != "ended"), states[0])
    return state_without_pod(job, events_of) if job else AttemptState("absent")


def is_lost(pod: Manifest, lost_before: float) -> bool:
    """A pod's deletion time is the end of its grace period. Only its own node can confirm it."""
    due = pod["metadata"].get("deletionTimestamp")
    return due is not None and datetime.fromisoformat(due).timestamp() < lost_before


def has_lost_pod(job: Manifest) -> bool:
    """Whether a pod that is missing has been and gone, rather than being still to come."""
    status = job.get("status", {})
    return any(status.get(key) for key in ("failed", "succeeded", "uncountedTerminatedPods"))


def will_pass(refusal: str) -> bool:
    """Whether Kubernetes refused something that it may accept later, with nothing changed."""
    return any(sign in refusal for sign in ("exceeded quota", "status unknown for quota"))


def quote(message: str | None) -> str:
    return " ".join((message or "no reason given").split())[:MAX_QUOTE]


def state_without_pod(job: Manifest, events_of: EventsOf, who: str = "trainer") -> AttemptState:
    if has_lost_pod(job) or job["metadata"].get("deletionTimestamp"):
        return AttemptState("ended", f"The {who}'s pod was deleted or evicted.")
    if failure := condition(job, "Failed", "True"):
        return AttemptState("ended", f"The {who}'s Job failed: {quote(failure.get('message'))}")
    events = events_of(job)
    if job["spec"].get("suspend"):
        # Resumed, this Job would start the same attempt a second time.
        if latest(events, "SuccessfulDelete"):
            return AttemptState("ended", f"The cluster's job queue preempted the {who}.")
        return AttemptState("waiting", f"Waiting for the cluster's job queue to admit the {who}.")
    if (refusal := latest(events, "FailedCreate")) and not latest(events, "SuccessfulCreate"):
        message = refusal.get("message", "")
        by_policy = any(
            sign in message for sign in ("violates PodSecurity", "denied", "is invalid")
        )
        reason = f"The {who}'s pod can't be created: {quote(message)}"
        return AttemptState("waiting", reason, recurs=by_policy and not will_pass(message))
    return AttemptState("waiting", f"Waiting for Kubernetes to create the {who}'s pod.")


def pod_state(pod: Manifest, events_of: EventsOf, lost_before: float) -> AttemptState:
    status = pod.get("status", {})
    container = container_state(pod)
    # An injected sidecar can keep the pod running after the trainer has exited.
    if "terminated" in container or status.get("phase") in ("Succeeded", "Failed"):
        return _ending(pod, container.get("terminated", {}))
    if is_lost(pod, lost_before):
        node = pod["spec"].get("nodeName")
        return AttemptState("ended", f"The trainer's node, {node}, stopped answering.")
    if "running" in container or pod["metadata"].get("deletionTimestamp"):
        return AttemptState("running")
    return wait_state(pod, container.get("waiting", {}), events_of)


def container_state(pod: Manifest, name: str = TRAINER_CONTAINER) -> Manifest:
    containers = pod.get("status", {}).get("containerStatuses", [])
    return next((c.get("state", {}) for c in containers if c["name"] == name), {})


def _ending(pod: Manifest, exited: Manifest) -> AttemptState:
    if disruption := condition(pod, "DisruptionTarget", "True"):
        return AttemptState(
            "ended", f"The trainer's pod was evicted: {quote(disruption.get('message'))}"
        )
    if exited.get("reason") == "OOMKilled":
        return AttemptState("ended", OUT_OF_MEMORY, recurs=True)
    if pod["metadata"].get("deletionTimestamp"):
        return AttemptState("ended", "The trainer's pod was deleted.")
    if exited.get("reason") in ("StartError", "ContainerCannotRun"):
        reason = f"The trainer's container can't start: {quote(exited.get('message'))}"
        # Only a missing command would recur on every node. One node's NVIDIA hook may be broken.
        return AttemptState("ended", reason, recurs="executable file not found" in reason)
    if pod["status"].get("reason") or not exited:
        why = quote(pod["status"].get("message"))
        return AttemptState("ended", f"Kubernetes stopped the trainer's pod: {why}")
    reason = f"The trainer exited with code {exited['exitCode']}."
    if killed := exited["exitCode"] == 128 + signal.SIGKILL:
        reason += " It was killed, as happens when memory runs out."
    elif last_line := exited.get("message", "").strip().rpartition("\n")[2]:
        reason += f" Its last output: {quote(last_line)}"
    return AttemptState("ended", reason, killed=killed)


def wait_state(
    pod: Manifest, waiting: Manifest, events_of: EventsOf, who: str = "trainer"
) -> AttemptState:
    if unscheduled := condition(pod, "PodScheduled", "False"):
        why = quote(unscheduled.get("message"))
        return AttemptState("waiting", f"The {who}'s pod can't be scheduled yet: {why}")
    cause = waiting.get("reason", "")
    if "Image" in cause or cause == "RegistryUnavailable":
        return AttemptState(
            "waiting",
            f"The {who}'s image can't be pulled: {quote(waiting.get('message'))}",
            # A registry that refuses now may be back in a minute.
            recurs=cause in ("InvalidImageName", "ErrImageNeverPull"),
        )
    if message := waiting.get("message"):
        return AttemptState("waiting", f"The {who}'s container can't start: {quote(message)}")
    # A volume that won't mount, or a long pull, shows only as an event.
    if events := events_of(pod):
        why = quote(events[-1].get("message"))
        return AttemptState("waiting", f"The {who}'s pod is starting: {why}")
    return AttemptState("waiting", f"The {who}'s pod is starting.")


def condition(item: Manifest, kind: str, status: str) -> Manifest | None:
    conditions: list[Manifest] = item.get("status", {}).get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def latest(events: list[Manifest], reason: str) -> Manifest | None:
    return next((event for event in reversed(events) if event.get("reason") == reason), None)
