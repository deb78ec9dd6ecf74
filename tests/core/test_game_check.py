"""What a job is told of its games: refusals, warnings, and their descriptions."""

import pytest

from scrimmage import JobError, JobSpec
from scrimmage.cli.games import _show_game, _show_list
from scrimmage.remote.game_check import (
    accept_stage,
    accepted_games,
    check_job,
    check_job_fits_games,
    evaluation_opponent,
)
from scrimmage.remote.game_warnings import game_warnings
from scrimmage.schema.env import GameCheck, GameInfo, OptionProblem

TABLE = GameInfo(id="table", players=3, scripts=["random"], default_script=None)


def job(**fields):
    return JobSpec.parse({"game": "table", **fields})


def refusal(check, *arguments):
    with pytest.raises(JobError) as raised:
        check(*arguments)
    return dict(raised.value.problems)


@pytest.mark.parametrize(
    ("facts", "warned"),
    [
        ({}, {}),
        ({"checked": "played", "longest": 100}, {}),
        ({"checked": "unchecked"}, {"unchecked_game": "table is unchecked"}),
        ({"checked": "unchecked", "unsound": "Silence wins."}, {"unsound_game": "Silence wins."}),
        ({"longest": 101}, {"long_game": "set sampling.max_turns to 101"}),
    ],
)
def test_a_doubtful_game_is_warned_of_once(facts, warned):
    game = TABLE.model_copy(update=facts)
    warnings = game_warnings(job(game=["table", "table"]), {"table": game, "table#2": game})
    assert [warning.code for warning in warnings] == list(warned)
    assert all(warned[warning.code] in warning.message for warning in warnings)


STAGES = [{"options": {"size": size}, "until": {"steps": 5}} for size in (1, 2)]
HARDNESS = {"name": "pool", "draw": "hardness"}


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({"curriculum": STAGES, "training": {"steps": 10}}, ["long_curriculum"]),
        ({"curriculum": STAGES, "training": {"steps": 11}}, []),
        ({"opponent": HARDNESS, "training": {"steps": 10}}, ["small_pool"]),
        ({"opponent": HARDNESS, "training": {"steps": 11}}, []),
        ({"opponent": HARDNESS | {"pool_size": 1}}, ["small_pool"]),
        ({"opponent": HARDNESS, "curriculum": STAGES, "training": {"steps": 0}}, []),
    ],
)
def test_a_job_too_short_for_its_settings_is_warned(fields, codes):
    assert [warning.code for warning in game_warnings(job(**fields), {"table": TABLE})] == codes


@pytest.mark.parametrize("facts", [{}, {"players": 2}, {"stateful": True}, {"seeded": False}])
def test_adaptive_sampling_is_warned_of_where_it_does_not_apply(facts):
    spec = job(training={"puzzle_sampling": "adaptive"})
    warnings = game_warnings(spec, {"table": GameInfo(id="table", **facts)})
    assert [warning.code for warning in warnings] == ["uniform_puzzles"] * len(facts)


def test_a_count_of_players_at_the_top_is_pointed_to_the_game():
    message = refusal(JobSpec.parse, {"game": "table", "players": 3})["players"]
    assert message.startswith("Should be a list.")
    assert "game.players" in message


def test_a_script_that_is_no_default_is_used_only_when_named():
    assert evaluation_opponent(job(), TABLE) == "base"
    assert evaluation_opponent(job(), GameInfo(id="duel", scripts=["a", "b"])) == "a"
    games = {"table": TABLE}
    problems = refusal(check_job_fits_games, job(warm_start={"episodes": 8}), games)
    assert "Set it to random" in problems["warm_start.script"]
    named = job(warm_start={"episodes": 8, "script": "random"}, evaluation={"opponent": "random"})
    check_job_fits_games(named, games)


def test_the_opponent_of_a_game_for_three_is_checked():
    problems = refusal(check_job_fits_games, job(opponent="randm"), {"table": TABLE})
    assert "Did you mean 'random'" in problems["opponent.name"]


@pytest.mark.parametrize(
    ("game", "field"),
    [
        ({"id": "table", "players": 9}, "game.players"),
        ([{"id": "table", "players": 9}], "game.mixture.0.players"),
        ({"id": "table", "options": {"players": 9}}, "game.options.players"),
    ],
)
def test_a_wrong_count_is_refused_where_it_was_written(game, field):
    check = GameCheck(problems=[OptionProblem(field="options.players", message="No.")])
    assert refusal(accepted_games, job(game=game), [check]) == {field: "No."}


def test_each_stage_is_checked_by_the_env(env_url):
    options = [{"word_length": 99}, {"word_length": 3}, {"word_lenght": 4}]
    stages = [{"options": each, "until": {"steps": 1}} for each in options]
    problems = refusal(check_job, job(game="wordle", curriculum=stages), env_url)
    assert list(problems) == [
        "curriculum.0.options.word_length",
        "curriculum.2.options.word_lenght",
    ]
    assert list(check_job(job(game="wordle", curriculum=stages[1:2]), env_url)) == ["wordle"]


def test_an_option_that_a_stage_makes_wrong_is_blamed_on_the_stage():
    spec = job(curriculum=[{"options": {"size": 2}, "until": {"steps": 1}}])
    check = GameCheck(problems=[OptionProblem(field="options.mines", message="Too many.")])
    assert "game.options.mines" in refusal(accept_stage, spec, 0, check)["curriculum.0.options"]


def test_games_says_how_far_each_was_checked(capsys):
    checks = {"checked": "played", "random_score": 0.25, "random_win_rate": 0.2, "longest": 7}
    facts = {"player_counts": [3, 4, 5], "revision": 2, "corrections": ["A tie [b]was[/b] a win."]}
    game = TABLE.model_copy(update=checks | facts)
    _show_list([game, GameInfo(id="luck", checked="played", unsound="Silence wins.")], False)
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert rows[2:4] == ["table 3 to 5 played* 0.25", "luck 1 unsound"]
    _show_game(game)
    shown = capsys.readouterr().out
    for words in ("3 to 5 (3 unless", "scores 0.25, wins 20%", "Revision: 2", "- A tie [b]was"):
        assert words in shown
