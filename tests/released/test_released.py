"""The two promises: what a release offered still works, and what it stored still opens."""

import json
import tarfile
from datetime import datetime
from importlib import import_module
from pathlib import Path

import httpx
import pytest
import torch
from fastapi import FastAPI, Request, Response
from typer.testing import CliRunner

from scrimmage import Client, JobSpec
from scrimmage.cli.main import app
from scrimmage.moved import MOVED
from scrimmage.run_folder import RunFolder
from scrimmage.storage import locate
from scrimmage_api.jobs import transitions
from scrimmage_api.jobs.folders import Folders
from scrimmage_api.jobs.record import Ending
from scrimmage_api.settings import Settings
from scrimmage_api.web.app import create_app
from scrimmage_trainer.learner import Learner
from tests.api.harness import serving, step
from tests.api.local_service import local_service
from tests.models import load_reference
from tests.released.record import MODEL
from tests.released.surface import command_flags, program_flags
from tests.trainer.checkpoints import checkpoint_folders, latest_checkpoint
from tests.trainer.helpers import events_of

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/flags.json"))
DOCUMENTED = {
    "scrimmage": "Client JobSpec JobError ScrimmageError Job Event Result Transcript",
    "scrimmage.client": "ServiceError",
    "scrimmage.run_folder": "RunFolder",
    "scrimmage.spec": "JobSpec",
    "scrimmage_env": "Game GameOptions Reply Seat Split Unavailable last_match move_tool pick "
    "split_of",
    "scrimmage_env.conformance": "check_game",
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def stored(release, name):
    return json.loads((release / name).read_text())


@pytest.fixture
def jobs(release, tmp_path, monkeypatch):
    """Unpacks the release's data, and gives its jobs as it listed them, by name."""
    with tarfile.open(release / "data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return {job["spec"]["name"]: job for job in stored(release, "jobs.json")}


def run_of(job):
    return RunFolder(Path("data", "jobs", job["id"]).absolute())


def lost(old, new, path=""):
    """The paths at which `new` doesn't have all that `old` has."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [gone for key in old for gone in lost(old[key], new.get(key, ...), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost(dict(enumerate(old)), dict(enumerate(new)), path)
    return [] if old == new else [path]


def offers(document):
    """Each route, parameter, status, field, type and choice, and each thing that is required."""
    found = set()

    def walk(node, path, within=()):
        if reference := node.get("$ref"):
            if reference not in within:  # an evaluation holds evaluations
                target = document["components"]["schemas"][reference.rpartition("/")[2]]
                walk(target, path, (*within, reference))
            return
        choices = node.get("enum", [node["const"]] if "const" in node else [])
        found.update(f"{path} takes {what}" for what in (*choices, node.get("type")) if what)
        found.update(f"{path} requires {name}" for name in node.get("required", ()))
        for name, field in node.get("properties", {}).items():
            found.add(f"{path}.{name}")
            walk(field, f"{path}.{name}", within)
        inner = [node.get("items"), node.get("additionalProperties")]
        for part in (*node.get("anyOf", ()), *node.get("oneOf", ()), *inner):
            if isinstance(part, dict):
                walk(part, path, within)

    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            here = f"{method} {route}"
            for parameter in operation.get("parameters", ()):
                walk(parameter["schema"], f"{here} request {parameter['name']}")
                if parameter["required"]:
                    found.add(f"{here} request requires {parameter['name']}")
            bodies = operation["responses"] | {"request": operation.get("requestBody", {})}
            for status, body in bodies.items():
                found.add(f"{here} {status}")
                for kind, content in body.get("content", {}).items():
                    walk(content.get("schema", {}), f"{here} {status} {kind}")
    return found


def test_no_route_or_field_is_gone_and_none_is_newly_required(release, tmp_path):
    then = offers(stored(release, "openapi.json"))
    now = offers(create_app(Settings(data_dir=tmp_path)).openapi())
    assert "post /v1/jobs request application/json.training.lora.rank takes integer" in then
    # A request may come to require less.
    assert {
        line for line in then - now if not (" request " in line and " requires " in line)
    } == set()
    demands = (line.partition(" requires ")[0] for line in now - then if " requires " in line)
    old_requests = {line.partition(" takes ")[0] for line in then if " request" in line}
    assert old_requests.isdisjoint(demands)


def test_no_flag_is_gone(release):
    then, now = stored(release, "flags.json"), command_flags()
    for command, flags in then["commands"].items():
        assert set(flags) <= set(now[command]), command
    for program, flags in then["programs"].items():
        assert set(flags) <= set(program_flags(program)), program


def test_import_paths_still_work():
    for module, names in DOCUMENTED.items():
        assert [name for name in names.split() if not hasattr(import_module(module), name)] == []
    for old, new in MOVED.items():
        assert import_module(f"scrimmage.{old}") is import_module(f"scrimmage.{new}")


def test_run_folders_open_whole(jobs):
    for job in jobs.values():
        run = run_of(job)
        assert json.loads(run.read_job().spec.model_dump_json()) == job["spec"]
        lines = run.attempt(1).events.read_text().splitlines()
        events = [event.model_dump(mode="json") for _, event in run.events()]
        assert lost(list(map(json.loads, lines)), events) == []
        state = json.loads((checkpoint_folders(run)[-1] / "state.json").read_text())
        assert lost(state, latest_checkpoint(run).state.model_dump(mode="json")) == []
        if job["result"]:
            assert lost(job["result"], run.read_result().model_dump(mode="json")) == []
            weights = (MODEL, run.adapter) if run.adapter.exists() else (run.model,)
            assert load_reference(*weights).config.model_type == "llama"


def test_the_time_that_a_job_ran_is_given_only_where_its_record_shows_it(jobs):
    settings = Settings(data_dir=Path("data").absolute())
    read = Folders(settings.jobs_dir).read
    for kind in ("adapter", "full"):
        job = jobs[f"finished {kind}"]
        began, ended = (datetime.fromisoformat(job[key]) for key in ("started_at", "finished_at"))
        assert read(job["id"]).ran_seconds == pytest.approx((ended - began).total_seconds())

    # The release didn't record when an attempt ended, so a pause can't be told from work.
    paused = read(jobs["paused adapter"]["id"])
    later = paused.started_at + 5000
    running = transitions.admit(transitions.resume(paused, later), (), later)
    ending = transitions.end(running, Ending(cause="finished", reason=""))
    done = transitions.conclude(
        ending, ending.progress, read(job["id"]).result, settings, later + 9
    )
    assert (done.status, done.attempt) == ("succeeded", 2)
    unknown = (paused, transitions.cancel(paused, later), running, done)
    assert [record.ran_seconds for record in unknown] == [None] * 4


@pytest.mark.parametrize("kind", ["adapter", "full"])
def test_each_weight_gets_back_its_own_moments(jobs, kind, tmp_path):
    run = run_of(jobs[f"paused {kind}"])
    checkpoint = latest_checkpoint(run)
    learner = Learner(run.read_job().spec, tmp_path, int)
    learner.load_optimizer(checkpoint.folder)
    # What a resumed job saves next is sharded, and must hold the same.
    learner.save_optimizer(locate(tmp_path / "sharded"))
    learner.load_optimizer(locate(tmp_path / "sharded"))
    saved = torch.load(checkpoint.folder / "optimizer.pt")
    loaded = learner._optimizer._adamw.state_dict()
    torch.testing.assert_close(loaded["state"], saved["state"], atol=0, rtol=0)
    # Moments are matched to weights by their order, and nothing else would notice a wrong one.
    for weight, moments in learner._optimizer._adamw.state.items():
        assert moments["exp_avg"].shape == weight.shape
    for theirs, ours in zip(saved["param_groups"], loaded["param_groups"], strict=True):
        for setting in ("params", "betas", "eps", "weight_decay"):
            assert ours[setting] == theirs[setting]


@pytest.mark.slow
def test_a_service_lists_the_jobs_and_finishes_the_paused_ones(jobs):
    with local_service(MODEL, Path("data").absolute()) as service:
        for job in jobs.values():
            shown = httpx.get(f"{service.url}/v1/jobs/{job['id']}").json()
            # The released client refuses a job that has a field it doesn't know.
            assert (lost(job, shown), shown["spec"]) == ([], job["spec"])
            assert service.client.series(job["id"]).steps == [*range(1, job["step"] + 1)]
            assert next(service.client.episodes(job["id"])).turns

        for job in (jobs["paused adapter"], jobs["paused full"]):
            service.client.resume(job["id"])
            done = service.client.wait(job["id"])
            assert (done.status, done.attempt, done.result.steps) == ("succeeded", 2, 24)
            assert [event.step for event in events_of(run_of(job), "started")] == [0, job["step"]]
            steps = service.client.steps(job["id"])
            rates = [1e-4 * (1 - done / 24) for done in range(24)]
            assert [event.learning_rate for event in steps] == pytest.approx(rates)
            assert steps[job["step"]].logprob_gap < 1e-3
            checked = [card.step for card in done.result.evaluations if card.stage == "train"]
            assert checked == [*range(0, 25, 2)]


def test_a_released_run_is_the_same_job_to_the_command_line(jobs, env_url):
    job = jobs["finished adapter"]
    Path("job.json").write_text(json.dumps(job["spec"]))
    flags = ["--output-dir", str(run_of(job).path), "--env-url", env_url]
    shown = CliRunner().invoke(app, ["train", "job.json", *flags], catch_exceptions=False)
    assert (shown.exit_code, "The adapter is in" in shown.output) == (0, True)


def test_the_client_passes_over_what_a_later_release_adds(release):
    job = stored(release, "jobs.json")[0]
    spec = JobSpec.parse(job["spec"])
    job["later"] = job["spec"]["later"] = job["spec"]["training"]["later"] = 1
    events = [{"type": "later"}, step(1).model_dump() | {"later": 1}]
    events.append({"type": "finished", "status": "succeeded"})
    later = FastAPI()
    later.get("/v1/jobs/{job_id}")(lambda job_id: job)

    @later.get("/v1/jobs/{job_id}/events")
    def list_events(request: Request):
        if request.headers["accept"] != "text/event-stream":
            return {"data": events, "last_event_id": "1-1"}
        stream = "".join(f"id: 1-1\ndata: {json.dumps(event)}\n\n" for event in events)
        return Response(stream, media_type="text/event-stream")

    with serving(later) as url, Client(url) as client:
        assert client.show(job["id"]).spec == spec
        for read in (client.events, client.follow):
            assert [event.type for event in read(job["id"])] == ["step", "finished"]
