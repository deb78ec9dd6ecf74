"""Jobs sent by REST to the installed chart, and trained by real pods."""

import re

import httpx
import pytest

from scrimmage.run_folder import RunFolder
from tests.cluster import release, tutorial
from tests.cluster.release import MODEL, kubectl, of_job, pods, set_node_gpus
from tests.deploy.chart import CommandFailed
from tests.deploy.service import endless_job
from tests.support import tiny_job, wait_for

pytestmark = pytest.mark.cluster

NO_GPU = {"resources": {"gpus": 0}}


def adapters_of(job_id):
    return list(release.volume_folder("data").glob(f"adapters/{job_id}-*"))


def loaded_adapters(job_id):
    headers = {"Authorization": f"Bearer {release.secret('sampler-api-key')}"}
    urls = [f"http://{pod['status']['podIP']}:8000/v1/models" for pod in pods("sampler")]
    models = [item for url in urls for item in httpx.get(url, headers=headers).json()["data"]]
    return [model["id"] for model in models if model["id"].startswith(job_id)]


def test_helm_test_passes(installed):
    logs = tutorial.follow("Check it")
    assert f"The sampler of {MODEL} generates." in logs
    assert f"This machine can train {MODEL}." in logs


def test_the_api_needs_its_generated_key(service):
    assert httpx.get(f"{service.url}/v1/jobs").status_code == 401
    assert [model["id"] for model in service.call("GET", "/v1/models")["data"]] == [MODEL]


def test_a_sampler_sees_only_the_adapters_and_cannot_write_them(installed):
    shell = ("exec", pods("sampler")[0]["metadata"]["name"], "-c", "sampler", "--")
    assert kubectl(*shell, "ls", "/data").split() == ["adapters"]
    with pytest.raises(CommandFailed, match="Read-only file system"):
        kubectl(*shell, "touch", "/data/adapters/mine")


@pytest.mark.parametrize("component", ["api", "env"])
def test_the_image_has_no_torch(installed, component):
    code = "import importlib.util as u; print(u.find_spec('torch'))"
    name = pods(component)[0]["metadata"]["name"]
    assert kubectl("exec", name, "--", "python", "-c", code).strip() == "None"


def test_a_job_waits_for_a_gpu_and_says_so(service):
    first, second = (service.submit(tiny_job(MODEL, resources={"gpus": 1})) for _ in range(2))
    waiting = service.wait_until(first, lambda job: "nvidia.com/gpu" in str(job["status_reason"]))
    assert waiting["status"] == "starting"
    assert "Insufficient nvidia.com/gpu" in waiting["status_reason"]
    [trainer] = of_job("jobs", first)
    assert trainer["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "research"

    queued = service.wait_until(second, lambda job: "GPU" in str(job["status_reason"]))
    assert (queued["status"], queued["queue_position"]) == ("queued", 1)
    assert service.cancel(second)["attempt"] == 0

    # This GPU gets the pod scheduled, but it is only a number, as the trainer then finds.
    set_node_gpus(1)
    service.wait_until(first, lambda job: job["attempt"] == 2)  # another node might be sound
    service.cancel(first)
    set_node_gpus(0)
    warnings = [event["message"] for event in service.events(first, "warning")]
    assert "asks for 1 GPU, and the trainer sees 0" in warnings[0]


def test_the_tutorials_job_trains_against_two_envs_and_two_samplers(service):
    assert (len(pods("env")), len(pods("sampler"))) == (2, 2)
    shown = tutorial.follow("Connect", "Train")
    assert "Over warm start" in shown
    job = service.job(job_id := re.search(r"Submitted (job-\w+)", shown)[1])
    assert (job["status"], job["step"], job["attempt"]) == ("succeeded", 3, 1)
    assert job["result"]["evaluations"][-1]["stage"] == "final"
    gaps = [step["logprob_gap"] for step in service.events(job_id, "step")]
    assert max(gap for gap in gaps if gap is not None) < 1e-3
    artifacts = service.call("GET", f"/v1/jobs/{job_id}/artifacts")["data"]
    assert "adapter/adapter_model.safetensors" in [artifact["path"] for artifact in artifacts]
    assert of_job("jobs,pods", job_id) == []
    assert adapters_of(job_id) == []
    release.check_weights_can_be_used(service, job)
    fetched = tutorial.follow("Connect", "Fetch the result", job_id=job_id)
    assert job_id in fetched
    assert "The adapter is in runs/from-cluster/adapter" in fetched


def test_cancelling_removes_the_pod_and_the_adapters(service):
    job_id = service.submit(endless_job(MODEL) | NO_GPU)
    service.wait_until(job_id, lambda job: job["step"] >= 1)
    assert wait_for(lambda: loaded_adapters(job_id))

    service.cancel(job_id)
    assert of_job("jobs,pods", job_id) == []
    assert (adapters_of(job_id), loaded_adapters(job_id)) == ([], [])
    assert [event["status"] for event in service.events(job_id, "finished")] == ["cancelled"]


def test_a_job_whose_pod_is_deleted_succeeds_on_a_later_attempt(service):
    training = {"steps": 40, "checkpoint_every": 1000, "learning_rate": 1e-9}
    job_id = service.submit(tiny_job(MODEL, training=training, evaluation={"every": 40}) | NO_GPU)
    folder = RunFolder(release.volume_folder("data") / "jobs" / job_id)
    wait_for(lambda: any(event.type == "step" for _, event in folder.events()))
    kubectl("delete", "pod", "--selector", f"scrimmage/job={job_id}", "--wait=false")

    job = service.wait_for_status(job_id, "succeeded")
    assert (job["step"], job["attempt"]) == (40, 2)
    # No checkpoint was due, so the second attempt resumed from the one written on SIGTERM.
    assert service.events(job_id, "started")[-1]["step"] >= 1
    assert [event["step"] for event in service.events(job_id, "step")] == list(range(1, 41))
