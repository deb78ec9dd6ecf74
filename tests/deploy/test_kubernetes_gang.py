"""Attempts on several nodes, in states that are hard to time on the test cluster."""

from datetime import UTC, datetime

import pytest

from scrimmage_api.launchers.kubernetes_gang import INDEX_ANNOTATION, gang_state
from scrimmage_api.launchers.kubernetes_job import NODES_LABEL, KubernetesSettings, attempt_labels

SETTINGS = KubernetesSettings(
    namespace="rl",
    job_template={"spec": {"template": {"spec": {"containers": [{"name": "trainer"}]}}}},
    gang_timeout_seconds=300,
)


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def pod(rank, trainer=None, node="a", job_id="job-1", deleted=None):
    metadata = {
        "labels": attempt_labels(job_id, 1) | {NODES_LABEL: "2"},
        "annotations": {INDEX_ANNOTATION: str(rank)},
        "creationTimestamp": at(0),
    }
    if deleted:
        metadata |= {"deletionTimestamp": at(deleted + 60), "deletionGracePeriodSeconds": 60}
    status = {"containerStatuses": [{"name": "trainer", "state": trainer or {"running": {}}}]}
    return {"metadata": metadata, "spec": {"nodeName": node}, "status": status}


def exited(code, when, **fields):
    return {"terminated": {"exitCode": code, "finishedAt": at(when)} | fields}


def state_of(*pods, now=10, events=(), **status):
    return gang_state({"status": status}, list(pods), lambda item: list(events), SETTINGS, now)


@pytest.mark.parametrize(
    ("pods", "reason"),
    [
        ((pod(0), pod(1, deleted=5)), "pods was deleted"),
        ((pod(0, exited(75, 6)), pod(1, deleted=5)), "pods was deleted"),
        ((pod(0, deleted=5), pod(1, exited(3, 5))), "In pod 1: The trainer exited with code 3"),
        ((pod(0, exited(75, 6)), pod(1, exited(3, 5))), "In pod 1"),
        ((pod(0, exited(75, 4)), pod(1, exited(137, 5, reason="OOMKilled"))), "out of memory"),
        ((pod(0, exited(75, 5)), pod(1, exited(137, 5))), "137. It was killed"),
        ((pod(0, exited(0, 5)), pod(1)), "In pod 0"),
    ],
)
def test_losing_a_pod_ends_the_attempt_and_the_cause_is_named(pods, reason):
    state = state_of(*pods)
    assert (state.phase, state.recurs) == ("ended", reason == "out of memory")
    assert reason in state.reason


def test_the_first_pod_may_finish_after_the_others():
    assert state_of(pod(0), pod(1, exited(0, 5))).phase == "running"


def test_a_missing_pod_is_either_gone_or_still_to_come():
    assert state_of(pod(0), uncountedTerminatedPods={"failed": ["uid"]}).phase == "ended"
    refusal = {"reason": "FailedCreate", "message": "exceeded quota: gpus"}
    for now, phase in ((10, "waiting"), (301, "ended")):
        state = state_of(pod(0), now=now, events=[refusal], uncountedTerminatedPods={})
        assert state.phase == phase
        assert "exceeded quota: gpus" in state.reason


def test_an_attempt_with_all_its_nodes_or_none_keeps_waiting():
    starting = {"waiting": {}}
    assert state_of(pod(0), pod(1, starting), now=1000).phase == "waiting"
    assert state_of(pod(0, starting, None), pod(1, starting, None), now=1000).phase == "waiting"


def test_attempts_that_block_each_other_give_up_at_different_times():
    def gives_up(job_id):
        pods = pod(0, job_id=job_id), pod(1, {"waiting": {}}, None, job_id)
        return next(now for now in range(400) if state_of(*pods, now=now).phase == "ended")

    times = sorted(gives_up(f"job-{number}") for number in range(20))
    assert 150 <= times[0] < times[-1] - 100
    assert times[-1] <= 301
