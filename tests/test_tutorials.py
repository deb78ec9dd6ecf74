"""The local tutorials, followed from their Markdown. tests/cluster follows the cluster's."""

import pytest

from scrimmage.run_folder import RunFolder
from tests.tutorials import follow, sections, tiny_settings

pytestmark = pytest.mark.slow


@pytest.fixture
def followed(tmp_path, tiny_model):
    substitution = tiny_settings(
        tiny_model,
        training={"steps": 1},
        sampling={"max_tokens_per_turn": 10},  # this model spells words letter by letter
        evaluation={"episodes": 2},
    )

    def followed(page, run):
        steps = sections(page)
        steps.pop("Set up", None)  # `make setup` has made the environment that runs this test
        output = follow(tmp_path, *steps.values(), substitution=substitution)
        result = RunFolder(tmp_path / "runs" / run).read_result()
        assert result.steps == 1
        assert "Over warm start" in output
        return output, result

    return followed


def test_a_first_run(followed):
    output, _ = followed("first-run.md", "guess")
    _, watched = output.split("The adapter is in runs/guess/adapter")
    assert "Guess my number" in watched


def test_your_own_dataset(followed):
    output, result = followed("own-dataset.md", "tickets")
    assert result.evaluations[-1].held_out
    *_, reply = output.split("Loading the model...")
    assert reply.strip()


def test_your_own_game(followed):
    _, result = followed("own-game.md", "largest")
    assert result.evaluations[-1].held_out
    assert result.sample.turns[0].observation.count(",") == 4


def test_self_play(followed):
    output, result = followed("self-play.md", "self-play")
    assert {evaluation.opponent for evaluation in result.evaluations} == {"random"}
    assert "A round robin of tic-tac-toe" in output
