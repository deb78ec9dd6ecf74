"""A dataset as a game of one move, from a single episode to a whole job."""

import json
from collections import Counter
from contextlib import AsyncExitStack, nullcontext
from types import SimpleNamespace

import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.graders import Grading
from scrimmage.run_folder import RunFolder
from scrimmage.runs.inputs import Inputs
from scrimmage.runs.origin import Origin, has_head_start, inherited_puzzles
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.results import Input
from scrimmage.spec import JobSpec
from scrimmage.storage import locate
from scrimmage_trainer.clients.dataset import MAX_OFF_SCALE, DatasetEnv
from scrimmage_trainer.errors import UnscoredError
from scrimmage_trainer.job.carry_over import carry_over
from scrimmage_trainer.job.feedback import record_hardness
from scrimmage_trainer.rollout.env_routes import RoutedEnv
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.evaluate import evaluate
from scrimmage_trainer.rollout.groups import GroupQueue, Plan
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.storage.run_state import RunState
from tests.support import SCRIMMAGE, tiny_job
from tests.tiny_model import tiny_tokenizer
from tests.trainer.helpers import events_of, run_command, says, train_command
from tests.trainer.in_process import new_run, run_job, transcripts_of


def chat(number):
    turns = ["Be brief.", "Add 1 to 1.", "2", f"Add 1 to {number}.", f"{number + 1}"]
    roles = ["system", "user", "assistant", "user", "assistant"]
    return [{"role": role, "content": text} for role, text in zip(roles, turns, strict=True)]


@pytest.fixture
async def runner_of(tmp_path):
    """On 30 chats, with no sampler."""
    rows = (json.dumps({"messages": chat(number)}) for number in range(30))
    (file := tmp_path / "chats.jsonl").write_text("\n".join(rows))
    async with AsyncExitStack() as stack:

        async def make(**job):
            spec = JobSpec.parse({"dataset": {"file": str(file)}, **job})
            (inputs := Inputs(locate(tmp_path / "inputs"))).gather(spec)
            grading = await stack.enter_async_context(Grading(spec.effective_grader))
            env = RoutedEnv(spec, {"dataset": DatasetEnv(spec, inputs, tmp_path, grading, print)})
            connected = ConnectedEnv(spec, env, await env.describe())
            return connected.runner(None, tiny_tokenizer(), [], 2048, int)

        yield make


async def test_a_chat_reaches_the_model_as_messages_and_only_its_answer_is_imitated(runner_of):
    runner, tokenizer = await runner_of(), tiny_tokenizer()
    (turn,) = (await runner.play("train", 0, Script("answer", imitated=True))).turns
    *asked, answer = chat(int(turn.move) - 1)
    prompt = tokenizer.apply_chat_template(asked, tokenize=False, add_generation_prompt=True)
    assert tokenizer.decode(turn.context) == prompt
    assert tokenizer.decode(turn.reply.ids) == f"{answer['content']}<|im_end|>"


async def test_adaptive_sampling_passes_over_rows_that_are_always_right(runner_of):
    training = {"puzzle_sampling": "adaptive", "num_generations": 2, "groups_per_step": 4}
    runner = await runner_of(training=training | {"steps": 40, "max_staleness": 0})

    def asked(observation):
        return int(observation.strip(".").split()[-1])

    def model_policy(_, __, draws, *___):
        async def policy(prompt, position):
            number = asked(position.observation)
            slips = number % 2 and draws[1]
            return await says(runner, "no" if slips else str(number + 1))(prompt, position)

        return policy

    runner.model_policy, runner.sampler = model_policy, SimpleNamespace(holding=nullcontext)
    state, played = RunState(), Counter()
    queue = GroupQueue(runner, 0, 0, 0, print, Plan(puzzle_streaks=state.puzzle_streaks))
    for step in range(40):
        await queue.use("now", step)
        groups = await queue.next_step()
        record_hardness(runner.spec, state, groups)
        played.update(asked(group.trajectories[0].turns[0].observation) for group in groups)
    await queue.close()
    easy, hard = ([played[row] for row in played if row % 2 == odd] for odd in (0, 1))
    assert len(state.puzzle_streaks) == len(easy) > 0
    assert max(easy) < min(hard)
    assert len(played) == runner.games["dataset"].puzzles["train"]


async def test_a_pass_is_a_win_and_the_parts_are_signals(runner_of):
    def part(operation):
        sides = {"input": "{{ sample.output_text }}", "reference": "{{ item.reference_reply }}"}
        return {"type": "string_check", "operation": operation, **sides}

    parts = {"exact": part("eq"), "within": part("like")}
    grader = {"type": "multi", "graders": parts, "calculate_output": "(exact + within) / 2"}
    runner = await runner_of(grader=grader, rewards={"within": 1})
    answer = (await runner.play("test", 0, Script("answer"))).turns[0].move
    replies = [f"<think>Hm.</think>{answer}", f"So {answer}", f"<think>{answer}</think>"]
    right, wordy, silent = [await runner.play("test", 0, says(runner, text)) for text in replies]
    assert [(e.outcome, e.score, e.invalid_rate) for e in (right, wordy, silent)] == [
        ("win", 1, 0),
        ("loss", 0.5, 0),
        ("loss", 0, 1),
    ]
    assert wordy.turns[0].signals == {"exact": 0, "within": 1}
    assert wordy.final_observation.endswith(f"Reference: {answer}")


async def test_a_failed_grader_scores_nothing_and_the_warm_start_calls_none(runner_of):
    question = [{"role": "user", "content": "{{ sample.output_text }}"}]
    grader = {"type": "score_model", "model": "judge", "input": question, "retries": 0}
    runner = await runner_of(grader=grader)
    assert isinstance(await runner.play("train", 0, says(runner, "2")), UnscoredError)
    assert isinstance(await runner.play("test", 0, Script("answer")), UnscoredError)
    assert (await runner.play("train", 0, Script("answer", imitated=True))).turns


async def test_a_grader_that_cannot_grade_wrong_replies_fails_the_job(runner_of):
    sides = {"input": "{{ sample.output_text }}", "reference": "{{ item.reference_reply }}"}
    parts = {"right": {"type": "string_check", "operation": "eq", **sides}}
    grader = {"type": "multi", "graders": parts, "calculate_output": "right / right"}
    runner = await runner_of(grader=grader)
    for seed in range(MAX_OFF_SCALE):
        assert isinstance(await runner.play("train", seed, says(runner, "no")), UnscoredError)
    with pytest.raises(ScrimmageError, match=r"9 replies can't be used.*calculate_output"):
        await runner.play("train", 0, says(runner, "no"))


async def test_an_evaluation_scores_no_row_twice(runner_of):
    runner = await runner_of(evaluation={"episodes": 100})
    card, _ = await evaluate(runner, Script("answer"), "script", 0, int)
    rows = runner.games["dataset"].puzzles["test"]
    assert (card.summary.episodes, card.summary.distinct_puzzles) == (rows, rows)
    assert (card.summary.win_rate, card.summary.held_out) == (1, True)


def test_a_resumed_job_keeps_its_scores_only_if_the_files_have_the_same_content():
    def job(name, digest):
        spec = JobSpec.parse({"dataset": {"file": name}})
        return spec, {"dataset.file": Input(name=name, sha256=digest, size=1)}

    spec, inputs = job("a.csv", "1")
    origin = Origin(spec=spec, seen=SeenPuzzles(), head_start=False, inputs=inputs)
    theirs = RunState(step=1, rewards={1: 0.5})
    assert carry_over(theirs, origin, *job("moved.csv", "1")).rewards == theirs.rewards
    assert carry_over(theirs, origin, *job("a.csv", "2")).rewards == {}


def test_a_jobs_warm_start_file_is_a_head_start_that_may_show_any_puzzle(tmp_path):
    (file := tmp_path / "chats.jsonl").write_text(json.dumps({"messages": chat(1)}))
    spec = JobSpec.parse({"game": "wordle", "warm_start": {"file": str(file)}})
    Inputs((run := RunFolder(tmp_path / "run")).inputs).gather(spec)
    assert has_head_start(run, spec)
    assert inherited_puzzles(run).any_game


LETTERS = """
def grade(sample, item):
    if item["broken"]:
        raise OSError("no such shelf")
    return (1 + sum(map(ord, sample["output_text"])) % 99) / 100
"""


def test_a_job_trains_on_what_its_grader_could_grade(tmp_path, tiny_model, sampler):
    files = {"file": range(40), "test_file": range(100, 106)}
    for name, numbers in files.items():
        rows = (json.dumps({"n": n, "broken": n % 2 == 0}) for n in numbers)
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
    dataset = {name: str(tmp_path / f"{name}.jsonl") for name in files} | {"prompt": "{{ item.n }}"}
    said = {"type": "string_check", "operation": "ne", "input": "{{ sample.output_text }}"}
    parts = {"letters": {"type": "python", "source": LETTERS}, "said": said | {"reference": "no"}}
    grader = {"type": "multi", "graders": parts, "calculate_output": "letters * said", "retries": 0}
    job = tiny_job(tiny_model, game="dataset", dataset=dataset, grader=grader)
    job |= {"warm_start": {}, "rewards": {"letters": 1, "said": 0.5}}
    job["training"]["steps"] = 2
    Inputs((run := new_run(tmp_path / "run", job)).inputs).gather(run.read_job().spec)
    assert run_job(run, None, sampler) == 0

    steps = events_of(run, "step")
    assert sum(step.unscored for step in steps) == steps[-1].totals.unscored_episodes > 0
    for step in steps:
        assert step.unscored % job["training"]["num_generations"] == 0
        # Were an unscored episode taken for 0, `said` would be less.
        assert step.reward_parts["said"] == pytest.approx(0.5)
        assert step.reward_parts["letters"] == pytest.approx(step.mean_score)
    assert all(int(each.turns[0].observation) % 2 for each in transcripts_of(run, "rollout"))
    base, *_, final = run.read_result().evaluations
    for scored in base, final:
        assert (scored.episodes, scored.unscored) == (3, 3)
    scores = [each.score for each in transcripts_of(run, "final")]
    assert final.mean_score == pytest.approx(sum(scores) / 3)
    warned = [event.message for event in events_of(run, "warning") if event.code == "unscored"]
    assert "OSError: no such shelf" in warned[0]


@pytest.mark.slow
def test_a_model_learns_from_a_spreadsheet(tmp_path, tiny_model, sampler):
    def save(name, numbers):
        rows = [f"{number} {'ab'[number % 2] * 3};[{number % 2}]" for number in numbers]
        (tmp_path / name).write_text("\r\n".join(["\ufeffText;Label", *rows]))

    save("train.csv", range(302))
    save("test.csv", range(300, 320))
    files = {"file": "train.csv", "test_file": "test.csv"}
    dataset = files | {"prompt": "{{ item.text }}", "answer": "{{ item.label }}"}
    job = tiny_job(tiny_model, dataset=dataset, evaluation={"episodes": 50}, game="dataset")
    job["sampling"]["temperature"], job["evaluation"]["temperature"] = 1.5, 0
    served = ["--vllm-server-url", sampler.url, "--adapters-dir", sampler.adapters_dir]
    done = run_command(train_command(tmp_path, job, *served))
    assert done.returncode == 0, done.stderr

    run = RunFolder(tmp_path / "run")
    base, *_, final = run.read_result().evaluations
    assert (final.episodes, final.distinct_puzzles, final.held_out) == (20, 20, True)
    assert base.win_rate == 0 and final.win_rate >= 0.8
    assert {"test_overlap", "few_rows"} <= {event.code for event in events_of(run, "warning")}
    trained = [int(each.turns[0].observation.split()[0]) for each in transcripts_of(run, "rollout")]
    assert trained and max(trained) < 300

    save("seen.csv", range(20))
    changed = ["--set", f"dataset.test_file={tmp_path / 'seen.csv'}"]
    done = run_command([*SCRIMMAGE, "eval", tmp_path / "run", *changed, *served, "--json"])
    assert done.returncode == 0, done.stderr
    assert not json.loads(done.stdout)["scores"][0]["evaluation"]["held_out"]
