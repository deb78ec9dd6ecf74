import time

from prometheus_client.parser import text_string_to_metric_families

from scrimmage.schema.events import GameStep, Started, Warned
from tests.api.harness import MODEL, step


def scrape(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {
        (sample.name.removeprefix("scrimmage_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_running_job_and_the_queue_are_exported(make_service):
    service = make_service(gpus=1)
    job, _ = service.submit(), service.submit()
    service.round(skip=100)
    service.write(job, step(1, logprob_gap=0.25), step(2, logprob_gap=None, win_rate=0.75))
    service.round()

    expected = {
        ("job_step", job): 2,
        ("job_reward", job): 0.5,
        ("job_reward_component", job, "score"): 0.1,
        ("job_win_rate", job): 0.75,
        ("job_episodes_total", job): 16,
        ("job_sampled_tokens_total", job): 200,
        ("job_step_seconds", job): 2,
        ("job_step_phase_seconds", job, "wait"): 1.5,
        ("job_logprob_gap", job): 0.25,
        ("queue_depth",): 1,
        ("queue_wait_seconds_bucket", "60.0"): 0,
        ("queue_wait_seconds_bucket", "900.0"): 1,
        ("gpus_in_use",): 1,
        ("adapter_slots_in_use", MODEL): 4,
    }
    found = scrape(service)
    assert {key: found.get(key) for key in expected} == expected


def test_kl_is_exported_only_for_a_job_that_has_the_term(service):
    job = service.start()
    for kl in (None, 0.125):
        service.write(job, step(1, kl=kl, clipped_rate=0.25))
        service.round()
        found = scrape(service)
        assert (found.get(("job_kl", job)), found["job_clipped_rate", job]) == (kl, 0.25)


def test_the_stage_is_exported_only_for_a_job_with_a_curriculum(service):
    job = service.start()
    for stage in (None, 0, 2):
        service.write(job, step(1, stage=stage))
        service.round()
        assert scrape(service).get(("job_stage", job)) == stage


def test_each_game_of_a_mixture_has_its_series(service):
    job = service.start()
    part = {"episodes": 4, "reward": 0, "invalid_rate": 0, "mean_score": 0}
    wins = {"wordle": 0.25, "countdown": 0.5}
    by_game = {game: GameStep(win_rate=rate, **part) for game, rate in wins.items()}
    service.write(job, step(1, by_game=by_game))
    service.round()
    found = scrape(service)
    assert {game: found["job_game_win_rate", *sorted([job, game])] for game in wins} == wins


def test_counters_do_not_fall_when_an_attempt_goes_back_to_a_checkpoint(service):
    job = service.start()
    service.write(job, step(5))
    service.kill(job)
    service.round(skip=10)
    service.write(job, Started(step=1), step(2))
    service.round()
    found = scrape(service)
    assert (found["job_step", job], found["job_episodes_total", job]) == (2, 40)
    assert found["attempts_ended_total", "died"] == 1


def test_a_warning_lasts_until_the_next_step(service):
    job = service.start()
    for event, shown in [(Warned(code="tied_groups", message=""), True), (step(1), False)]:
        service.write(job, event)
        service.round()
        assert (("job_warning", job, "tied_groups") in scrape(service)) == shown


def test_a_finished_jobs_series_expire(service, monkeypatch):
    finished, running = service.succeed(service.start()), service.start()
    assert ("job_step", finished) in scrape(service)
    later = time.time() + service.settings.finished_metrics_seconds + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert {key[1] for key in scrape(service) if key[0] == "job_step"} == {running}


def test_no_label_holds_a_callers_words(service):
    service.start("ada", name="my-secret-plan")
    for method, path in [
        ("GET", "/v1/jobs/my-secret"),
        ("GET", "/my-secret"),
        ("SECRET", "/v1/jobs"),
    ]:
        service.http.request(method, path)
    found = scrape(service)
    labels = {label for _, *labels in found for label in labels}
    assert not [label for label in labels if "secret" in label.lower() or label == "ada"]
    assert found["api_request_seconds_count", "404", "get_job"] == 1
