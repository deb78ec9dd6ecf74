import json

import pytest
from typer.testing import CliRunner

from scrimmage.cli.main import app
from scrimmage.errors import ScrimmageError
from scrimmage.local.export.episodes import write_chats
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.warm_start_file import read_chat_file
from scrimmage.spec import JobSpec
from tests.kept_episodes import AWKWARD, episode, keep_episodes


@pytest.fixture
def run(tmp_path):
    run = RunFolder(tmp_path / "run")
    run.write_job(StoredJob(id=new_job_id(), spec=JobSpec.parse({"game": "wordle"})))
    keep_episodes(run.attempt(1))
    return run


def export(source, target, *options):
    command = ["episodes", str(source), "-o", str(target), *options]
    CliRunner().invoke(app, command, catch_exceptions=False)
    return [json.loads(line) for line in target.read_text().splitlines()]


@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ("", [3, 1, 2]),
        ("--outcome WIN", [3, 1]),
        ("--step 1 --min-reward 0.5", [1]),
        ("--valid-only", [1, 2]),
        ("--limit 2", [3, 1]),
        ("--split test", [20]),
        ("--split all", [10, 3, 1, 2, 20]),
    ],
)
def test_only_training_games_are_exported_unless_others_are_named(run, tmp_path, options, seeds):
    rows = export(run.path, tmp_path / "new" / "games.jsonl", *options.split())
    assert [row["seed"] for row in rows] == seeds


def test_an_opponents_forfeit_is_no_win(run, tmp_path):
    given = episode("rollout", 3, 9).model_copy(update={"opponent_forfeited": True})
    (run.attempt(1).episodes / "0000003-rollout.jsonl").write_text(given.model_dump_json())
    for outcome, seeds in {"win": [3, 1], "opponent_forfeit": [9]}.items():
        rows = export(run.path, tmp_path / outcome, "--outcome", outcome)
        assert [row["seed"] for row in rows] == seeds


def test_datasets_and_the_warm_start_read_back_what_was_played(run, tmp_path):
    import datasets

    rows = export(run.path, target := tmp_path / "games.jsonl")
    loaded = datasets.Dataset.from_json(str(target), cache_dir=str(tmp_path / "cache"))

    assert loaded.to_list() == rows
    assert [message["role"] for message in rows[0]["messages"]] == ["user", "assistant"] * 2
    assert read_chat_file(target) == [[("Guess.", "[crane]"), ("X X Y X X", AWKWARD)]] * 3


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--stage base", "Add --split test"),
        ("--outcome won", "--outcome: Input should be 'win'"),
        ("--outcome draw", "No kept episode matches"),
        ("--seed 50", "Seed 50 wasn't kept. The kept seeds of the train split are 1 to 4[.]"),
        ("--seed 5 --split all", "are 1 to 4, 10, 20[.]"),
        ("--seed 2 --outcome win", "No kept episode matches"),
    ],
)
def test_a_refused_export_says_why_and_leaves_nothing(run, tmp_path, options, advice):
    with pytest.raises(ScrimmageError, match=advice):
        export(run.path, tmp_path / "games.jsonl", *options.split())
    assert list(tmp_path.iterdir()) == [run.path]


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(ScrimmageError, match="neither a run folder"):
        export(tmp_path, tmp_path / "games.jsonl")


def test_an_export_replaces_nothing_and_is_never_half_written(tmp_path):
    target = tmp_path / "games.jsonl"

    def cut_short():
        yield episode("rollout", 1, 1)
        raise KeyboardInterrupt

    def overtaken():
        yield episode("rollout", 1, 1)
        target.write_text("someone else's")

    with pytest.raises(KeyboardInterrupt):
        write_chats(cut_short(), target)
    assert list(tmp_path.iterdir()) == []
    for episodes in (overtaken(), [episode("rollout", 1, 1)]):
        with pytest.raises(ScrimmageError, match="already exists"):
            write_chats(episodes, target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["someone else's"]
