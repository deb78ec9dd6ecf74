"""The fields by which a job names its own data and code."""

import subprocess
import sys
from shutil import copytree

import pytest

from scrimmage.datasets.check import check_dataset
from scrimmage.errors import JobError
from scrimmage.run_folder import RunFolder, StoredJob
from scrimmage.runs.comparison.entries import read_entry
from scrimmage.runs.comparison.settings import conditions_of, differing
from scrimmage.runs.inputs import Inputs
from scrimmage.spec import JobSpec
from scrimmage.spec.inputs import code_fields, file_fields
from scrimmage.spec.resume import scores_compare, with_source_settings
from tests.comparisons import scorecard
from tests.support import ROOT

ROWS = {"file": "rows.csv", "prompt": "{{ item.q }}", "answer": "{{ item.a }}"}
MATH = {"type": "math", "reference": "{{ item.a }}"}
FIELDS = {"type": "json", "reference": "{{ item.a }}"}


def test_paths_start_at_the_job_file_and_ids_stay(tmp_path):
    (job := tmp_path / "job.yaml").write_text("""
game: [dataset, {file: games/maze.py}]
dataset: {file: rows.csv, test_file: file-0123456789abcdef, prompt: "{{ item.q }}"}
grader:
  type: multi
  graders: {a: {type: python, file: a.py}, b: {type: python, source: "grade = None"}}
  calculate_output: a * b
""")
    spec = JobSpec.from_file(job)
    assert list(spec.game.by_name) == ["dataset", "maze"]
    assert {field: file.value for field, file in file_fields(spec).items()} == {
        "dataset.file": str(tmp_path / "rows.csv"),
        "dataset.test_file": "file-0123456789abcdef",
        "game.mixture.1.file": str(tmp_path / "games/maze.py"),
        "grader.graders.a.file": str(tmp_path / "a.py"),
    }
    assert code_fields(spec) == ["game.mixture.1.file", "grader.graders.a", "grader.graders.b"]


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"game": "wordle", "dataset": ROWS}, "dataset"),
        ({"game": "wordle", "grader": MATH}, "grader"),
        ({"game": ["dataset", "dataset"], "dataset": ROWS}, "game"),
        ({"game": {"id": "dataset", "options": {"a": 1}}, "dataset": ROWS}, "game.options"),
        ({"dataset": ROWS, "training": {"num_epochs": 2}}, "training.num_epochs"),
    ],
)
def test_what_would_go_unused_is_refused(job, field):
    with pytest.raises(JobError) as refusal:
        JobSpec.parse(job)
    assert [problem.field for problem in refusal.value.problems] == [field]


def resumed(source, **fields):
    return JobSpec.parse(with_source_settings(fields, JobSpec.parse(source)))


def test_going_on_replaces_a_task_whole():
    source = {"dataset": ROWS | {"test_file": "test.csv"}, "grader": MATH}
    assert resumed(source) == JobSpec.parse(source)
    assert resumed(source, dataset=ROWS).dataset.test_file is None
    assert resumed(source, grader=FIELDS).grader.type == "json"
    assert resumed(source, game="wordle").dataset is None
    assert resumed(source, game=["dataset", "wordle"]).grader.type == "math"
    assert resumed({"game": "wordle"}, dataset=ROWS).game.id == "dataset"
    assert resumed({"game": {"file": "maze.py"}}, game="wordle").game.file is None
    assert not scores_compare(resumed(source, grader=FIELDS), JobSpec.parse(source))


def test_runs_are_compared_by_their_rows_and_not_by_their_paths(tmp_path):
    def conditions(name, file, text):
        (rows := tmp_path / file).write_text(text)
        run, spec = RunFolder(tmp_path / name), JobSpec(dataset=ROWS | {"file": str(rows)})
        run.write_job(StoredJob(id=name, spec=spec))
        Inputs(run.inputs).gather(spec)
        return conditions_of(read_entry(name, run), scorecard(1).summary).settings

    first = conditions("first", "a.csv", "q,a\n1,2\n")
    assert differing([first, conditions("moved", "b.csv", "q,a\n1,2\n")]) == []
    assert differing([first, conditions("edited", "a.csv", "q,a\n1,3\n")]) == ["dataset.file"]


def test_the_examples_rows_fit_its_job(tmp_path):
    folder = copytree(ROOT / "examples/dataset", tmp_path / "example")
    subprocess.run([sys.executable, folder / "make_orders.py"], check=True)
    spec = JobSpec.from_file(folder / "orders.yaml")
    summary = check_dataset(spec, {"dataset.file": folder / "orders.jsonl"})
    assert sum(summary.rows.values()) == 1260
    assert not summary.warnings
