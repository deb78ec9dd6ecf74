import json
import subprocess
import sys

from scrimmage.cli import display
from scrimmage.cli.score_table import score_tables
from scrimmage.schema import events
from scrimmage.schema.results import Result, Transcript, TurnText
from tests.api.harness import RESULT, step, transcript
from tests.api.long_job import evaluation
from tests.support import SCRIMMAGE


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "scrimmage", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pydantic", "httpx", "fastapi", "celery", "textarena"}
    for name in ("train", "up", "validate", "submit", "jobs", "show", "logs", "cancel", "download"):
        assert f" {name} " in done.stdout


def test_validate_prints_the_whole_job_or_what_is_wrong(tmp_path):
    (tmp_path / "job.yaml").write_text("game: wordle")
    command = [*SCRIMMAGE, "validate", tmp_path / "job.yaml"]
    good = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(good.stdout)["training"]["lora"]["rank"] == 16
    bad = subprocess.run(
        [*command, "--set", "game.options.guesses=0"], capture_output=True, text=True
    )
    assert (bad.returncode, bad.stdout) == (1, "")
    assert bad.stderr.startswith("Error: game.options.guesses: ")


def test_model_text_stays_text_in_the_terminal():
    move = "[bold]x[/] \x1b[2J"
    turn = TurnText(observation="", move=move, invalid=True)
    sample = Transcript(
        stage="final", step=1, game="g", split="test", seed=0, final_observation="", outcome="loss",
        score=0, reward=0, reward_parts={}, turns=[turn],
    )  # fmt: skip
    result = Result(
        model="m", game="g", steps=1, best_step=1, stop_reason="completed", evaluations=[], gain={},
        sample=sample,
    )  # fmt: skip
    with display.console.capture() as shown:
        display.follow([events.Warned(code="c", message=move)])
        display.show_result(result)
    assert shown.get().count(r"[bold]x[/] \x1b[2J") == 2


def test_a_comparison_is_held_out_only_if_it_is_for_both_players():
    fresh = evaluation(0, "final")
    taught = fresh.model_copy(update={"held_out": False})
    with display.console.capture() as shown:
        display.console.print(score_tables("wordle", [("a", taught), ("b", fresh)], []))
    assert "not held out" in shown.get()


def test_a_run_shows_its_stages_and_revision_and_why_its_game_stopped():
    began = events.StageBegan(stage=1, stages=3, step=4, options={"size": 4}, reason="win_rate")
    facts = {"stop_reason": "turn_limit", "seat": 2, "role": "Doctor", "opponent": "base"}
    sample = transcript("final", 1, 0, "forfeit").model_copy(update=facts)
    with display.console.capture() as shown:
        display.follow([began, step(5, stage=1)])
        display.show_result(RESULT.model_copy(update={"sample": sample, "revisions": {"g": 2}}))
    for words in (
        'Stage 2 of 3 has the options {"size": 4}. The last one reached its win rate.',
        "Step 5/100 stage 2 reward",
        "forfeit at sampling.max_turns, as player 2 (Doctor), against base",
        "Played on revision 2 of g.",
    ):
        assert words in " ".join(shown.get().split())
