import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scrimmage.run_folder import RunFolder
from scrimmage.schema.events import Started, Warned
from scrimmage_api.jobs import event_log
from scrimmage_api.outputs import episodes, files
from tests.api.harness import step, transcript


def test_events_are_paged_across_attempts_and_tailed(service):
    job_id = service.start()
    service.write(job_id, step(1), step(2))
    service.kill(job_id)
    service.round(skip=10)
    service.write(job_id, Started(step=1), step(2))
    url, paged, params = f"/v1/jobs/{job_id}/events", [], {"limit": 2}
    while params.get("cursor", "") is not None:
        page = service.http.get(url, params=params).json()
        paged, params["cursor"] = paged + page["data"], page["next"]

    assert [event["attempt"] for event in paged] == [1, 1, 1, 2, 2]
    assert service.events(job_id, tail=3) == paged[-3:]
    assert service.events(job_id, cursor=page["last_event_id"]) == []
    for cursor in ("2-999999999999999", "999999999-0"):
        assert service.events(job_id, cursor=cursor) == []
    service.write(job_id, step(3))
    assert [event["step"] for event in service.events(job_id, cursor=page["last_event_id"])] == [3]


@settings(suppress_health_check=list(HealthCheck), max_examples=60)
@given(
    pieces=st.lists(st.integers(0, 200) | st.sampled_from([b"\n", b'{"type": "warn']), max_size=12),
    block=st.integers(1, 400),
)
def test_reading_backwards_gives_what_reading_forwards_does(tmp_path, monkeypatch, pieces, block):
    monkeypatch.setattr(event_log, "BLOCK_BYTES", block)
    run = RunFolder(tmp_path)
    attempt = run.attempt(1)
    attempt.create()
    attempt.events.write_bytes(b"")
    for piece in pieces:
        if isinstance(piece, int):
            attempt.append(Warned(code="x", message="é\n" * piece))
        else:
            with attempt.events.open("ab") as file:
                file.write(piece)
    assert list(event_log.newest_first(attempt)) == list(run.events())[::-1]


def test_a_stream_resumes_after_last_event_id_and_ends_with_the_job(service):
    job_id = service.start()
    service.write(job_id, step(1), step(2))
    service.succeed(job_id)

    def stream(field, **headers):
        headers["Accept"] = "text/event-stream"
        lines = service.http.get(f"/v1/jobs/{job_id}/events", headers=headers).text.splitlines()
        return [line.partition(": ")[2] for line in lines if line.startswith(field)]

    ids = stream("id:")
    assert stream("event:") == ["step", "step", "finished"]
    assert stream("id:", **{"Last-Event-ID": ids[0]}) == ids[1:]
    assert stream("id:", **{"Last-Event-ID": ids[-1]}) == []


def test_episodes_come_from_the_attempt_that_last_played_their_step(service):
    job_id = service.start()
    for attempt, stage, number, seeds in [
        (1, "base", 0, [1]),
        (1, "rollout", 1, [2, 3]),
        (1, "rollout", 2, [99]),
        (2, "rollout", 2, [4, 5, 6]),
    ]:
        folder = service.run(job_id).attempt(attempt).episodes
        folder.mkdir(parents=True, exist_ok=True)
        played = [transcript(stage, number, seed, ["win", "loss"][seed % 2]) for seed in seeds]
        played[0].stop_reason = "turn_limit"
        lines = [transcript.model_dump_json() for transcript in played]
        (folder / f"{number:07}-{stage}.jsonl").write_text("\n".join([*lines, '{"torn']))

    def seeds(**params):
        page = service.http.get(f"/v1/jobs/{job_id}/episodes", params=params).json()
        found = [episode["seed"] for episode in page["data"]]
        return found + (seeds(**params | {"cursor": page["next"]}) if page["next"] else [])

    assert seeds() == seeds(limit=2) == [4, 5, 6, 2, 3, 1]
    assert (seeds(stage="base"), seeds(step=1)) == ([1], [2, 3])
    assert seeds(outcome="loss", limit=1) == [5, 3, 1]
    assert seeds(stop_reason="turn_limit") == [4, 2, 1]


def keep(service, job_id, played):
    name = f"{played[0].step:07}-{played[0].stage}.jsonl"
    lines = "".join(episode.model_dump_json() + "\n" for episode in played)
    (service.attempt(job_id).episodes / name).put(lines.encode())


def test_what_an_opponents_forfeit_gave_is_an_outcome_of_its_own(service, client):
    job_id = service.start()
    outcomes = ["win", "win", "draw", "draw", "forfeit"]
    played = [transcript("rollout", 1, seed, outcome) for seed, outcome in enumerate(outcomes)]
    played[1].opponent_forfeited = played[3].opponent_forfeited = True
    keep(service, job_id, played)
    expected = {"win": [0], "draw": [2], "forfeit": [4], "opponent_forfeit": [1, 3]}
    for outcome, seeds in expected.items():
        assert [episode.seed for episode in client.episodes(job_id, outcome=outcome)] == seeds


@pytest.mark.parametrize(("limit", "examined"), [(8, 2000), (100, 8)])
def test_pages_of_whole_steps_split_no_group(service, monkeypatch, limit, examined):
    monkeypatch.setattr(episodes, "MAX_EXAMINED", examined)
    job_id = service.start()
    for number in (1, 2, 3):
        keep(service, job_id, [transcript("rollout", number, number)] * 6)

    def pages(**params):
        url = f"/v1/jobs/{job_id}/episodes"
        page = service.http.get(url, params=params | {"limit": limit}).json()
        later = pages(**params | {"cursor": page["next"]}) if page["next"] else []
        return ["".join(str(episode["step"]) for episode in page["data"]), *later]

    assert pages() == ["33333322", "22221111", "11"]
    assert pages(whole_steps=True) == ["333333222222", "111111"]


def test_a_long_log_is_read_in_bounded_pieces(service, monkeypatch):
    monkeypatch.setattr(files, "MAX_LOG_BYTES", 4)
    job_id = service.submit()
    url = f"/v1/jobs/{job_id}/logs"
    assert service.http.get(url).text == ""
    service.round()
    service.attempt(job_id).log.write_text("0123456789")

    start = service.http.get(url, params={"offset": 0})
    assert (start.text, start.headers["Scrimmage-Next-Offset"]) == ("0123", "4")
    assert service.http.get(url).text == "6789"
    assert service.http.get(url, params={"attempt": 2}).status_code == 404


@pytest.mark.parametrize(
    "path",
    [
        "..%2Fneighbour%2Fsecret",
        "adapter%2F..%2F..%2Fneighbour%2Fsecret",
        "%2F{root}%2Fneighbour%2Fsecret",
        "file-link",
        "folder-link/secret",
        "record.json",
        "%2E%2Frecord.json",
        "adapter",
        "job.json%00",
        "x" * 5000,
    ],
    ids=lambda path: path[:40],
)
def test_artifacts_stay_inside_the_jobs_folder(service, path):
    job_id = service.succeed(service.start())
    root, run = service.settings.jobs_dir, service.run(job_id).path
    (root / "neighbour").mkdir()
    (root / "neighbour" / "secret").write_text("secret")
    (run / "file-link").symlink_to(root / "neighbour" / "secret")
    (run / "folder-link").symlink_to(root / "neighbour")
    url = f"/v1/jobs/{job_id}/artifacts"

    assert service.http.get(f"{url}/{path.format(root=root)}").status_code == 404
    assert [item["path"] for item in service.http.get(url).json()["data"]] == [
        "adapter/adapter_model.safetensors",
        "attempts/1/events.jsonl",
        "job.json",
        "result.json",
    ]


def test_a_growing_file_is_served_at_the_size_that_was_announced(tmp_path):
    (tmp_path / "log").write_text("before")
    size, chunks = files.open_artifact(RunFolder(tmp_path), "log")
    with (tmp_path / "log").open("a") as file:
        file.write(" and after")
    assert (size, b"".join(chunks)) == (6, b"before")
