import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from scrimmage.process.children import free_port
from tests.api.harness import MODEL, OTHER_MODEL, bearer, cli


def fields_named(response):
    assert response.status_code == 422, response.text
    return [problem["field"] for problem in response.json()["error"]["problems"]]


def send(service, body, media_type="application/json"):
    return service.http.post("/v1/jobs", content=body, headers={"Content-Type": media_type})


def test_a_job_is_queued_with_the_services_defaults(service):
    response = service.post("ada")

    job = response.json()
    assert (response.status_code, response.headers["Location"]) == (201, f"/v1/jobs/{job['id']}")
    assert (job["status"], job["owner"], job["step"], job["attempt"]) == ("queued", "ada", 0, 0)
    assert (job["spec"]["model"], job["spec"]["resources"]) == (MODEL, {"gpus": 0})
    assert service.run(job["id"]).read_job().spec.model_dump(mode="json") == job["spec"]
    assert json.loads((service.run(job["id"]).path / "record.json").read_text())["format"] == 1


def test_a_game_that_outlasts_max_turns_is_accepted_with_a_warning(client, env_url, tmp_path):
    job = {"game": "ThreePlayerTicTacToe-v0", "sampling": {"max_turns": 2}}
    (file := tmp_path / "job.json").write_text(json.dumps(job | {"model": MODEL}))
    submitted = cli("submit", file, "--json")
    [warning] = client.show(json.loads(submitted.stdout)["id"]).warnings
    assert warning.code == "long_game"
    assert submitted.stderr == f"Warning: {warning.message}\n"

    file.write_text(json.dumps(job | {"kind": "eval", "players": ["random"]}))
    assert cli("validate", file, "--env-url", env_url).stderr == submitted.stderr
    assert client.submit({"game": "ThreePlayerTicTacToe-v0"}).warnings == []


def test_a_job_may_have_no_more_processes_than_a_trainer_has_cores(make_service, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    resources = {"gpus": 0, "cpu_processes": 3}
    assert fields_named(make_service().post(resources=resources)) == ["resources.cpu_processes"]
    make_service(trainer_cores=3).submit(resources=resources)


@pytest.mark.parametrize("game", ["ThreePlayerTicTacToe-v0", "SecretMafia-v0", "wordle"])
def test_a_count_that_the_game_lacks_is_refused(service, game):
    assert fields_named(service.post(game={"id": game, "players": 2})) == ["game.players"]


def test_a_job_gets_a_gpu_where_there_are_some(make_service):
    assert make_service(gpus=4).post().json()["spec"]["resources"] == {"gpus": 1}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"trainig": {}}, "trainig"),
        ({"training": {"steps": -1}}, "training.steps"),
        ({"game": "wordel"}, "game.id"),
        ({"game": {"id": "wordle", "options": {"secrt": "train"}}}, "game.options.secrt"),
        ({"rewards": {"purples": 1}}, "rewards.purples"),
        ({"model": "/models/mine"}, "model"),
        ({"resources": {"gpus": 1}}, "resources.gpus"),
        ({"resources": {"gpus": 0, "nodes": 2}}, "resources.nodes"),
        ({"training": {"lora": {"rank": 128}}}, "training.lora.rank"),
        ({"training": {"max_staleness": 16}}, "training.max_staleness"),
        ({"init_from": "../elsewhere"}, "init_from"),
        ({"sampling": {"chat_template_kwargs": {"n": 10**30}}}, "sampling.chat_template_kwargs.n"),
    ],
)
def test_a_bad_job_is_refused_by_field_and_leaves_nothing(service, fields, field):
    assert fields_named(service.post(**fields)) == [field]
    assert service.store.folders.job_ids() == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "isn't valid JSON"),
        (b"\xff\xfe\xfd", "isn't valid JSON"),
        (b"[]", "keys and values"),
        (b'{"game": "wordle", "game": "countdown"}', "duplicate key"),
        (b'{"\\ud800": 1, "\\ud800": 2}', "duplicate key"),
        (b'{"game": "wordle", "name": "\\ud800"}', "surrogate"),
        (b'{"game": {"id": "wordle", "options": {"secret": NaN}}}', "Should be a number"),
        (b'{"game": ' + b"[" * 40 + b"]" * 40 + b"}", "nested over 16"),
        (b'{"game": ' + b"[" * 30_000 + b"]" * 30_000 + b"}", "nested over 16"),
        (b'{"game": "wordle", "seed": ' + b"9" * 50_000 + b"}", "isn't valid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_body_is_refused(service, body, words):
    response = send(service, body)
    assert response.status_code == 422
    assert words in response.json()["error"]["message"]


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(service):
    body = json.dumps({"game": "wordle", "name": "x" * 70_000}).encode()
    assert send(service, body).status_code == 413
    assert send(service, iter([body[:100], body[100:]])).status_code == 413


def test_yaml_gives_the_same_job_as_json(service):
    text = b"\xef\xbb\xbfgame: wordle\r\ntraining: {learning_rate: 1e-5}\r\n"
    from_yaml = send(service, text, "application/yaml").json()
    from_json = service.post(game="wordle", training={"learning_rate": 1e-5}).json()
    assert from_yaml["spec"] == from_json["spec"]


@pytest.mark.parametrize("options", ["{secret: 2026-01-01}", "{1: 2}", "{secret: !!binary aGk=}"])
def test_yaml_values_that_json_lacks_are_refused(service, options):
    response = send(service, f"game: {{id: wordle, options: {options}}}", "application/yaml")
    assert fields_named(response)[0].startswith("game.options")


def test_a_form_is_told_which_content_type_to_use(service):
    response = send(service, b'{"game": "wordle"}', "application/x-www-form-urlencoded")
    assert response.status_code == 415
    assert "application/json" in response.json()["error"]["message"]


def test_with_the_env_down_a_job_is_put_off_rather_than_called_bad(make_service):
    service = make_service(env_url=f"http://127.0.0.1:{free_port()}")
    assert service.post().status_code == service.http.get("/v1/games").status_code == 503


def test_one_idempotency_key_makes_one_job_however_it_is_repeated(service, redis):
    key = {"Idempotency-Key": "nightly"}
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: service.submit("ada", headers=key), range(4)))
    redis.flushall()
    ids.add(service.submit("ada", headers=key))

    assert service.store.folders.job_ids() == [*ids]
    assert service.post("ada", headers=key, seed=1).status_code == 409
    assert service.submit("bo", headers=key) not in ids


def test_a_submission_is_found_by_its_key_and_only_by_its_owner(service):
    def found(owner):
        page = service.http.get("/v1/jobs?idempotency_key=k", headers=bearer(owner)).json()
        return [job["id"] for job in page["data"]]

    assert found("ada") == []
    job_id = service.submit("ada", headers={"Idempotency-Key": "k"})
    assert (found("ada"), found("bo"), found("admin")) == ([job_id], [], [])
    assert job_id in service.post("ada", headers={"Idempotency-Key": "k"}, seed=1).text


def test_a_blank_name_is_no_name(service):
    for name, kept in [("", None), (" \t", None), ("\u200b\u3164\xa0", None), (" a b ", "a b")]:
        assert service.post(name=name).json()["spec"]["name"] == kept


def test_a_deleted_jobs_key_makes_a_job_with_a_new_id(service):
    # Adapters are named by job, and a sampler's cache would serve a reused name stale results.
    first = service.submit(headers={"Idempotency-Key": "k"})
    service.ask(first, "cancel")
    service.http.delete(f"/v1/jobs/{first}")
    assert service.submit(headers={"Idempotency-Key": "k"}) != first


def test_each_owner_has_a_limit_on_queued_jobs(make_service):
    service = make_service(max_queued_jobs_per_owner=2)
    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda _: service.post("ada"), range(5)))
    assert sorted(answer.status_code for answer in answers) == [201, 201, 429, 429, 429]
    assert service.post("bo").status_code == 201

    paused = next(answer.json()["id"] for answer in answers if answer.is_success)
    service.ask(paused, "pause")
    service.submit("ada")
    assert service.ask(paused, "resume").status_code == 429


def test_a_job_starts_from_its_own_copy_of_anothers_adapter(service):
    first = service.succeed(service.start("ada"))
    second = service.submit("ada", init_from=first)
    service.http.delete(f"/v1/jobs/{first}").raise_for_status()

    weights = service.run(second).initial_adapter / "adapter_model.safetensors"
    assert weights.read_bytes() == b"weights of " + first.encode()


def test_only_a_visible_and_matching_job_can_be_started_from(service):
    done = service.succeed(service.start("ada"))
    for owner, fields, words in [
        ("bo", {"init_from": done}, "no such job"),
        ("ada", {"init_from": done, "model": OTHER_MODEL}, f"trained {MODEL}"),
        ("ada", {"init_from": done, "training": {"lora": {"rank": 4}}}, "rank 16"),
    ]:
        response = service.post(owner, **fields)
        assert fields_named(response) == ["init_from"]
        assert words in response.json()["error"]["message"]


def test_games_and_models_are_listed(service):
    games = service.http.get("/v1/games").json()["data"]
    models = service.http.get("/v1/models").json()["data"]
    assert {"wordle", "guess-the-number"} <= {game["id"] for game in games}
    assert [(model["id"], model["default"]) for model in models] == [
        (MODEL, True),
        (OTHER_MODEL, False),
    ]
    assert "127.0.0.1" not in json.dumps(models)
