"""One refusal has all of a job's problems, from every stage, and none that isn't one."""

import json

import pytest

from scrimmage import JobError
from scrimmage.process.children import free_port
from tests.api.harness import OTHER_MODEL, bearer, cli
from tests.api.uploading import dataset_job, rows, upload

NO_JOB, NO_FILE = "job-0123456789ab", "file-0123456789abcdef"
STEPS = {"training": {"steps": -5}}
STAGE = {"until": {"steps": 1}}
# Each of these is wrong on any machine.
ANYWHERE = {
    "game": {"id": "wordle", "options": {"guesses": 9999, "secrt": "train", "players": 3}},
    "training": {"steps": -5, "lora": {"rnk": 4}},
    "sampling": {"top_p": 0.9, "max_thinking_tokens": 999},
    "trainig": {},
    "rewards": {"purples": 1},
    "players": ["base"],
    "curriculum": [{"options": {"word_length": 3}}, {"options": {"word_length": 99}} | STAGE],
}
ITS_FIELDS = {
    *("game.options.guesses", "game.options.secrt", "game.options.players"),
    *("training.steps", "training.lora.rnk", "sampling.top_p", "sampling.max_thinking_tokens"),
    *("trainig", "rewards.purples", "players"),
    *("curriculum.0.until", "curriculum.1.options.word_length"),
}


def fields_of(response):
    assert response.status_code == 422, response.text
    return sorted(problem["field"] for problem in response.json()["error"]["problems"])


def test_the_service_adds_its_own_problems_to_the_jobs(service):
    here = {
        "model": "acme/unlisted",
        "resources": {"gpus": 1},
        "init_from": NO_JOB,
        "warm_start": {"file": NO_FILE},
        "labels": {"big": 10**30},
    }
    expected = {"model", "resources.gpus", "init_from", "warm_start.file", "labels.big"}
    assert fields_of(service.post("ada", **ANYWHERE, **here)) == sorted(ITS_FIELDS | expected)
    assert service.store.folders.job_ids() == []


def test_validate_and_train_report_them_all(tmp_path, env_url):
    job = ANYWHERE | {"warm_start": {"file": "missing.jsonl"}}
    (file := tmp_path / "job.json").write_text(json.dumps(job))
    for command in (["validate"], ["train", "--output-dir", tmp_path / "run"]):
        with pytest.raises(JobError) as refusal:
            cli(*command, file, "--env-url", env_url)
        assert sorted(dict(refusal.value.problems)) == sorted({*ITS_FIELDS, "warm_start.file"})
    assert not (tmp_path / "run").exists()


def test_the_client_adds_the_services_problems_to_its_own(client, tmp_path):
    (chats := tmp_path / "chats.jsonl").touch()
    with pytest.raises(JobError) as refusal:
        client.submit(ANYWHERE | {"model": "acme/unlisted", "warm_start": {"file": str(chats)}})
    assert sorted(field for field, _ in refusal.value.problems) == sorted({*ITS_FIELDS, "model"})
    assert client.files() == []


def test_a_default_in_place_of_a_wrong_value_is_blamed_for_nothing(service):
    source = service.succeed(service.start(model=OTHER_MODEL, training={"lora": {"rank": 4}}))
    for job, fields in [
        ({"game": 7, "rewards": {"greens": 1}, **STEPS}, ["game", "training.steps"]),
        ({"training": {"steps": "x", "dataset_size": 10**9}}, ["training.steps"]),
        ({"kind": "evl", "players": ["base"]}, ["kind"]),
        (
            {"sampling": {"max_tokens_per_turn": "many", "max_thinking_tokens": 999}},
            ["sampling.max_tokens_per_turn"],
        ),
        ({"game": {"id": "wordle", "options": {"word_length": 99, "secret": "cat"}}},
         ["game.options.word_length"]),
        ({"game": [7, "wordel"]}, ["game.mixture.0", "game.mixture.1.id"]),
        ({"game": "tic-tac-toe", "kind": "eval", "players": [7, "perfct"]},
         ["players.0", "players.1"]),
        ({"game": "tic-tac-toe", "opponent": {"name": 7, "draw": "hardness"}}, ["opponent.name"]),
        ({"model": 7, "init_from": source, "training": {"lora": {"rank": 4}}}, ["model"]),
        ({"model": OTHER_MODEL, "init_from": source, "training": {"lora": {"rank": "four"}}},
         ["training.lora.rank"]),
        ({"game": "dataset", "dataset": {"prompt": "Hi"}}, ["dataset.file"]),
        ({"game": ["wordle", "countdown"], "curriculum": [{"options": {"a": 1}} | STAGE]},
         ["curriculum"]),
    ]:  # fmt: skip
        assert fields_of(service.post(**job)) == fields, job
    onward = service.http.post("/v1/jobs", json={"resume_from": NO_JOB, **STEPS})
    assert fields_of(onward) == ["resume_from", "training.steps"]


def test_rows_templates_chats_and_the_grader_are_all_checked(service):
    dataset = {
        "file": upload(service, "rows.jsonl", rows()),
        "prompt": "{{ item.nothing }}",
        "answer": "{{ item.nowhere }}",
    }
    grader = {"type": "math", "reference": "{{", "treshold": 1}
    chats = {"file": upload(service, "chats.jsonl", b"[]\n")}
    job = {"game": "dataset", "dataset": dataset, "grader": grader, "warm_start": chats, **STEPS}
    assert fields_of(service.post("ada", **job)) == [
        *("dataset.answer", "dataset.prompt", "grader.reference", "grader.treshold"),
        *("training.steps", "warm_start.file"),
    ]


def test_a_file_that_a_refused_job_lacked_is_read_once_it_is_there(service):
    chats = upload(service, "chats.jsonl", b"[]\n")
    job = dataset_job(upload(service, "rows.jsonl", rows())) | {"warm_start": {"file": chats}}
    service.http.delete(f"/v1/files/{chats}", headers=bearer("ada")).raise_for_status()
    assert fields_of(service.post("ada", **job)) == ["warm_start.file"]
    assert upload(service, "chats.jsonl", b"[]\n") == chats
    assert fields_of(service.post("ada", **job)) == ["warm_start.file"]


def test_a_problem_under_a_key_that_is_not_text_can_be_sent(service):
    body = b'{"game": "wordle", "labels": {"\\ud800": 1e30}}'
    sent = service.http.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert fields_of(sent) == ["labels", "labels.\\ud800"]


def test_with_the_env_down_what_is_known_to_be_wrong_is_still_said(make_service):
    service = make_service(env_url=f"http://127.0.0.1:{free_port()}")
    assert fields_of(service.post(**STEPS)) == ["training.steps"]


def test_a_flood_of_problems_is_cut_short_and_counted(service):
    error = service.post(**{f"key{n}": 1 for n in range(130)}).json()["error"]
    assert (len(error["problems"]), error["problems"][-1]["message"]) == (101, "And 30 more.")
