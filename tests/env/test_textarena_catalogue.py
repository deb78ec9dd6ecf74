"""The catalogue says what the games' modules say, and what playing them shows."""

import ast
import os
import subprocess
import sys
from math import sqrt

import pytest
import pytest_asyncio

from scrimmage_env.conformance import pages, playouts, survey
from scrimmage_env.conformance.playouts import LAZY, mean_score, play_out
from scrimmage_env.conformance.suite import two_replicas
from scrimmage_env.textarena.catalogue import NEEDS_NEWER_PYTHON, catalogue
from scrimmage_env.textarena.inspection import (
    NEWER_PYTHON,
    can_inspect,
    inspect_id,
    registered_ids,
    source_of,
)
from scrimmage_env.textarena.modules import rules_of
from tests.env.support import episode, error_code, require, require_nltk_data
from tests.env.textarena.support import ONLY_NEWER, Table, game_class
from tests.support import ROOT

SERVED = [entry for entry in catalogue().values() if entry.reason is None]
GAMES = sorted({entry.game for entry in SERVED})
OLD_PYTHON = sys.version_info < (3, 12)
STRATEGIES = {("ConnectFour", "one-move")}
"""Lazy play that rightly beats a random player, who never blocks."""


def ids_of(game):
    return [entry for entry in SERVED if entry.game == game]


def test_the_catalogue_has_every_id_as_its_module_has_it():
    require_nltk_data()
    assert list(catalogue()) == registered_ids()
    for game_id in filter(can_inspect, catalogue()):
        listed, fresh = catalogue()[game_id], inspect_id(game_id)
        found = {"random_play", "problem", *([] if fresh.reason else ["reason"])}
        assert listed.model_dump(exclude=found) == fresh.model_dump(exclude=found), "Run the survey"


def test_an_id_is_played_to_its_end_at_every_count_or_says_why_not():
    assert len(SERVED) >= 205
    for entry in SERVED:
        assert (set(entry.random_play) == set(entry.counts)) != bool(entry.problem), entry.id


def test_the_docs_show_the_catalogue():
    entries, docs = list(catalogue().values()), ROOT / "docs/reference"
    tables = (docs / "textarena.md").read_text().partition(pages.TABLES_START)[2]
    assert tables == pages.tables(entries)
    assert (docs / pages.CORRECTIONS_PAGE).read_text() == pages.corrections(entries)


def test_games_that_call_a_paid_api_are_not_served():
    paid = {entry.game for entry in catalogue().values() if "paid" in (entry.reason or "")}
    assert paid == {"Debate", "GuessWho", "ScenarioPlanning", "TwentyQuestions"}


def test_the_env_tells_how_sound_a_game_is_at_the_count_asked_for(env):
    entry, info = catalogue()["LiarsDice-v0"], env.check("LiarsDice-v0", players=4)["game"]
    assert (info["players"], info["player_counts"]) == (4, sorted(entry.counts))
    assert (info["revision"], info["corrections"]) == (entry.revision, entry.corrections)
    assert info["random_score"] == entry.random_play[4].score < entry.random_play[2].score
    assert info["checked"] in ("played", "verified")
    assert (info["scripts"][-1], info["default_script"]) == ("random", None)


def test_chess_is_served_wherever_it_parses(env):
    listed, [opening] = env.games()["Chess-v0"], env.play(episode("Chess-v0"))
    refused = (False, NEEDS_NEWER_PYTHON, "game_unavailable")
    got = (listed["available"], listed["reason"], error_code(opening))
    assert got == (refused if OLD_PYTHON else (True, None, None))


@pytest.mark.skipif(not OLD_PYTHON, reason="they all parse here")
@pytest.mark.parametrize("game", sorted(NEWER_PYTHON))
def test_a_game_said_to_need_a_newer_python_does(game):
    with pytest.raises(SyntaxError, match="f-string"):
        ast.parse(source_of(f"{game}-v0"))


def test_the_survey_marks_an_id_unchecked_at_the_count_where_it_fails(monkeypatch):
    def crash(match, *_):
        raise KeyError("odd")

    entry = inspect_id("LiarsDice-v0").model_copy(update={"player_counts": [2, 3]})
    monkeypatch.setattr(survey, "MOST_GAMES", 2)
    monkeypatch.setitem(LAZY, "silence", crash)
    survey.play(entry)
    assert (entry.checked(2), entry.random_play[3].games) == ("unchecked", 2)
    assert entry.problem.startswith("KeyError('odd') at env/test_textarena_catalogue.py")
    assert entry.problem.endswith("(silence play, 2 at the table, seed 0)")


def test_the_command_prints_what_each_policy_earns(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["playouts", "TicTacToe-v0", "--games", "4"])
    playouts.main()
    printed = capsys.readouterr().out
    assert "random: score 0.500" in printed
    assert "silence: score 0.000, 2 to 3 moves: 4 forfeit" in printed


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def replicas():
    with two_replicas() as replicas:
        yield replicas


@pytest.mark.slow
@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("game", GAMES)
async def test_a_game_conforms_and_each_of_its_ids_plays_to_the_end(game, replicas):
    for entry in ids_of(game):
        kind, counts = game_class(entry.id), sorted(entry.random_play)
        for players in {*counts[:1], *counts[-1:]}:
            assert play_out(kind, players, 0).problem is None, (entry.id, players)
        assert await survey.conformance_problem(replicas, entry.id) is None, entry.id


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_lazy_play_earns_no_more_than_random_play(game):
    entry = ids_of(game)[0]
    kind, random = game_class(entry.id), entry.random_play[entry.players]
    games = min(32, max(4, 400 // random.longest))
    for policy in LAZY:
        count = games // 4 if policy == "every-option" else games  # the next test is sharper
        played = [play_out(kind, entry.players, seed, policy) for seed in range(count)]
        assert [playout.problem for playout in played if playout.failed] == [], policy
        if policy == "silence" and entry.players == 1:
            assert mean_score(played) == 0
        if not entry.unsound and (game, policy) not in STRATEGIES:
            # A score's deviation is at most a half, so this allows two standard errors.
            assert mean_score(played) <= random.score + 1 / sqrt(count), policy


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_naming_many_moves_is_naming_the_last(game):
    entry = ids_of(game)[0]
    plain, greedy = Table(entry.id), Table(entry.id)
    if not rules_of(game).move:
        pytest.skip("its moves are free text, or come several at a time")
    while not plain.done and len(plain.history) < 60:
        *others, last = (plain.scripted() for _ in range(4))
        alone = plain.play(last)
        among = greedy.play(" ".join([*others, last]) if "[" in last else last)
        # What a player says is passed on, and so may differ.
        differing = {"observation"} if entry.chat else set()
        assert among.model_dump(exclude=differing) == alone.model_dump(exclude=differing)


@pytest.mark.slow
@pytest.mark.skipif(not OLD_PYTHON, reason="this Python plays them itself")
def test_the_games_for_a_newer_python_pass_their_tests_on_it():
    python = ROOT / ".tools/newer-python/bin/python"
    require(python.exists(), "run `make newer-python`")
    command = [python, "-m", "pytest", "-qrp", "-m", "", "tests/env/textarena", __file__]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {ONLY_NEWER: "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
    for game in NEWER_PYTHON:
        assert f"plays_to_the_end[{game}]" in done.stdout
