"""Real rollout workers, on the real env and sampler."""

import asyncio
import json
import subprocess
import sys
from contextlib import AsyncExitStack
from dataclasses import replace

import aiohttp
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from scrimmage.errors import ScrimmageError
from scrimmage.graders import grading
from scrimmage.process.own_env import own_env
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.own_code import code_files
from scrimmage.schema.openenv import OpenEnvServer
from scrimmage.spec import JobSpec
from scrimmage.storage import locate
from scrimmage_trainer.clients.offers import Offers
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.errors import OutageError
from scrimmage_trainer.rollout import workers
from scrimmage_trainer.rollout.env_routes import Places, routed_env
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.groups import GroupQueue
from scrimmage_trainer.rollout.play_group import GroupRequest
from scrimmage_trainer.rollout.players import Matchup
from scrimmage_trainer.rollout.workers import rollout_workers, worker_count
from tests.support import ROOT, is_alive, tiny_job, wait_for
from tests.tiny_model import tiny_tokenizer
from tests.trainer.helpers import BABBLE, events_of
from tests.trainer.in_process import new_run, run_job, transcripts_of
from tests.trainer.test_chat import trl_template


def running_workers(parent=None):
    children = filter(is_alive, psutil.Process(parent).children())
    return [child for child in children if "scrimmage_trainer.rollout.worker" in child.cmdline()]


def request_of(runner):
    return GroupRequest(0, Matchup(runner.spec.game.id), runner.spec.model, 1, 0)


@pytest.mark.parametrize(
    ("groups", "cores", "share", "resources", "count"),
    [
        (8, 64, None, {}, 0),
        (32, 64, None, {}, 1),
        (512, 64, None, {}, 8),
        (512, 4, None, {}, 3),
        (512, 64, "2", {}, 1),
        (512, 64, "8", {"gpus": 8}, 0),
        (512, 64, None, {"rollout_workers": 0}, 0),
        (8, 1, "1", {"rollout_workers": 3}, 3),
        (1, 64, None, {"rollout_workers": 3}, 2),
    ],
)
def test_the_count_follows_the_job_and_its_cores(
    monkeypatch, groups, cores, share, resources, count
):
    monkeypatch.setattr(workers, "allowed_cores", lambda: cores)
    monkeypatch.setenv("OMP_NUM_THREADS", share or "")
    job = {"game": "wordle", "training": {"groups_per_step": groups}, "resources": resources}
    assert worker_count(JobSpec.parse(job)) == count


@pytest.fixture
async def judge():
    """Scores by a reply's length, and counts its calls in flight."""

    async def complete(request):
        server.calls += 1
        server.most = max(server.most, server.calls)
        score = len((await request.json())["messages"][-1]["content"]) % 10
        server.calls -= 1
        return web.json_response({"choices": [{"message": {"content": f'{{"result": {score}}}'}}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        server.calls = server.most = 0
        yield server


def split_floats(groups):
    """The sampler's batches differ from run to run, and so does its rounding."""
    turns = [turn for group in groups for side in group.trajectories for turn in side.turns]

    def exact(side):
        rounded = {"logprobs": [], "top_logprobs": []}
        return replace(
            side, turns=[replace(t, reply=replace(t.reply, **rounded)) for t in side.turns]
        )

    return (
        [replace(g, episodes=[list(map(exact, sides)) for sides in g.episodes]) for g in groups],
        [p for turn in turns for p in turn.reply.logprobs]
        + [p for turn in turns for top in turn.reply.top_logprobs for p in top.values()],
    )


async def test_workers_play_the_trainers_own_groups_on_every_kind_of_game(
    tmp_path, tiny_model, env_url, sampler, judge, monkeypatch
):
    monkeypatch.setattr(grading, "MAX_JUDGE_CALLS", 1)
    (rows := tmp_path / "rows.jsonl").write_text("\n".join(f'{{"n": {n}}}' for n in range(40)))
    own = {"file": str(ROOT / "examples/own-game/sort_letters.py")}
    asked = [{"role": "user", "content": "{{ sample.output_text }}"}]
    job = tiny_job(
        tiny_model,
        **BABBLE,
        game={"mixture": ["guess-the-number", "tic-tac-toe", "dataset", "outside", own]},
        opponent="pool",
        dataset={"file": str(rows), "prompt": "{{ item.n }}"},
        grader={"type": "score_model", "model": "judge", "input": asked, "range": [0, 10]},
    )
    job["sampling"]["max_turns"] = 2
    job["training"] |= {"groups_per_step": 5, "steps": 4}
    spec, tokenizer = JobSpec.parse(job), tiny_tokenizer()
    (inputs := Inputs(locate(tmp_path / "inputs"))).gather(spec)
    outside = OpenEnvServer(id="outside", url=f"{env_url}/games/guess-the-number", sessions=1)
    listed = [{"name": "judge", "url": str(judge.make_url("/v1")), "model": "judge"}]

    async def steps(play):
        """As after a resume."""
        queue, groups = GroupQueue(runner, 2, 13, 2, print, None, play), []
        await queue.use(tiny_model, 2, {0: tiny_model, 1: tiny_model})
        for _ in range(2):
            groups += await queue.next_step()
        return groups

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        own_url = stack.enter_context(own_env(code_files(spec, inputs), tmp_path))
        offers = Offers("[]", json.dumps(listed))
        places = Places(inputs, tmp_path, env_url, own_url, [outside], None, offers)
        http = await enter(aiohttp.ClientSession())
        env = await enter(routed_env(http, spec, places, print))
        client = SamplerClient(http, sampler.url, print)
        connected = ConnectedEnv(spec, env, await env.describe())
        runner = connected.runner(client, tokenizer, [], 2048, int)
        assert list(env.on_shared_env) == ["guess-the-number", "tic-tac-toe"]

        alone = await steps(None)
        runner.sampler.complete = None  # so that this process can't play
        spread = await steps(await enter(rollout_workers(2, runner, tokenizer, [], print)))
        started = running_workers()
        assert len(started) == 2
        assert not any("libtorch" in part.path for one in started for part in one.memory_maps())
    assert not any(map(is_alive, started))

    (groups, logprobs), (expected, expected_logprobs) = map(split_floats, (spread, alone))
    assert groups == expected
    assert logprobs == pytest.approx(expected_logprobs, abs=1e-3)
    assert [group.index for group in groups] == list(range(13, 13 + len(groups)))
    assert {group.matchup.game for group in groups if group.has_signal} == set(spec.game.by_name)
    assert judge.most == 1


async def test_a_worker_reads_trls_tool_calls_and_speaks_for_its_job(make_runner, monkeypatch):
    async def refuse(request):
        callers.add(request.headers["X-Scrimmage-Job"])
        return web.Response(status=400 if warnings else 503, text="not today")

    def warning_at_once(module):
        code = "from scrimmage_trainer.clients import retries; retries.QUIET_SECONDS = 0;"
        code += f"import runpy; runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
        return [sys.executable, "-c", code]

    monkeypatch.setattr(workers, "module_command", warning_at_once)
    monkeypatch.setenv("SCRIMMAGE_OUTAGE_SECONDS", "60")
    warnings = {}
    app, callers, tokenizer = web.Application(), set(), tiny_tokenizer(trl_template("qwen3_6"))
    app.router.add_post("/{any:.*}", refuse)
    async with TestServer(app) as server:
        url, sampling = str(server.make_url("")), {"moves": "tool_calls"}
        runner = make_runner(sampler_url=url, tokenizer=tokenizer, sampling=sampling)
        async with rollout_workers(1, runner, tokenizer, [], warnings.__setitem__) as play:
            with pytest.raises(ScrimmageError, match="not today"):
                await play(request_of(runner))
    assert callers == {runner.sampler.job}
    assert "HTTP 503: not today" in warnings["sampler_unavailable"]


async def test_the_trainers_own_requests_have_their_time_anew_while_workers_play(make_runner):
    runner = make_runner()
    dog, worker = runner.sampler._watchdog, workers.Worker(1, runner, print)
    async with dog.waiting("http://sampler", 60, for_tokens=True):
        (deadline,) = dog._watches["http://sampler"].waits
        for has_played in (False, True):
            deadline.reschedule(soon := asyncio.get_running_loop().time() + 30)
            await worker._beat(has_played)
            assert (deadline.when() > soon) == has_played


@pytest.mark.parametrize(
    ("harm", "said"), [("kill", "exited with status -9"), ("suspend", "answered nothing")]
)
async def test_a_lost_worker_fails_its_groups_and_all_later_ones(
    make_runner, monkeypatch, harm, said
):
    if harm == "suspend":
        monkeypatch.setattr(workers, "BEAT_SECONDS", 0.001)
    runner = make_runner()
    async with rollout_workers(1, runner, tiny_tokenizer(), [], print) as play:
        (worker,) = wait_for(running_workers)
        getattr(worker, harm)()
        for _ in range(2):
            with pytest.raises(OutageError, match=f"Rollout worker 1 {said}"):
                await play(request_of(runner))
        wait_for(lambda: not is_alive(worker))


def test_a_frozen_worker_ends_with_a_trainer_that_is_killed():
    code = (
        "import socket; from scrimmage_trainer.rollout.workers import _start_process;"
        "ours, theirs = socket.socketpair(); _start_process(theirs).wait()"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as trainer:
        try:
            (worker,) = wait_for(lambda: running_workers(trainer.pid))
            # Its event loop is the first thing that it makes after its imports.
            wait_for(lambda: len(worker.net_connections("unix")) > 1)
            worker.suspend()
        finally:
            trainer.kill()
    wait_for(lambda: not is_alive(worker), 30)


@pytest.mark.slow
def test_a_job_that_loses_a_worker_resumes_to_the_same_groups(
    tmp_path, tiny_model, env_url, sampler
):
    def run_with(count):
        stages = [{"options": {"guesses": 1}, "until": {"steps": 2}}]
        job = tiny_job(tiny_model, **BABBLE, curriculum=stages, evaluation={"episodes": 0})
        job["training"] |= {"steps": 4, "max_staleness": 0, "groups_per_step": 2}
        return new_run(tmp_path / str(count), job | {"resources": {"rollout_workers": count}})

    def kill_one(_, event):
        if event.type == "step" and event.step == 1:
            running_workers()[0].kill()

    def played(run):
        return [(t.step, t.seed, t.turns) for t in transcripts_of(run, "rollout")]

    alone, spread = run_with(0), run_with(2)
    assert run_job(alone, env_url, sampler) == 0
    assert run_job(spread, env_url, sampler, kill_one) == 75
    assert "Rollout worker" in events_of(spread, "warning")[-1].message
    assert run_job(spread, env_url, sampler) == 0
    assert not running_workers()
    assert played(spread) == played(alone)
    steps, expected = (events_of(run, "step") for run in (spread, alone))
    assert [(s.step, s.stage, s.reward, s.totals) for s in steps] == [
        (s.step, s.stage, s.reward, s.totals) for s in expected
    ]
