"""A job's curves and episodes cost the same to read however long the job is."""

from statistics import fmean

import pytest

from scrimmage.run_folder import RunFolder
from scrimmage.schema.events import Evaluated, Progress, Started, Warned
from scrimmage.schema.results import Transcript
from scrimmage_api.outputs import digest, episodes
from scrimmage_api.outputs.series import DIGEST_FILE, read_series
from tests.api.harness import step, transcript
from tests.api.long_job import EPISODES_A_STEP, STEPS, evaluation, long_job


def get(service, job_id, route, **params):
    return service.http.get(f"/v1/jobs/{job_id}/{route}", params=params).raise_for_status()


def write(tmp_path, *attempts):
    run = RunFolder(tmp_path)
    for number, events in enumerate(attempts, 1):
        run.attempt(number).create()
        for event in events:
            run.attempt(number).append(event)
    return run


def test_a_job_of_5000_steps_and_100000_episodes_opens_without_reading_them(service, monkeypatch):
    job_id = long_job(service)
    read = []
    events, parse = RunFolder.events, Transcript.model_validate_json

    def counted_events(run, after=None):
        for entry in events(run, after):
            read.append(entry)
            yield entry

    def cost(route, **params):
        read.clear()
        response = get(service, job_id, route, **params)
        assert len(response.content) < 150_000
        return response.json(), len(read)

    monkeypatch.setattr(RunFolder, "events", counted_events)
    monkeypatch.setattr(Transcript, "model_validate_json", lambda x: read.append(x) or parse(x))

    series, events_read = cost("series")
    assert events_read < 150
    assert series["steps"][-1] == series["evaluations"][-1]["step"] == STEPS
    assert len(series["evaluations"]) == len(series["steps"]) <= digest.MAX_POINTS
    assert [warning["code"] for warning in series["warnings"]] == ["collapse"]

    assert cost("episodes", limit=32)[1] == 33
    page, episodes_read = cost("episodes", step=1234, outcome="loss")
    assert (len(page["data"]), episodes_read) == (EPISODES_A_STEP / 2, EPISODES_A_STEP)
    assert cost("episodes", split="test", seed=3) == ({"data": [], "next": None}, 0)
    page, episodes_read = cost("episodes", outcome="draw")
    assert (page["data"], episodes_read) == ([], episodes.MAX_EXAMINED + 1)
    assert page["next"]


def test_a_point_is_the_mean_of_its_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MAX_POINTS", 4)
    steps = [step(n, reward=n**2, logprob_gap=0.5 if n == 6 else None) for n in range(1, 11)]
    series = read_series(write(tmp_path, steps))

    assert (series.steps_per_point, series.steps) == (4, [4, 8, 10])
    assert series.values["reward"] == [fmean(s.reward for s in steps[i : i + 4]) for i in (0, 4, 8)]
    assert series.values["logprob_gap"] == [None, 0.5, None]
    assert series.values["reward_parts.win"] == [0.4] * 3
    assert series.values["sampled_tokens_per_second"] == [50] * 3


def test_what_an_attempt_lost_is_left_out(tmp_path):
    first = [
        *(step(1), Evaluated(evaluation=evaluation(1)), step(2, reward=9), step(3)),
        Evaluated(evaluation=evaluation(3)),
        Warned(code="collapse", message="Still matters."),
        Warned(code="retrying", message="Over once it has been retried."),
    ]
    second = [Started(step=1), step(2, reward=2), Progress(phase="Evaluating", done=1, total=8)]
    series = read_series(write(tmp_path, first, second))

    assert (series.steps, series.values["reward"]) == ([1, 2], [0.5, 2])
    assert [evaluation.step for evaluation in series.evaluations] == [1]
    assert [warning.code for warning in series.warnings] == ["collapse"]
    assert series.activity.phase == "Evaluating"


def test_a_stage_begins_where_the_attempt_that_counts_began_it(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MAX_POINTS", 1)
    first = [step(1, stage=0), step(2, stage=1), step(3, stage=2)]
    second = [Started(step=1), step(2, stage=0), step(3, stage=1), step(4, stage=1)]
    assert read_series(write(tmp_path, first, second)).stages == {0: 1, 1: 3}


def test_a_stop_reason_counts_as_zero_in_a_step_that_lacks_it(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MAX_POINTS", 1)
    steps = [step(1, stop_reasons={"turn_limit": 1}), step(2, stop_reasons={"game_over": 1})]
    assert read_series(write(tmp_path, steps)).values["stop_reasons.turn_limit"] == [0.5]


def test_the_saved_digest_is_only_a_cache(tmp_path):
    run = write(tmp_path, [step(n, reward=n / 7) for n in range(1, 301)])
    read_series(run)
    assert (tmp_path / DIGEST_FILE).exists()
    run.attempt(1).append(step(301))
    carried_on = read_series(run)
    (tmp_path / DIGEST_FILE).write_text('{"cut off')

    assert read_series(run) == carried_on
    assert carried_on.steps[-1] == 301


@pytest.mark.parametrize("examined", [1, 3, 100])
def test_a_search_finds_each_match_once_however_it_is_paged(service, monkeypatch, examined):
    monkeypatch.setattr(episodes, "MAX_EXAMINED", examined)
    job_id = service.start()
    (folder := service.attempt(job_id).episodes).mkdir()
    for number, stage, split in [(0, "base", "test"), (2, "train", "eval"), (4, "train", "eval")]:
        played = [transcript(stage, number, seed, ["win", "loss"][seed % 2]) for seed in range(3)]
        lines = [
            episode.model_copy(update={"split": split}).model_dump_json() for episode in played
        ]
        (folder / f"{number:07}-{stage}.jsonl").write_text("\n".join(lines))

    def found(**params):
        page = get(service, job_id, "episodes", limit=1, **params).json()
        places = [(item["step"], item["seed"]) for item in page["data"]]
        return places + (found(**params | {"cursor": page["next"]}) if page["next"] else [])

    assert found(seed=1) == [(4, 1), (2, 1), (0, 1)]
    assert found(split="eval", outcome="win", order="earliest") == [(2, 0), (2, 2), (4, 0), (4, 2)]
    assert found(game="wordle") == []
