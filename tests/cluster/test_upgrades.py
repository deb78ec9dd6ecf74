import pytest

from tests.cluster import release, tutorial
from tests.cluster.release import MODEL, of_job
from tests.deploy.service import endless_job
from tests.support import tiny_job, wait_for

pytestmark = pytest.mark.cluster

SERVERS = ("api", "worker", "beat", "env", "sampler", "redis")


def server_pods():
    selector = f"app.kubernetes.io/component in ({','.join(SERVERS)})"
    return {pod["metadata"]["uid"] for pod in release.get("pods", "--selector", selector)}


def test_jobs_run_through_an_upgrade_that_replaces_every_other_pod(service):
    running = service.submit(endless_job(MODEL) | {"resources": {"gpus": 0}})
    service.wait_until(running, lambda job: job["step"] >= 1)
    # Together, the two jobs would need 9 of the pool's 8 adapter slots.
    queued = service.submit(tiny_job(MODEL, training={"max_staleness": 4}, resources={"gpus": 0}))
    [trainer], old_pods, key = of_job("pods", running), server_pods(), release.secret("api-key")

    release.install(*(f"--set-string={name}.podAnnotations.revision=2" for name in SERVERS))
    wait_for(lambda: server_pods().isdisjoint(old_pods))
    service.wait_until_ready()

    assert release.secret("api-key") == key
    assert service.job(queued)["status"] == "queued"
    step = service.events(running, "step")[-1]["step"]
    assert service.wait_until(running, lambda job: job["step"] > step + 2)["attempt"] == 1
    assert [pod["metadata"]["uid"] for pod in of_job("pods", running)] == [
        trainer["metadata"]["uid"]
    ]
    # The new samplers serve the job's adapter: the base model would disagree with the trainer.
    assert service.events(running, "step")[-1]["logprob_gap"] < 1e-3
    service.cancel(running)
    assert service.wait_for_status(queued, "succeeded")["step"] == 3


def test_jobs_and_keys_outlive_an_uninstall(service):
    job_id = service.submit(endless_job(MODEL))
    before, key = service.cancel(job_id), release.secret("api-key")

    tutorial.follow("Clean up")
    assert server_pods() == set()
    release.install()

    assert release.secret("api-key") == key
    assert release.connect().job(job_id) == before
