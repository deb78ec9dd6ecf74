"""What the rest of Scrimmage may assume of a store, on a folder and on a real S3 server."""

import os
import pickle
import random
import tracemalloc
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scrimmage import Client
from scrimmage.errors import ScrimmageError
from scrimmage.local.export.atomic import new_output
from scrimmage.storage import check_storage, copy_files, locate, pages
from scrimmage.storage.client import PART_BYTES
from tests.support import together


@pytest.mark.parametrize("name", ["result.json", "trainer.log", "é #?%20[x]"])
def test_what_is_put_is_read_back(location, name):
    file = location / "a" / name
    for content in (b"a longer one", b"", b"hello"):
        file.put(content)
        assert (file.read_bytes(), file.size(), file.is_file()) == (content, len(content), True)
    spans = [(1, 3), (3, 99), (5, 9), (10**15, 10**15 + 1), (2, 2)]
    assert [file.read_range(*span) for span in spans] == [b"el", b"lo", b"", b"", b""]
    assert (location.files(), (location / "a").names()) == ({f"a/{name}": 5}, [name])
    assert pickle.loads(pickle.dumps(file)).read_bytes() == b"hello"


@pytest.mark.parametrize("name", ["result.json", "events.jsonl"])
def test_a_missing_file_is_not_found(location, tmp_path, name):
    file = location / name
    reads = (file.read_bytes, file.size, lambda: list(file.chunks()))
    for read in (*reads, lambda: file.download(tmp_path / "copy")):
        with pytest.raises(FileNotFoundError):
            read()
    file.remove()
    assert (file.exists(), file.names(), file.files()) == (False, [], {})
    assert not (tmp_path / "copy").exists()


def test_removing_a_folder_spares_one_whose_name_it_begins(location):
    for name in ("job-1/a/b", "job-1/trainer.log", "job-10/a", "job-1.json"):
        (location / name).put(b"x")
    together(4, lambda _: (location / "job-1").remove())
    assert list(location.files()) == ["job-1.json", "job-10/a"]
    assert [(location / name).exists() for name in ("job-1", "job-10")] == [False, True]


def test_of_eight_creators_one_wins(location):
    def create(file, number):
        try:
            file.create(b"%d" % number)
        except FileExistsError:
            return False
        return True

    def race(number):
        file = location / f"race-{number}"
        won = together(8, partial(create, locate(file, patience=60)))
        assert won.count(True) == 1
        assert int(file.read_bytes()) == won.index(True)

    together(3, race)  # SeaweedFS makes each loser of a lock sleep for seconds
    assert len(location.names()) == 3


def test_appenders_that_race_lose_no_line(location):
    log = locate(location / "events.jsonl", patience=60)
    lines = [b"line %d\n" % number for number in range(8)]
    log.append(b"half a li")
    together(8, lambda number: log.append(lines[number], whole_lines=True))
    assert sorted(log.read_bytes().split()) == sorted(b"".join([*lines, b"half a li"]).split())
    assert set(lines) < set(log.read_bytes().splitlines(keepends=True))


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.binary(max_size=20), st.booleans()), min_size=1, max_size=5), st.data()
)
def test_a_log_in_pages_reads_as_a_file_does(bucket, tmp_path, monkeypatch, appends, data):
    monkeypatch.setattr(pages, "PAGE_BYTES", 8)
    logs = file, appended, followed = locate(tmp_path / "a.log"), bucket / "a.log", bucket / "b.log"
    for log in logs:
        log.remove()
    follower = followed.pages
    for content, whole_lines in appends:
        for log in (file, appended):
            log.append(content, whole_lines and bool(content))
        follower.follow(file)
    start, end = sorted(data.draw(st.tuples(st.integers(0, 60), st.integers(0, 60))))
    assert len({(log.size(), log.read_bytes(), log.read_range(start, end)) for log in logs}) == 1


def test_a_follower_adds_nothing_once_the_service_has_appended(bucket, tmp_path):
    file, log = locate(tmp_path / "events.jsonl"), bucket / "events.jsonl"
    follower = log.pages
    file.append(b"step 1\n")
    follower.follow(file)
    log.append(b"cancelled\n")
    file.append(b"step 2\n")
    follower.follow(file)
    assert log.read_bytes() == b"step 1\ncancelled\n"


def test_a_large_file_streams_in_parts(location, tmp_path):
    content = random.Random(0).randbytes(1024 * 1024 + 1) * 36
    (tmp_path / "large").write_bytes(content)
    tracemalloc.start()
    try:
        (location / "one/weights").upload(tmp_path / "large")
        copy_files(location / "one", location / "two")
        fetched = (location / "two").fetch(tmp_path / "fetched")
        streamed = sum(map(len, (location / "two/weights").chunks()))
        assert tracemalloc.get_traced_memory()[1] < 2.5 * PART_BYTES
    finally:
        tracemalloc.stop()
    assert (streamed, (fetched / "weights").read_bytes() == content) == (len(content), True)


def test_a_sound_store_passes_the_check_which_leaves_nothing(location):
    check_storage(location)
    assert location.files() == {}


def test_a_folder_needs_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    marker = locate(tmp_path / "marker")
    marker.create(b"first")
    with pytest.raises(FileExistsError):
        marker.create(b"second")
    marker.download(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"first"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("s3://bucket", "s3://bucket"),
        ("S3://bucket//Runs/a/ ", "s3://bucket/Runs/a"),
        ("gs://my_bucket/a.b", "gs://my_bucket/a.b"),
        ("az://container/", "az://container"),
    ],
)
def test_urls_are_read_as_typed(typed, meant):
    assert str(locate(typed)) == meant
    assert locate("runs/a") == Path("runs/a")


@pytest.mark.parametrize(
    "url",
    [
        "s3://",
        "https://host/a",
        "s3://key:secret@bucket",
        "s3://b/../a",
        "s3://b/a?x=1",
        "s3:/b",
        "S3:b",
    ],
)
def test_other_urls_are_refused_without_being_quoted(url):
    with pytest.raises(ScrimmageError, match="s3://BUCKET/PREFIX") as refusal:
        locate(url)
    assert "secret" not in str(refusal.value)


def test_an_output_that_must_be_local_is_never_made_of_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ScrimmageError, match="on this machine only"), new_output(Path("s3://b/a")):
        pass
    with pytest.raises(ScrimmageError, match="on this machine only"):
        Client("http://127.0.0.1:1").download("job-0123456789ab", "s3://b/a")
    assert not list(tmp_path.iterdir())
