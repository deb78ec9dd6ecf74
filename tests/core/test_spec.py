import re
import subprocess
import sys
from functools import reduce
from operator import getitem

import pytest

from scrimmage import JobError, JobSpec
from scrimmage.remote.game_check import check_job, check_job_fits_games
from scrimmage.schema.env import GameInfo
from scrimmage.spec.trl_names import ADVICE
from tests.env.support import require_data_of
from tests.support import ROOT


def problems(job):
    with pytest.raises(JobError) as refusal:
        JobSpec.parse(job)
    return dict(refusal.value.problems)


def adapting(names):
    return {"training": {"lora": {"target_modules": names}}}


def test_only_the_game_is_required():
    spec = JobSpec(game="wordle")
    assert (spec.model, spec.game.id, spec.warm_start.episodes) == ("Qwen/Qwen3-1.7B", "wordle", 0)
    assert JobSpec.model_validate_json(spec.model_dump_json()) == spec
    assert "game: wordle" in problems({})["game"]


def test_text_as_people_type_it_is_accepted():
    spec = JobSpec(name="👩\u200d🔬 Zoë", game=" wordle ", training={"schedule": "Cosine"})
    assert (spec.game.id, spec.training.schedule) == ("wordle", "cosine")


def test_a_loss_and_its_layers_may_be_written_briefly(tmp_path):
    (tmp_path / "job.yaml").write_text("game: wordle\ntraining: {loss: DAPO}")
    loss = JobSpec.from_file(tmp_path / "job.yaml", ["training.loss.kl=0.1"]).training.loss
    assert (loss.type, loss.clips, loss.kl) == ("dapo", (0.2, 0.28), 0.1)
    overrides = ["training.loss={clip_high: 1, kl: 0.1}", "training.loss=gspo"]
    shown = JobSpec.from_file(tmp_path / "job.yaml", overrides).every_field()["training"]["loss"]
    assert shown == {"type": "gspo", "clip_low": 3e-4, "clip_high": 4e-4, "kl": 0.1, "entropy": 0}
    for names, read in [("v_proj, q_proj", ("q_proj", "v_proj")), ("All-Linear", None)]:
        assert JobSpec(game="wordle", **adapting(names)).training.lora.target_modules == read


def test_a_reply_needs_room_after_its_thought_and_stop_strings_that_can_be_met():
    assert JobSpec(game="wordle", sampling={"stop": "\n"}).sampling.stop == ("\n",)
    for sampling, advice in [
        ({"max_thinking_tokens": 256}, "leaves no room for a move"),
        ({"stop": ["]", ""]}, "at least 1 character"),
    ]:
        assert advice in " ".join(problems({"game": "wordle", "sampling": sampling}).values())


def test_dr_grpo_leaves_advantages_unscaled_unless_the_job_says():
    def scale(**training):
        sent = JobSpec(game="wordle", training=training).model_dump(exclude_unset=True)
        return JobSpec.parse(sent).training.advantage_scale

    assert (scale(), scale(loss="dr_grpo")) == ("group", "none")
    assert scale(loss="dr_grpo", advantage="Group") == "group"


def test_advice_on_trls_names_points_to_fields_that_exist():
    fields = JobSpec(game="wordle").every_field()
    for path in re.findall(r"(?<=')[a-z_.]+(?=')|\w+\.[\w.]*\w", " ".join(ADVICE.values())):
        reduce(getitem, path.split("."), fields)
    assert JobSpec.parse(fields).every_field() == fields


def test_rewards_are_laid_over_the_defaults():
    spec = JobSpec(game="wordle", rewards={"greens": 0.1, "score": 0})
    assert spec.rewards == {"win": 1, "score": 0, "invalid": -0.1, "forfeit": -0.1, "greens": 0.1}


@pytest.mark.parametrize(
    ("changes", "field", "advice"),
    [
        ({"trainig": {}}, "trainig", "Did you mean 'training'?"),
        ({"Training": {}}, "Training", "Did you mean 'training'?"),
        ({"steps": 5}, "steps", "Did you mean 'training.steps'?"),
        ({"training": {"lora": {"rnk": 4}}}, "training.lora.rnk", "Did you mean 'rank'?"),
        ({"training": {"steps": -1}}, "training.steps", "greater than or equal to 0"),
        ({"training": {"steps": True}}, "training.steps", "not true or false"),
        ({"training": {"steps": "many"}}, "training.steps", "Should be a whole number."),
        ({"training": {"steps": 1.5}}, "training.steps", "Should be a whole number."),
        ({"training": {"steps": None}}, "training.steps", "Should be a whole number."),
        ({"sampling": {"temperature": "hot"}}, "sampling.temperature", "Should be a number."),
        ({"rewards": {"win": [1]}}, "rewards.win", "Should be a number."),
        ({"evaluation": {"base": "maybe"}}, "evaluation.base", "Should be true or false."),
        ({"training": {"num_generations": 1}}, "training.num_generations", "equal to 2"),
        ({"training": {"learning_rate": float("nan")}}, "training.learning_rate", "finite"),
        ({"game": []}, "game", "at least one"),
        ({"game": ["wordle", {"id": "a", "wieght": 2}]}, "game.mixture.1.wieght", "'weight'?"),
        ({"game": [{"id": "a", "weight": 0}]}, "game.mixture.0.weight", "greater than"),
        (
            {"game": {"id": "a", "mixture": ["b"]}},
            "game",
            "no id, options, file or players of its own",
        ),
        ({"evaluation": {"opponent": "Self"}}, "evaluation.opponent", "can't be compared"),
        ({"evaluation": {"episodes": 0, "patience": 1}}, "evaluation.patience", "above 0"),
        ({"training": 5}, "training", "mapping"),
        ({"sampling": {"top_p": 0.9}}, "sampling.top_p", "top_p can't be used"),
        ({"sampling": {"top_k": 20}}, "sampling.top_k", "Lower sampling.temperature"),
        ({"sampling": {"temperature": 0}}, "sampling.temperature", "greater than"),
        (
            {"sampling": {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}},
            "sampling.chat_template_kwargs",
            "Remove it",
        ),
        (
            {"rewards": dict.fromkeys(["win", "score", "invalid", "forfeit"], 0)},
            "rewards",
            "nothing",
        ),
        ({"training": {"loss": "sapo"}}, "training.loss.type", "'cispo' or 'gspo'"),
        ({"training": {"loss": {"kl": -1}}}, "training.loss.kl", "greater than or equal to 0"),
        ({"training": {"loss": {"clip_high": 0}}}, "training.loss.clip_high", "rounding errors"),
        ({"training": {"kl": 0.1}}, "training.kl", "'training.loss.kl'?"),
        ({"training": {"loss": {"Beta": 0.1}}}, "training.loss.Beta", "'training.loss.kl'"),
        ({"training": {"epsilon": 0.2}}, "training.epsilon", "'training.loss.clip_low'"),
        ({"warm_start": {"num_train_epochs": 3}}, "warm_start.num_train_epochs", "epochs,"),
        ({"loss_type": "dapo"}, "loss_type", "'training.loss.type'"),
        ({"training": {"scale_rewards": 0}}, "training.scale_rewards", "training.advantage.scale"),
        ({"training": {"lora": {"r": 8}}}, "training.lora.r", "'training.lora.rank'"),
        (adapting([]), "training.lora.target_modules", "list is empty"),
        ({"training": {"loss.type": "dapo"}}, "training.loss.type", "`loss: {type: ...}`"),
        ({"training": {"loss": {"name": "dapo"}}}, "training.loss.name", "'type'?"),
        ({"training": {"lora": False}}, "training.lora", "`lora: null`"),
        ({"training": {"lora": {"task_type": "X"}}}, "training.lora.task_type", "Remove it"),
        (adapting(["q_proj", "lm_head"]), "training.lora.target_modules", "lm_head can't"),
        (adapting(".*proj"), "training.lora.target_modules", "not patterns"),
        ({"name": "two\nlines"}, "name", "one line"),
        ({"init_from": "two\nlines"}, "init_from", "one line"),
    ],
)
def test_a_refusal_names_the_field_and_the_cure(changes, field, advice):
    assert advice in problems({"game": "wordle"} | changes)[field]


def test_every_number_in_a_job_is_bounded():
    def numbers(schema):
        if isinstance(schema, dict):
            if schema.get("type") in ("integer", "number"):
                yield schema
            # These are passed on as they are, and never computed with.
            passed_on = ("chat_template_kwargs", "labels")
            inner = (value for key, value in schema.items() if key not in passed_on)
            yield from numbers(list(inner))
        elif isinstance(schema, list):
            for part in schema:
                yield from numbers(part)

    found = list(numbers(JobSpec.model_json_schema()))
    assert len(found) > 15
    for number in found:
        assert {"minimum", "exclusiveMinimum"} & number.keys(), number
        assert {"maximum", "exclusiveMaximum"} & number.keys(), number


def test_a_job_must_fit_its_game():
    spec = JobSpec(game="chess", rewards={"gren": 1}, warm_start={"episodes": 1})
    with pytest.raises(JobError) as refusal:
        check_job_fits_games(spec, {"chess": GameInfo(id="chess", players=2, signals=["greens"])})
    found = dict(refusal.value.problems)
    assert found.keys() == {"rewards.gren", "warm_start.episodes"}
    assert "Did you mean 'greens'?" in found["rewards.gren"]


FULL = {"training": {"lora": None}}


@pytest.mark.parametrize(
    ("job", "field", "advice"),
    [
        ({"game": "wordle", "opponent": "pool"}, "opponent", "for one player"),
        ({"game": "wordle", "evaluation": {"opponent": "base"}}, "evaluation.opponent", "for one"),
        ({"game": "wordle", "evaluation": {"script": "best"}}, "evaluation.script", "no such"),
        ({"game": "tic-tac-toe", "opponent": "perfct"}, "opponent.name", "'perfect'?"),
        ({"game": "tic-tac-toe", "opponent": "pool"} | FULL, "opponent.name", "one set of weights"),
        ({"game": "TicTacToe-v0"} | FULL, "evaluation.opponent", "one set of weights"),
        ({"game": ["wordle", "cuntdown"]}, "game.mixture.1.id", "'countdown'?"),
        ({"game": ["wordle", {"id": "countdown", "weight": 0.001}]}, "evaluation.episodes", "few"),
    ],
)
def test_a_combination_that_cannot_work_is_refused(env_url, job, field, advice):
    with pytest.raises(JobError) as refusal:
        check_job(JobSpec.parse(job), env_url)
    assert advice in dict(refusal.value.problems)[field]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_every_example_is_a_job_that_the_env_accepts(path, env_url):
    spec = JobSpec.from_file(path)
    for game_id in spec.game.by_name:
        require_data_of(game_id)
    assert check_job(spec, env_url).keys() == spec.game.by_name.keys()


def test_the_job_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/job_reference.py"])
    assert generated == (ROOT / "docs/reference/job-reference.md").read_bytes()
