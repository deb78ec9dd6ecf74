import json
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from scrimmage.cli import games, play
from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port
from tests.support import ROOT, SCRIMMAGE

app = typer.Typer()
app.command()(games.games)
app.command()(play.play)


@pytest.fixture
def run(env_url):
    def run(*arguments, typed=None, url=env_url):
        command = [*arguments, "--env-url", url]
        return CliRunner().invoke(app, command, input=typed, catch_exceptions=False).output

    return run


def test_a_person_plays_on_an_env_started_for_them():
    command = [*SCRIMMAGE, "play", "countdown", "--set", "numbers=[2,3,4]", "--set", "target=24"]
    shown = subprocess.check_output(command, input=b" <answer>2x3x4</answer> \r\n").decode()
    assert "Make 24 from 2, 3, 4" in shown
    assert "Result: win, score 1.00" in shown


@pytest.mark.slow
def test_a_person_is_shown_the_tools_and_how_to_call_one(run):
    example = '{"name": "find", "arguments": {"customer": "..."}}'
    file = ROOT / "examples/tools/refunds.py"
    shown = run("play", str(file), typed=f"{example}\n" + "no idea\n" * 20)
    assert "  refund(order: integer): Refund an order.\n" in shown
    assert f"type a line such as {example}\n" in shown


def test_a_script_can_be_watched(run):
    shown = run("play", "guess-the-number", "--script", "bisect", "--seed", "3")
    assert "--seed" not in shown
    assert "> [1" in shown
    assert "Result: win" in shown


def test_two_people_take_turns_and_their_text_stays_text(run):
    typed = "\x1b[2Jhello\n" + "[cooperate]\n" * 200
    shown = run("play", "IteratedPrisonersDilemma-v0", typed=typed)
    assert "To play it again, add --seed" in shown
    assert "[Player 0] \\x1b[2Jhello" in shown
    assert "Player 1: draw" in shown


def test_a_script_fills_the_other_seats_unseen(run):
    typed = "".join(f"[{cell}]\n" for cell in range(25))
    shown = run("play", "ThreePlayerTicTacToe-v0", "--opponent", "random", typed=typed)
    assert shown.count("Player 0> ") > 1
    assert "Player 1> " not in shown
    assert "You are Player 1" not in shown
    assert "Player 2: " in shown


def test_games_are_listed_and_described(run):
    short, whole = run("games"), run("games", "--all")
    assert "guess-the-number" in short
    assert "Debate-v0" not in short
    assert "paid" in whole
    assert ("2048-v0-3x3" in short, "2048-v0-3x3" in whole) == (False, True)
    assert short.endswith(games.LEGEND + "\n")
    assert "2 to 6" in run("games", "countdown")
    assert json.loads(run("games", "--json"))["data"][0]["id"] == "wordle"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["games", "wordel"], "Did you mean 'wordle'?"),
        (["play", "wordle", "--set", "guesses=0"], "options.guesses"),
        (["play", "wordle", "--set", "guesses"], "KEY=VALUE"),
        (["play", "wordle", "--split", "dev"], "train, eval or test"),
        (["play", "countdown", "--opponent", "solver"], "for one player"),
        (["play", "tic-tac-toe", "--opponent", "randm"], "Did you mean 'random'?"),
        (["play", "wordle"], "input ended"),
    ],
)
def test_mistakes_get_advice(run, arguments, advice):
    with pytest.raises(ScrimmageError, match=advice):
        run(*arguments)


def test_an_env_that_is_down_is_named(run):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(ScrimmageError, match=f"No Scrimmage env answers at {url}"):
        run("games", url=url)
