"""What a job that goes on from another takes from it."""

import pytest

from scrimmage.errors import JobError
from scrimmage.runs.sources import named_weights, problems, will_keep
from scrimmage.spec import JobSpec
from scrimmage.spec.resume import scores_compare, with_source_settings

JOB = "job-0123456789ab"
SOURCE = JobSpec.parse(
    {
        "model": "acme/small",
        "game": {"id": "wordle", "options": {"guesses": 8}},
        "init_from": JOB,
        "rewards": {"greens": 0.1},
        "training": {"steps": 50, "loss": {"type": "dapo", "clip_high": 0.3, "kl": 0.1}},
    }
)


def resumed(**fields):
    return JobSpec.parse(with_source_settings({"resume_from": JOB, **fields}, SOURCE))


def test_what_is_left_out_is_the_sources_but_not_its_own_source():
    assert resumed() == SOURCE.model_copy(update={"init_from": None, "resume_from": JOB})
    job = resumed(training={"steps": 80}, game={"options": {"word_length": 4}})
    assert job.training == SOURCE.training.model_copy(update={"steps": 80})
    assert job.game.options == {"guesses": 8, "word_length": 4}


def test_another_game_or_loss_leaves_the_old_ones_options_behind():
    assert resumed(game="wordle").game == SOURCE.game
    assert resumed(game="hangman").game.options == {}
    assert resumed(game=["wordle", "hangman"]).game.label == "wordle + hangman"
    assert resumed(game={"mixture": ["wordle", "hangman"]}).game.options == {}
    loss = resumed(training={"loss": "centered"}).training.loss
    assert (loss.type, loss.kl, loss.clip_high) == ("centered", 0.1, None)


def test_null_restores_a_default_but_still_means_full_weights():
    assert "greens" not in resumed(rewards={"greens": None}).rewards
    assert resumed(training={"lora": None}).training.lora is None


def test_trls_terms_win_over_inherited_steps():
    assert resumed(training={"dataset_size": 800}).training.steps == 100


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"resume_from": f"{JOB}@5"}, "resume_from", "init_from"),
        ({"init_from": JOB}, "resume_from", "not both"),
        ({"training": 5}, "training", "mapping"),
        ({"training": {"steps": 1001, "keep_every": 1}}, "training.keep_every", "Raise"),
        ({"players": ["base"]}, "players", "kind: eval"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(fields, field, words):
    with pytest.raises(JobError, match=words) as refusal:
        resumed(**fields)
    assert [problem.field for problem in refusal.value.problems] == [field]


@pytest.mark.parametrize(
    ("fields", "compares"),
    [
        ({"training": {"learning_rate": 0.1}, "evaluation": {"every": 3, "patience": 2}}, True),
        ({"game": {"options": {"guesses": 6}}}, False),
        ({"rewards": {"win": 2}}, False),
        ({"seed": 1}, False),
        ({"vllm": {"max_model_len": 64}}, False),
        ({"sampling": {"prompt": "Think."}}, False),
        ({"evaluation": {"episodes": 64}}, False),
        ({"evaluation": {"temperature": 0}}, False),
        ({"evaluation": {"opponent": "base"}}, False),
    ],
)
def test_scores_compare_only_when_they_are_measured_alike(fields, compares):
    assert scores_compare(resumed(**fields), SOURCE) == compares


@pytest.mark.parametrize(
    ("field", "fields", "words"),
    [
        ("resume_from", {"model": "acme/large"}, "trained acme/small"),
        ("resume_from", {"training": {"lora": {"alpha": 8}}}, "or use init_from"),
        ("resume_from", {"training": {"lora": {"rank": 8}}}, "rank 16"),
        ("resume_from", {"training": {"lora": None}}, "Leave it out."),
        ("init_from", {"training": {"lora": {"alpha": 8}}}, None),
        ("init_from", {"training": {"lora": {"rank": 8}}}, "rank 16"),
        ("opponent.name", {"training": {"lora": {"rank": 8}}}, None),
        ("evaluation.opponent", {"model": "acme/large"}, "trained acme/small"),
        ("players.0", {"model": "acme/large"}, None),
    ],
)
def test_weights_must_fit_their_use(field, fields, words):
    found = problems(resumed(**fields), field, SOURCE)
    assert [words in problem.message for problem in found] == ([True] if words else [])


def test_named_opponents_are_told_from_scripts_and_take_a_slot_each():
    def job(training, evaluation):
        fields = {"game": "nim", "opponent": training, "evaluation": {"opponent": evaluation}}
        return JobSpec.parse(fields)

    assert not named_weights(job("perfect", "base"))
    assert list(named_weights(job("runs/a", f"{JOB}@3"))) == [
        "opponent.name",
        "evaluation.opponent",
    ]
    slots = [job(*pair).opponent_slots for pair in ((JOB, JOB), (JOB, "a@1"), ("pool", JOB))]
    assert slots == [1, 2, 5]


def test_the_steps_that_a_job_will_keep():
    job = JobSpec.parse({"game": "wordle", "training": {"steps": 5, "keep_every": 2}})
    assert [step for step in range(9) if will_keep(job, step)] == [2, 4, 5]
    assert [step for step in range(99) if will_keep(SOURCE, step)] == [50]
