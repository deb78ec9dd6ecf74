"""Which ways of training a service takes, and what each holds of it."""

import pytest

from tests.api.harness import MODEL, OTHER_MODEL

UNSERVED = "acme/unserved"
FULL, COLOCATE = {"training": {"lora": None}}, {"vllm": {"mode": "colocate"}}


@pytest.fixture
def service(make_service):
    models = [
        {"id": MODEL, "sampler_url": "http://127.0.0.1:1"},
        {"id": OTHER_MODEL, "sampler_url": "http://127.0.0.1:1", "dedicated": True},
        {"id": UNSERVED, "tool_calls": False},
    ]
    return make_service(models=models, gpus=4, trackers=["trackio"], trackio_spaces=["acme/runs"])


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        (FULL, "training.lora", "colocate"),
        ({"model": UNSERVED, "vllm": {"mode": "server"}}, "vllm.mode", "no sampler"),
        ({"model": "acme/unlisted", **COLOCATE}, "model", "doesn't offer"),
        ({"model": UNSERVED, "sampling": {"moves": "tool_calls"}}, "sampling.moves", "no tools"),
        ({"resources": {"gpus": 5}}, "resources.gpus", "has 4 GPUs"),
        ({"resources": {"cpu_processes": 2}}, "resources.cpu_processes", "gpus: 0"),
        ({"reporting": {"report_to": ["wandb"]}}, "reporting.report_to", "trackio"),
        ({"reporting": {"trackio_space_id": "me/mine"}}, "reporting.trackio_space_id", "acme/runs"),
        ({"reporting": {"project": "../up"}}, "reporting.project", "Should be"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(service, fields, field, words):
    (problem,) = service.post(**fields).json()["error"]["problems"]
    assert (problem["field"], words in problem["message"]) == (field, True)


def test_an_allowed_space_is_taken_and_none_is_by_default(service, make_service):
    reporting = {"trackio_space_id": "acme/runs"}
    assert service.post(reporting=reporting).status_code == 201
    assert make_service().post(reporting=reporting).status_code == 422


def test_colocated_jobs_need_no_pool_and_no_slots(service):
    beyond_the_pool = {"max_staleness": 16, "lora": {"rank": 256}}
    service.start(training=beyond_the_pool, **COLOCATE)
    service.start(model=UNSERVED, **FULL)
    service.start(training={"max_staleness": 5})
    commands = [launch.command() for launch in service.launcher.launches]
    assert ["--vllm-server-url" in command for command in commands] == [False, False, True]
    pools = [model["pool"] for model in service.http.get("/v1/models").json()["data"]]
    assert pools == ["shared", "dedicated", "none"]


def test_a_dedicated_sampler_takes_one_job_at_a_time(service):
    first, second = service.start(model=OTHER_MODEL, **FULL), service.start(model=OTHER_MODEL)
    beside = service.start(model=OTHER_MODEL, **FULL, **COLOCATE)
    assert "dedicated sampler" in service.job(second)["status_reason"]
    service.succeed(first)
    service.round()
    assert [launch.job_id for launch in service.launcher.launches] == [first, beside, second]


def test_a_job_holds_all_of_its_gpus(service):
    large = service.start(resources={"gpus": 3, "strategy": "fsdp"})
    waiting = service.start(resources={"gpus": 2})
    assert service.job(large)["spec"]["resources"] == {"gpus": 3, "strategy": "fsdp"}
    assert service.job(waiting)["status_reason"] == "Waiting for GPUs (it needs 2 of the 4)."
    assert [launch.gpus for launch in service.launcher.launches] == [(0, 1, 2)]


def test_a_full_fine_tune_is_continued_only_by_another(service):
    first = service.succeed(service.start(**FULL, **COLOCATE))
    service.run(first).model.mkdir()
    (service.run(first).model / "model.safetensors").write_bytes(b"whole")
    assert "training.lora to null" in service.post(init_from=first).text
    second = service.submit(init_from=first, **FULL, **COLOCATE)
    service.http.delete(f"/v1/jobs/{first}").raise_for_status()
    assert (service.run(second).initial_adapter / "model.safetensors").read_bytes() == b"whole"


def test_the_scratch_of_a_killed_trainer_is_cleared(service):
    job_id = service.start(**FULL, **COLOCATE)
    scratch = service.attempt(job_id).scratch
    (scratch / "published").mkdir(parents=True)
    service.kill(job_id)
    service.round()
    assert not scratch.exists()
