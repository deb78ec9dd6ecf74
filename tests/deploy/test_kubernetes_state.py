"""States that the test cluster can't cause, having no cgroups. tests/cluster has the others."""

from scrimmage_api.launchers.kubernetes_state import MAX_QUOTE, attempt_state

JOB = {"metadata": {}, "spec": {}}


def pod(trainer=None, **status):
    containers = [{"name": "proxy", "state": {"running": {}}}]
    if trainer:
        containers.append({"name": "trainer", "state": trainer})
    return {"metadata": {}, "spec": {}, "status": {"containerStatuses": containers} | status}


def state_of(*pods):
    return attempt_state(JOB, list(pods), lambda item: [], lost_before=0)


def test_running_out_of_memory_fails_the_job_with_advice():
    state = state_of(pod({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, phase="Failed"))
    assert (state.phase, state.recurs) == ("ended", True)
    assert "out of memory" in state.reason
    assert "training.token_budget" in state.reason


def test_exit_code_137_is_called_a_kill_and_is_tried_again():
    def ended(code):
        exited = {"exitCode": code, "reason": "Error", "message": "Step 3/9\n"}
        return state_of(pod({"terminated": exited}, phase="Failed"))

    killed, crashed = ended(137), ended(3)
    assert (killed.phase, killed.killed, killed.recurs) == ("ended", True, False)
    assert killed.reason.endswith("code 137. It was killed, as happens when memory runs out.")
    assert not crashed.killed
    assert crashed.reason.endswith("code 3. Its last output: Step 3/9")


def test_a_pod_that_outlives_its_grace_period_is_not_blamed_on_memory():
    deleted = pod({"terminated": {"exitCode": 137, "reason": "Error"}}, phase="Failed")
    deleted["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    state = state_of(deleted)
    assert (state.reason, state.killed) == ("The trainer's pod was deleted.", False)


def test_a_node_short_of_memory_is_not_the_jobs_fault():
    message = "The node was low on resource: memory."
    disruption = {"type": "DisruptionTarget", "status": "True", "message": message}
    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    state = state_of(pod(killed, phase="Failed", reason="Evicted", conditions=[disruption]))
    assert (state.phase, state.recurs) == ("ended", False)
    assert message in state.reason


def test_a_pod_that_its_node_turned_away_says_why():
    message = "Pod was rejected: Allocate failed due to no healthy devices present"
    state = state_of(pod(phase="Failed", reason="UnexpectedAdmissionError", message=message))
    assert (state.phase, state.recurs) == ("ended", False)
    assert message in state.reason


def test_a_container_that_one_node_cannot_start_is_tried_again():
    def recurs(message):
        exited = {"exitCode": 128, "reason": "StartError", "message": message}
        return state_of(pod({"terminated": exited}, phase="Failed")).recurs

    assert not recurs("error running hook #0: nvidia-container-cli: initialization error")
    assert recurs('exec: "python": executable file not found in $PATH')


def test_a_sidecar_does_not_keep_the_attempt_alive():
    assert state_of(pod({"terminated": {"exitCode": 1}}, phase="Running")).phase == "ended"


def test_an_attempt_runs_while_any_of_its_pods_does():
    ended = pod({"terminated": {"exitCode": 1}}, phase="Failed")
    assert state_of(ended, pod({"running": {}}, phase="Running")).phase == "running"


def test_a_reason_is_one_short_line():
    exited = {"terminated": {"exitCode": 1, "message": "first\n" + "word\r\t" * 5000 + "\n"}}
    reason = state_of(pod(exited, phase="Failed")).reason
    assert reason.isprintable()
    assert "first" not in reason
    assert len(reason) < MAX_QUOTE + 100
