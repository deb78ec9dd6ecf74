"""`submit --sweep`, `compare` and their route, with trainers that the test plays by hand."""

import json
import shlex
from contextlib import ExitStack

import pytest

from scrimmage import Client, ScrimmageError
from scrimmage.client import Unavailable
from scrimmage.schema.events import Evaluated, Finished
from tests.api.harness import KEYS, bearer, cli, serving, step
from tests.comparisons import leave_result, scorecard

SWEEP = ["--sweep", "training.learning_rate=1e-5,1e-4,1e-3", "--sweep", "seed=0,1"]


@pytest.fixture
def serve(make_service, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text("game: guess-the-number")
    with ExitStack() as stack:

        def start(**settings):
            service = make_service(**settings)
            monkeypatch.setenv("SCRIMMAGE_URL", stack.enter_context(serving(service.app)))
            monkeypatch.setenv("SCRIMMAGE_API_KEY", KEYS["ada"])
            return service

        yield start


def listed():
    return json.loads(cli("jobs", "--json").stdout)[::-1]


def finish(service, job_id, wins, test=0):
    service.round()
    leave_result(service.run(job_id), wins, test)
    service.write(job_id, Finished(status="succeeded"))
    service.set_state(job_id, "ended")
    service.round()
    return job_id


def compared(service, owner="admin", **params):
    return service.http.get("/v1/comparison", params=params, headers=bearer(owner))


def test_a_sweep_is_one_command_and_reading_it_is_another(serve):
    service = serve()
    read = shlex.split(cli("submit", "job.yaml", *SWEEP).stdout.split("scrimmage ")[-1])
    *jobs, last = [job["id"] for job in listed()]
    figures = [(10, 97), (12, 97), (58, 44), (62, 46), (30, 97)]
    for job_id, (wins, test) in zip(jobs, figures, strict=True):
        finish(service, job_id, wins, test)
    service.round()
    service.write(last, Evaluated(evaluation=scorecard(20).summary))

    early = cli(*read).stdout
    assert "Best so far on the eval split: learning_rate=0.0001" in early
    assert "25.0% ± 7.1%" in early
    assert "on the test split" not in early

    finish(service, last, 34, 97)
    printed = cli(*read).stdout
    assert "60.0% ± 2.8%" in printed
    assert "-49 pts (" in printed
    assert "Its 2 seeds on the test split: wins 45.0% ± 1.4%" in printed
    assert f"{jobs[3]} on the test split: wins 46.0%" in printed
    listing = cli("jobs").stdout
    assert "62%" in listing
    assert not any(test in printed + listing for test in ("97%", "97.0%", "46%"))

    by_label = json.loads(cli(*read, "--json").stdout)
    assert json.loads(cli("compare", *jobs, last, "--json").stdout) == by_label
    folders = [str(service.run(job_id).path) for job_id in (*jobs, last)]
    by_folder = cli("compare", *folders, "--json").stdout
    assert json.loads(by_folder.replace(f"{service.settings.jobs_dir}/", "")) == by_label


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("training.learning_rate=1e-5,7", "With learning_rate=7 seed=0 and 1 more: training."),
        ("game=wordle,wordel", "With game=wordel seed=0 and 1 more: .*Did you mean 'wordle'"),
        ("training.loss=grpo,{type: GRPO}", "It is the same job as loss=grpo seed=0"),
    ],
)
def test_one_bad_job_keeps_the_whole_sweep_from_being_sent(serve, option, advice):
    serve()
    with pytest.raises(ScrimmageError, match=f"(?s)^No job was submitted.*{advice}"):
        cli("submit", "job.yaml", "--sweep", option, "--sweep", "seed=0,1")
    assert listed() == []


def test_a_sweep_that_is_refused_halfway_can_be_completed(serve):
    service = serve(max_queued_jobs_per_owner=4)
    with pytest.raises(ScrimmageError, match="4 queued jobs, the limit") as refusal:
        cli("submit", "job.yaml", *SWEEP)
    label = f"sweep={listed()[0]['spec']['labels']['sweep']}"
    assert str(refusal.value).splitlines()[1:] == [
        "4 of 6 jobs were submitted, and they go on.",
        "Not submitted: learning_rate=1e-3 seed=0",
        "Not submitted: learning_rate=1e-3 seed=1",
        f"To send the rest, repeat the command with --label {label}. No job is sent twice.",
    ]
    first, second, cancelled, queued = (job["id"] for job in listed())
    service.ask(cancelled, "cancel")
    finish(service, first, 1)
    finish(service, second, 1)

    again = cli("submit", "job.yaml", *SWEEP, "--label", label, "--json")
    sent = [job["id"] for job in json.loads(again.stdout)]
    assert (sent[:2], sent[3]) == ([first, second], queued)
    assert {job["id"] for job in listed()} - set(sent) == {cancelled}
    assert (len(set(sent)), again.stderr.count("Already submitted")) == (6, 3)


def test_a_job_whose_answer_was_lost_isnt_sent_twice(serve, monkeypatch):
    serve()
    command = ["submit", "job.yaml", "--sweep", "seed=0,1", "--label", "sweep=a"]

    def unanswered(*arguments, submit=Client.submit, **options):
        submit(*arguments, **options)
        raise Unavailable("Can't reach Scrimmage.")

    with monkeypatch.context() as patch:
        patch.setattr(Client, "submit", unanswered)
        with pytest.raises(ScrimmageError, match="Perhaps not submitted: seed=0\nNot submitted"):
            cli(*command)
    cli(*command)
    assert [job["spec"]["seed"] for job in listed()] == [0, 1]


def test_a_sweep_may_go_on_from_another_job(serve, tmp_path):
    source = serve().submit("ada", seed=7, labels={"sweep": "first"})
    (tmp_path / "more.yaml").write_text(f"resume_from: {source}")
    cli("submit", "more.yaml", "--sweep", "training.steps=200,300", "--label", "sweep=second")
    specs = [job["spec"] for job in listed()[1:]]
    assert [(s["seed"], s["training"]["steps"], s["labels"]) for s in specs] == [
        (7, steps, {"sweep": "second"}) for steps in (200, 300)
    ]
    assert cli("jobs").stdout.count("waits") == 2


def test_following_a_sweep_ends_with_its_table(serve):
    service = serve()
    command = ["submit", "job.yaml", "--sweep", "seed=0,1", "--label", "sweep=it's mine"]
    read = shlex.split(cli(*command).stdout.split("scrimmage ")[-1])
    for job in listed():
        finish(service, job["id"], 10)
    followed = cli(*command, "--follow", "--json")
    assert (followed.exit_code, followed.stdout) == (0, cli(*read, "--json").stdout)


def test_owners_compare_only_their_own(service):
    ours, theirs = (service.submit(owner, labels={"lr": 1e-4}) for owner in ("ada", "bo"))

    def seen(owner):
        groups = compared(service, owner, label="lr=1e-4").json()["groups"]
        return [job["id"] for group in groups for job in group["jobs"]]

    assert (seen("ada"), seen("admin")) == ([ours], [ours, theirs])
    hidden, absent = (compared(service, "ada", job=[ours, other]) for other in (theirs, "job-x"))
    assert (hidden.status_code, hidden.text.replace(theirs, "job-x")) == (404, absent.text)
    assert service.http.get("/v1/comparison", headers={"Authorization": ""}).status_code == 401


def test_comparing_a_long_job_leaves_its_kept_steps_their_figures(service, monkeypatch):
    monkeypatch.setattr("scrimmage_api.outputs.digest.MAX_POINTS", 1)
    monkeypatch.setattr("scrimmage_api.outputs.series.SAVE_EVERY_BYTES", 1)
    job_id = service.start(training={"keep_every": 1})
    service.checkpoint(job_id, 1, keep=True)
    for number, wins in ((1, 70), (2, 30)):
        service.write(
            job_id, step(number), Evaluated(evaluation=scorecard(wins, step=number).summary)
        )
    (group,) = compared(service, job=job_id).json()["groups"]
    (kept,) = service.http.get(f"/v1/jobs/{job_id}/checkpoints").json()["data"]
    assert group["figures"]["win_rate"]["mean"] == kept["evaluation"]["win_rate"] == 0.7


def test_a_damaged_job_is_listed_as_such(service, redis):
    whole, broken = (finish(service, service.submit(seed=seed), 10) for seed in (0, 1))
    service.run(broken).job_file.put(b"{")
    redis.flushall()
    found = compared(service, job=[broken, whole]).json()
    assert [group["jobs"][0]["status"] for group in found["groups"]] == ["succeeded", "damaged"]
    assert (found["settings"], found["best"]["job"]) == ([], whole)


def test_a_comparison_is_bounded_and_refuses_with_advice(service, monkeypatch):
    monkeypatch.setattr("scrimmage_api.web.comparisons.MAX_JOBS", 3)
    jobs = [service.submit(seed=seed, labels={"a": 1, "b": seed < 3}) for seed in range(4)]
    assert len(compared(service, label=["a=1", "b=true"]).json()["groups"][0]["jobs"]) == 3
    for params, status, advice in [
        ({"label": "a=1"}, 422, "may have 3"),
        ({"job": jobs}, 422, "may have 3"),
        ({}, 422, "Name jobs"),
        ({"job": jobs[0], "label": "a=1"}, 422, "Name jobs"),
        ({"label": "a"}, 422, "KEY=VALUE"),
        ({"job": jobs[0], "by": "mean_reward"}, 422, "win_rate"),
        ({"label": "a=2"}, 404, "No job has those labels"),
    ]:
        response = compared(service, **params)
        assert (response.status_code, advice in response.text) == (status, True), response.text
