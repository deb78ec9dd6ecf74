import os
import subprocess

import pytest

from scrimmage.process.children import module_command
from scrimmage_env.conformance.suite import Examiner, two_replicas
from scrimmage_env.runtime.registry import BUILT_IN

FLAWS = {
    "process": "another transcript",
    "global generator": "another transcript",
    "meddling script": "another transcript",
    "endless": "hadn't ended",
    "big score": "score must lie in [0, 1]",
    "nan": "score must lie in [0, 1]",
    "text score": "raised TypeError",
    "signal": "signals must be declared",
    "odd move": "raised ValueError at",
    "bad script": "which is invalid. The game answered",
    "shared puzzles": "train and eval share a puzzle",
}


async def test_sound_games_pass_and_each_flaw_is_found(plug_in_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", plug_in_path)
    with two_replicas() as replicas:

        async def problem(game_id, **options):
            return await Examiner(replicas, game_id, options).find_problem()

        for game_id in [*BUILT_IN, "KuhnPoker-v0", "ThreePlayerTicTacToe-v0", "flawed-duel"]:
            assert await problem(game_id) is None
        assert await problem("flawed") is None
        for flaw, words in FLAWS.items():
            assert words in (await problem("flawed", flaw=flaw) or ""), flaw
        assert "what the other wrote" in await problem("flawed-duel", flaw="eavesdropping")


@pytest.mark.parametrize(
    ("game_id", "status", "verdict"),
    [("sort-letters", 0, "conforms"), ("not-installed", 1, "No module named 'no_such_module'")],
)
def test_authors_can_run_it(plug_in_path, game_id, status, verdict):
    done = subprocess.run(
        module_command("scrimmage_env.conformance", game_id),
        env=os.environ | {"PYTHONPATH": plug_in_path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert verdict in done.stdout
