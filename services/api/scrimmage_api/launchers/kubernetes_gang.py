"""The state of an attempt on several nodes, which is of use only with all of its pods.

Kubernetes schedules the pods one by one, and leaves those that fit waiting for those that don't.
"""

import random
from dataclasses import replace
from datetime import datetime

from scrimmage_api.launchers.kubernetes_job import (
    ATTEMPT_LABEL,
    JOB_LABEL,
    NODES_LABEL,
    KubernetesSettings,
    Manifest,
)
from scrimmage_api.launchers.kubernetes_state import (
    EventsOf,
    condition,
    container_state,
    has_lost_pod,
    latest,
    pod_state,
    quote,
)
from scrimmage_api.launchers.protocol import AttemptState

INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
POD_DELETED = AttemptState("ended", "One of the trainer's pods was deleted or evicted.")


def is_gang(pods: list[Manifest]) -> bool:
    return any(NODES_LABEL in pod["metadata"].get("labels", {}) for pod in pods)


def gang_state(
    job: Manifest | None,
    pods: list[Manifest],
    events_of: EventsOf,
    settings: KubernetesSettings,
    now: float,
) -> AttemptState:
    nodes = int(pods[0]["metadata"]["labels"][NODES_LABEL])
    lost_before = now - settings.lost_pod_seconds
    states = [(pod, pod_state(pod, events_of, lost_before)) for pod in sorted(pods, key=_rank)]
    if ending := _ending(states):
        return ending
    if len(pods) < nodes:
        if job is None or has_lost_pod(job):
            return POD_DELETED
        refusal = latest(events_of(job), "FailedCreate")
        why = quote(refusal.get("message")) if refusal else "Kubernetes is creating them."
        wait = AttemptState("waiting", f"The others don't exist yet: {why}")
    else:
        waits = [(pod, state) for pod, state in states if state.phase == "waiting"]
        if not waits:
            return AttemptState("running")
        _, wait = min(waits, key=lambda item: (not item[1].recurs, _has_node(item[0])))

    placed = [_placed_at(pod) for pod in pods if _has_node(pod)]
    count = f"{len(placed)} of the trainer's {nodes} pods"
    if 0 < len(placed) < nodes and (held := now - min(placed)) > _patience(pods, settings):
        reason = f"Only {count} got a node in {held:.0f} s, so the nodes were given back."
        return AttemptState("ended", f"{reason} {wait.reason}")
    return replace(wait, reason=f"{count} have a node. {wait.reason}")


def _ending(states: list[tuple[Manifest, AttemptState]]) -> AttemptState | None:
    """One loss brings the other pods down, so the first is the one to report."""
    losses = []
    for pod, state in states:
        metadata, exited = pod["metadata"], container_state(pod).get("terminated", {})
        if due := metadata.get("deletionTimestamp"):
            # Ended at once, the attempt's other pods have the same grace for a checkpoint.
            when = _seconds(due) - metadata.get("deletionGracePeriodSeconds", 0)
            if state.phase != "ended":
                state = POD_DELETED
        elif state.phase != "ended" or (_rank(pod) > 0 and exited.get("exitCode") == 0):
            continue  # the first pod goes on after the others, to store the results
        else:
            when = _seconds(exited["finishedAt"]) if exited.get("finishedAt") else 0
            state = replace(state, reason=f"In pod {_rank(pod)}: {state.reason}")
        # Times are in whole seconds, and a kill is never the result of another pod's loss.
        losses.append(((not state.recurs, when, not state.killed, bool(due)), state))
    return min(losses, key=lambda loss: loss[0])[1] if losses else None


def _patience(pods: list[Manifest], settings: KubernetesSettings) -> float:
    """Two attempts that each hold what the other needs must not give up together."""
    labels = pods[0]["metadata"]["labels"]
    share = random.Random(f"{labels[JOB_LABEL]}-{labels[ATTEMPT_LABEL]}").uniform(0.5, 1)
    return share * settings.gang_timeout_seconds


def _rank(pod: Manifest) -> int:
    return int(pod["metadata"]["annotations"][INDEX_ANNOTATION])


def _has_node(pod: Manifest) -> bool:
    return bool(pod["spec"].get("nodeName"))


def _placed_at(pod: Manifest) -> float:
    scheduled = condition(pod, "PodScheduled", "True") or {}
    return _seconds(scheduled.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"])


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
