"""What submission checks of a job's files, and the copies that the job gets."""

import json
import os

import pyarrow.parquet
import pytest

from scrimmage import JobSpec
from scrimmage.errors import JobError
from scrimmage.runs.inputs import Inputs
from scrimmage_api.jobs import file_reader, job_files
from scrimmage_api.jobs.file_reader import in_child
from tests.api.harness import OTHER_MODEL, bearer
from tests.api.uploading import PROMPT, dataset_job, problems, rows, stored, upload

CHAT = (
    b'{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "[1]"}]}\n'
)


def names(service, job_id):
    return {field: file.name for field, file in Inputs(service.run(job_id).inputs).read().items()}


def test_a_job_names_only_uploads(service, tmp_path):
    (path := tmp_path / "rows.jsonl").write_bytes(rows())
    for value in (str(path), "rows.jsonl", "http://127.0.0.1:1/rows.jsonl", "acme/rows"):
        assert "only an upload's id" in problems(service.post(**dataset_job(value)))["dataset.file"]
    assert "dataset.id" in problems(service.post(game="dataset", dataset={"id": "a/b"} | PROMPT))
    assert "warm_start.file" in problems(service.post(warm_start={"file": str(path)}))


def test_a_bad_row_is_refused_by_its_line(service):
    good = upload(service, "good.jsonl", rows())
    bad = upload(service, "bad.jsonl", rows(150, first=1000) + b'{"n": 1\n')
    chats = upload(service, "chats.jsonl", CHAT + b'{"messages": []}\n')
    for job, field, words in (
        (dataset_job(bad), "dataset.file", "bad.jsonl, line 151"),
        (dataset_job(good, test_file=bad), "dataset.test_file", "bad.jsonl, line 151"),
        (dataset_job(good, prompt="{{ item.nn }}"), "dataset.prompt", "nn"),
        (
            {"game": "wordle", "warm_start": {"file": chats}},
            "warm_start.file",
            "chats.jsonl, line 2",
        ),
    ):
        for route in ("/v1/jobs", "/v1/jobs/check"):
            response = service.http.post(route, json=job, headers=bearer("ada"))
            assert words in problems(response)[field]
            assert str(service.settings.data_dir) not in response.text
    assert (service.store.folders.job_ids(), len(stored(service))) == ([], 3)


def test_the_same_rows_are_checked_once(service, monkeypatch):
    checks = []
    monkeypatch.setattr(job_files, "in_child", lambda *given: checks.append(in_child(*given)))
    file_id = upload(service, "rows.jsonl", rows())
    for rate in (1e-4, 1e-5):
        service.submit("ada", **dataset_job(file_id), training={"learning_rate": rate})
    assert len(checks) == 1
    grader = {"type": "math", "reference": "{{ item.absent }}"}
    assert "absent" in service.post("ada", **dataset_job(file_id), grader=grader).text


def test_reading_has_limits_on_time_and_memory(tmp_path, monkeypatch):
    def check(file, seconds):
        spec = JobSpec.parse(dataset_job(file.name))
        in_child(file_reader.check_rows, spec, {"dataset.file": file}, seconds)

    os.mkfifo(endless := tmp_path / "endless.jsonl")
    with pytest.raises(JobError, match="couldn't be read in 1 s"):
        check(endless, 1)

    items = pyarrow.table({"n": range(100), "twice": range(100)})
    pyarrow.parquet.write_table(items, tmp_path / "rows.parquet")
    check(tmp_path / "rows.parquet", 600)

    (wide := tmp_path / "wide.jsonl").write_text(json.dumps({"n": [[]] * 900_000}))
    monkeypatch.setattr(file_reader, "MEMORY_BYTES", 1)
    # No template, as Python's parser reports one that is too deep as a lack of memory too.
    spec = JobSpec.parse({"game": "wordle"})
    with pytest.raises(JobError, match="GiB of memory"):
        in_child(file_reader.check_rows, spec, {file_reader.CHATS: wide}, 600)


def test_a_resumed_job_inherits_files_that_were_deleted(service):
    file_id, chats = upload(service, "rows.jsonl", rows()), upload(service, "chats.jsonl", CHAT)
    job, key = dataset_job(file_id) | {"warm_start": {"file": chats}}, {"Idempotency-Key": "k"}
    source = service.post("ada", key, **job).json()["id"]
    for each in (file_id, chats):
        service.http.delete(f"/v1/files/{each}", headers=bearer("ada")).raise_for_status()
    assert service.post("ada", key, **job).json()["id"] == source
    assert "no such upload" in service.post("ada", **job).text

    fields = {"resume_from": source}
    resumed = service.http.post("/v1/jobs", json=fields, headers=bearer("ada")).json()["id"]
    preview = service.http.post("/v1/datasets/preview", json=fields, headers=bearer("ada"))
    assert preview.json()["rows"][1]["answer"] == "2"
    assert names(service, resumed) == {
        "dataset.file": "rows.jsonl",
        "warm_start.file": "chats.jsonl",
    }
    assert "no such job" in service.post("bo", resume_from=source).text


def test_a_preview_shows_columns_and_then_prompts(service):
    file_id = upload(service, "rows.csv", b"n,twice\n1,2\n{{ 3 }},6\n")

    def preview(**dataset):
        unfinished = {"dataset": {"file": file_id} | dataset, "training": {"steps": "many"}}
        return service.http.post("/v1/datasets/preview", json=unfinished, headers=bearer("ada"))

    bare = preview().json()
    assert (bare["columns"], bare["rows"][0]["messages"]) == (["n", "twice"], [])
    row = preview(**PROMPT).json()["rows"][1]
    assert (row["messages"], row["answer"]) == (
        [{"role": "user", "content": "Double {{ 3 }}."}],
        "6",
    )
    assert "dataset.prompt" in problems(preview(prompt="{{ item.m }}"))


def test_a_judge_is_one_that_the_service_lists(make_service):
    listed = {"name": "big", "url": "http://127.0.0.1:1/v1", "model": "big-1"}
    service = make_service(endpoints=[listed])
    job = dataset_job(upload(service, "rows.jsonl", rows()))

    def post(model):
        asked = [{"role": "user", "content": "{{ sample.output_text }}"}]
        grader = {"type": "score_model", "model": model, "input": asked}
        return service.post("ada", **job, grader=grader)

    assert [post(model).status_code for model in (OTHER_MODEL, "endpoint:big")] == [201, 201]
    for model in ("acme/other", "http://127.0.0.1:1/v1#big-1"):
        assert "grader.model" in problems(post(model))


def test_code_is_uploaded_as_code_and_names_its_game(make_service):
    service = make_service(allow_code=True, max_code_bytes=30)
    game, other = (upload(service, f"{name}.py", name.encode() * 4) for name in ("maze", "rope"))
    data = upload(service, "maze.jsonl", b"import os")

    job_id = service.submit("ada", game=[{"file": game}, {"file": game, "id": "hard"}, "wordle"])
    played = service.job(job_id)["spec"]["game"]["mixture"]
    assert [each["id"] for each in played] == ["maze", "hard", "wordle"]
    assert names(service, job_id) == dict.fromkeys(
        ["game.mixture.0.file", "game.mixture.1.file"], "maze.py"
    )
    assert "uploaded as data" in problems(service.post("ada", game={"file": data}))["game.file"]
    assert "uploaded as code" in service.post("ada", **dataset_job(game)).text
    assert "32 bytes in all" in service.post("ada", game=[{"file": game}, {"file": other}]).text


def test_nobody_plays_a_dataset_or_a_jobs_own_game_on_the_service(make_service):
    service = make_service(allow_code=True)
    data, code = upload(service, "rows.jsonl", rows()), upload(service, "maze.py", b"pass")
    for job, advice in ((dataset_job(data), "Chat"), ({"game": {"file": code}}, "scrimmage play")):
        asked = service.http.post("/v1/play", json={"weights": service.submit("ada", **job)})
        assert advice in problems(asked)["game"]
