"""What the service makes of each thing that can happen to a trainer."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI, Request, Response

from scrimmage.errors import ScrimmageError
from scrimmage.schema.events import Checkpointed, Finished, Started, Warned
from scrimmage_api.launchers import LaunchRefused
from tests.api.harness import MODEL, serving, step


def endings(service, job_id):
    events = service.events(job_id)
    assert events[-1]["type"] == "finished"
    on_disk = [event for _, event in service.run(job_id).events() if isinstance(event, Finished)]
    return [event.status for event in on_disk]


def test_a_job_goes_from_the_queue_to_its_result(service):
    job_id = service.start()
    assert service.job(job_id)["status"] == "starting"

    service.write(job_id, Started(step=0), step(1), step(2))
    service.round()
    assert service.job(job_id).items() >= {"status": "running", "step": 2, "attempt": 1}.items()

    job = service.job(service.succeed(job_id))
    assert (job["status"], job["result"]["best_step"]) == ("succeeded", 2)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert endings(service, job_id) == ["succeeded"]
    assert service.launcher.states == {}
    assert service.store.index.flagged() == set()


def test_the_same_messages_at_once_start_one_trainer(service):
    service.submit()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: service.round(), range(12)))
    assert [launch.attempt for launch in service.launcher.launches] == [1]


def test_a_job_cancelled_in_the_queue_never_runs(service, make_service, redis):
    job_id = service.submit()
    assert service.ask(job_id, "cancel").json()["status"] == "cancelled"
    redis.flushall()
    restarted = make_service()
    restarted.round()

    assert restarted.launcher.launches == []
    assert restarted.ask(job_id, "cancel").json()["status"] == "cancelled"
    assert endings(restarted, job_id) == ["cancelled"]


def test_a_running_job_is_cancelled_only_once_its_trainer_is_gone(service):
    job_id = service.start()
    service.launcher.stops_at_once = False
    service.ask(job_id, "cancel")
    service.round()
    assert service.job(job_id).items() >= {"status": "starting", "pending": "cancel"}.items()
    assert service.ask(job_id, "resume").status_code == 409

    service.kill(job_id)
    assert service.job(job_id).items() >= {"status": "cancelled", "pending": None}.items()
    assert endings(service, job_id) == ["cancelled"]


def test_a_trainer_that_finishes_while_being_cancelled_has_succeeded(service):
    job_id = service.start()
    service.ask(job_id, "cancel")
    assert service.job(service.succeed(job_id))["status"] == "succeeded"
    assert endings(service, job_id) == ["succeeded"]
    assert service.ask(job_id, "cancel").status_code == 409


def test_a_trainer_killed_between_its_result_and_its_last_event_has_succeeded(service):
    job_id = service.start()
    service.leave_result(job_id)
    service.kill(job_id)
    assert endings(service, job_id) == ["succeeded"]


def test_a_trainer_that_hangs_after_its_last_event_is_removed(service):
    job_id = service.start()
    service.leave_result(job_id)
    service.write(job_id, Finished(status="succeeded"))
    service.round()
    assert service.events(job_id) == []  # held back until the status agrees

    service.round(skip=service.settings.stop_grace_seconds + 1)
    assert service.job(job_id)["status"] == "succeeded"


def test_retries_back_off_and_run_out(make_service):
    service = make_service(max_retries=2, retry_backoff_seconds=1000)
    job_id = service.start()
    for attempt, backoff in [(1, 1000), (2, 2000)]:
        service.kill(job_id)
        assert "The trainer was killed. Retrying in" in service.job(job_id)["status_reason"]
        service.round(skip=backoff - 100)
        assert service.job(job_id).items() >= {"status": "queued", "attempt": attempt}.items()
        service.round(skip=100)
    service.kill(job_id)

    job = service.job(job_id)
    assert (job["status"], job["attempt"]) == ("failed", 3)
    assert "The trainer was killed. The job has run out of retries" in job["error"]
    assert [event.get("code") for event in service.events(job_id)] == ["retrying", "retrying", None]


def test_a_killed_trainer_names_the_settings_that_would_save_memory(make_service):
    service, errors = make_service(max_retries=0), []
    for training in ({}, {"gradient_checkpointing": True}):
        job_id = service.start(training=training)
        service.set_state(job_id, "ended", "The trainer was killed.", killed=True)
        service.round()
        errors.append(service.job(job_id)["error"])
    assert all("training.token_budget" in error for error in errors)
    assert ["gradient_checkpointing" in error for error in errors] == [True, False]


@pytest.mark.parametrize("how", ["killed", "recurs"])
def test_a_killed_pod_is_named_although_the_first_pod_reported_the_loss(make_service, how):
    service = make_service(max_retries=0)
    job_id = service.start()
    service.write(job_id, Warned(code="interrupted", message="A process was lost."))
    service.set_state(job_id, "ended", "In pod 1: Memory ran out.", **{how: True})
    service.round()
    error = service.job(job_id)["error"]
    assert "A process was lost. In pod 1: Memory ran out." in error
    assert ("training.token_budget" in error) == (how == "killed")


def test_the_time_that_a_job_ran_leaves_out_its_pauses(service):
    job_id = service.start()
    assert service.job(job_id)["ran_seconds"] is None
    service.round(skip=100)
    service.ask(job_id, "pause")
    service.round()
    assert service.job(job_id)["status"] == "paused"
    service.skipped += 5000
    service.ask(job_id, "resume")
    service.round()
    service.round(skip=200)
    assert 300 <= service.job(service.succeed(job_id))["ran_seconds"] < 360


def test_a_job_that_runs_out_of_retries_gives_its_trainers_last_words(make_service):
    service = make_service(max_retries=0)
    job_id = service.start()
    service.write(job_id, Warned(code="interrupted", message="The sampler is down."))
    service.kill(job_id)
    assert "was interrupted: The sampler is down. The job" in service.job(job_id)["error"]


def test_a_job_that_keeps_reaching_new_checkpoints_is_always_retried(make_service):
    service = make_service(max_retries=1)
    job_id = service.start()
    for checkpoint in (0, 5, 10, 10):
        service.write(job_id, Checkpointed(step=checkpoint))
        service.kill(job_id)
        service.round(skip=10)
    assert service.job(job_id).items() >= {"status": "failed", "attempt": 4}.items()


def test_the_trainers_own_failure_is_not_retried(service):
    job_id = service.start()
    service.write(job_id, Finished(status="failed", error="Out of memory. Lower token_budget."))
    service.kill(job_id)
    assert service.job(job_id)["error"] == "Out of memory. Lower token_budget."
    assert endings(service, job_id) == ["failed"]


@pytest.mark.parametrize("phase", ["waiting", "ended"])
def test_a_fault_that_the_launcher_says_will_recur_fails_at_once(service, phase):
    job_id = service.start()
    service.set_state(job_id, phase, "No such image.", recurs=True)
    service.round()
    assert service.job(job_id).items() >= {"status": "failed", "error": "No such image."}.items()
    assert service.launcher.states == {}


def test_a_refused_launch_fails_the_job_but_an_outage_is_waited_out(service):
    service.launcher.error = LaunchRefused("Policy forbids it.")
    assert service.job(service.start())["error"] == "Policy forbids it."

    service.launcher.error = ConnectionError("no route")
    job_id = service.start()
    assert "no route" in service.job(job_id)["status_reason"]
    service.launcher.error = None
    service.round()
    assert [(launch.job_id, launch.attempt) for launch in service.launcher.launches] == [
        (job_id, 1)
    ]


def test_an_attempt_that_can_never_be_launched_fails_with_the_reason(make_service):
    service = make_service(max_retries=0)
    service.launcher.error = ScrimmageError("The quota is used up.")
    job_id = service.start()
    service.round(skip=service.settings.start_timeout_seconds)
    assert "didn't start in 1800 s. The quota is used up." in service.job(job_id)["error"]


def test_an_attempt_says_why_it_waits_and_has_a_deadline(service):
    job_id = service.start()
    service.set_state(job_id, "waiting", "No node has a free GPU.")
    service.round()
    assert service.job(job_id)["status_reason"] == "No node has a free GPU."

    service.round(skip=service.settings.start_timeout_seconds)
    assert service.job(job_id)["status"] == "queued"
    assert "didn't start in 1800 s. No node" in service.events(job_id)[-1]["message"]


def test_an_attempt_that_vanishes_is_replaced_under_a_new_number(service):
    service.start()
    service.launcher.states.clear()
    service.round()
    service.round(skip=10)
    assert [launch.attempt for launch in service.launcher.launches] == [1, 2]


def test_a_stalled_trainer_is_replaced_but_only_once_it_is_gone(service):
    job_id = service.start()
    service.launcher.stops_at_once = False
    service.attempt(job_id).heartbeat.touch()
    service.round(skip=10 * service.settings.stall_timeout_seconds)
    assert service.job(job_id)["status_reason"] is None  # it advanced while no worker looked

    service.round(skip=service.settings.stall_timeout_seconds + 1)
    service.round(skip=1000)
    assert "didn't advance" in service.job(job_id)["status_reason"]
    assert len(service.launcher.launches) == 1

    service.kill(job_id)
    service.round(skip=10)
    assert service.job(job_id)["attempt"] == 2


def test_an_old_attempt_that_comes_back_changes_nothing(service):
    job_id = service.start()
    old = service.attempt(job_id)
    service.kill(job_id)
    service.round(skip=10)
    service.write(job_id, Started(step=2))
    old.append(step(50))
    old.append(Finished(status="failed", error="from the past"))
    service.round()

    assert service.job(job_id).items() >= {"status": "running", "step": 2, "error": None}.items()
    for events in (service.events(job_id), service.events(job_id, tail=10)):
        assert [event["type"] for event in events] == ["warning", "step", "started"]


def test_pausing_frees_the_gpu_and_resuming_costs_no_retry(make_service):
    service = make_service(gpus=1, max_retries=0)
    first, second = service.start(), service.start()
    service.ask(first, "pause")
    service.round()
    service.round()
    assert [service.job(job_id)["status"] for job_id in (first, second)] == ["paused", "starting"]

    assert service.ask(first, "resume").json()["status"] == "queued"
    service.succeed(second)
    service.round()
    assert service.job(first).items() >= {"status": "starting", "attempt": 2}.items()


def test_resuming_a_job_that_is_still_stopping_runs_it_again(service):
    job_id = service.start()
    service.launcher.stops_at_once = False
    service.ask(job_id, "pause")
    service.round()
    service.ask(job_id, "resume")
    service.kill(job_id)
    service.round()
    assert service.job(job_id).items() >= {"status": "starting", "attempt": 2}.items()


def test_only_a_job_that_has_ended_can_be_deleted_and_nothing_of_it_stays(service, redis):
    job_id = service.start(headers={"Idempotency-Key": "k"})
    assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 409
    service.succeed(job_id)
    assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 204

    assert service.http.get(f"/v1/jobs/{job_id}").status_code == 404
    assert not service.run(job_id).path.exists()
    keys = {key for key in redis.keys("scrimmage:*") if "tasks" not in key}
    assert keys == {"scrimmage:built-for", "scrimmage:tallies", "scrimmage:requests:admin:0"}


def test_adapters_outlast_a_failing_sampler_without_holding_the_job_up(make_service):
    sampler, unloaded, status = FastAPI(), [], [500]

    @sampler.post("/v1/unload_lora_adapter")
    async def unload(request: Request):
        unloaded.append((await request.json())["lora_name"])
        return Response(status_code=status[0])

    with serving(sampler) as url:
        service = make_service(models=[{"id": MODEL, "sampler_url": url}])
        job_id, neighbour = service.start(), service.start()
        adapters = service.settings.published_adapters
        for owner in (job_id, neighbour):
            (adapters / f"{owner}-1-v0").mkdir(parents=True)
        service.ask(job_id, "cancel")
        service.round()
        assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 204
        assert (adapters / f"{job_id}-1-v0").exists()

        status[0] = 200
        service.round()
        service.round()

    assert set(unloaded) == {f"{job_id}-1-v0"}
    assert [path.name for path in adapters.iterdir()] == [f"{neighbour}-1-v0"]
    assert service.store.folders.job_ids() == [neighbour]
