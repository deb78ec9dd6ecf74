import json
import subprocess

import pytest

from scrimmage.process.children import module_command
from scrimmage.schema.env import GameInfo, Position
from scrimmage_env import limits
from tests.env.support import episode, error_code

JSON = {"Content-Type": "application/json"}


def test_a_result_has_every_field_of_the_wire_type(env):
    [result] = env.play(episode("wordle", "[crane]", options={"secret": " MOIST "}))
    assert result == Position.model_validate(result).model_dump()
    assert result["observation"] == "X X X X X"


@pytest.mark.parametrize(
    ("bad", "code", "words"),
    [
        (episode("Wordel"), "unknown_game", "Did you mean 'wordle'?"),
        (episode("Debate-v0"), "game_unavailable", "paid LLM API"),
        (episode("wordle", options={"gueses": 3}), "bad_options", "Did you mean 'guesses'?"),
        (episode("wordle", options={"guesses": "many"}), "bad_options", "be a whole number."),
        (episode("wordle", script="consistant"), "unknown_script", "Did you mean 'consistent'?"),
        (episode("wordle", "?", "?", "?"), "game_over", "ended at move 2"),
        (episode("wordle", seed=-1), "over_limit", "seed"),
        (episode("wordle", seed=2**63), "over_limit", "seed"),
        (episode("wordle", "x" * 200_001), "over_limit", "200000 characters"),
        (episode("wordle", *[""] * 2001), "over_limit", "2000 moves"),
        (episode("wordle", options={"secret": "x" * 5000}), "over_limit", "4096 bytes"),
    ],
)
def test_an_unplayable_episode_leaves_the_rest_of_its_batch(env, bad, code, words):
    first, result, last = env.play(episode("wordle"), bad, episode("countdown", seed=2**63 - 1))
    assert error_code(result) == code
    assert words in result["error"]["message"]
    assert "5-letter" in first["observation"]
    assert "<answer>" in last["observation"]


@pytest.mark.parametrize("unit", ["[", "[ ", "<think>", "</think>", "<answer>", "[a", "= 1"])
def test_the_longest_moves_are_judged_within_the_time_limit(env, unit):
    move = unit * (limits.MAX_MOVE_CHARACTERS // len(unit))
    games = ["wordle", "guess-the-number", "countdown", "ConnectFour-v0"]
    assert all(result["invalid"] for result in env.play(*(episode(game, move) for game in games)))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"episodes": [{"game": "wordle"}]}', "episodes.0.seed: Field required"),
        (b'{"episodes": [{"game": "wordle", "seed": 1, "split": "dev"}]}', "'train', 'eval'"),
        (b'{"episodes": [{"game": "wordle", "seed": NaN}]}', "isn't valid JSON"),
        (b'{"episodes": [{"game": "\\ud800", "seed": 1}]}', "isn't valid JSON"),
        (b"[" * 100_000, "recursion limit"),
        (json.dumps({"episodes": [dict.fromkeys(range(10**5))]}), "keys are game, options"),
        (b"\xff", "isn't valid JSON"),
        (b'{"episodes": [%b]}' % b",".join([b'{"game":"wordle","seed":1}'] * 4097), "4096"),
    ],
    ids=range(8),
)
def test_a_malformed_request_is_told_what_is_wrong(env, body, words):
    response = env.http.post("/v1/play", content=body, headers=JSON)
    assert response.status_code == 422
    assert words in response.json()["error"]["message"]


def test_a_body_that_is_not_labelled_json_is_told_so(env):
    assert "Content-Type" in env.http.post("/v1/play", data={"episodes": "[]"}).text


def test_a_body_over_the_limit_is_refused(env):
    body = b" " * (limits.MAX_BODY_BYTES + 1)
    assert env.http.post("/v1/play", content=body, headers=JSON).status_code == 413
    assert env.http.post("/v1/play", content=iter([body]), headers=JSON).status_code == 413


def test_games_are_listed_with_what_a_job_is_checked_against(env):
    games = {name: GameInfo(**game) for name, game in env.games().items()}
    assert [game.held_out for game in list(games.values())[:3]] == [True, True, False]
    assert games["wordle"].options_schema["properties"]["guesses"]["maximum"] == 30
    assert games["wordle"].move_tool["function"]["parameters"]["required"] == ["guess"]
    assert games["TicTacToe-v0"].players == 2
    assert all(game.available == (game.reason is None) for game in games.values())


def test_options_are_checked_field_by_field(env):
    def fields(game, **options):
        return [problem["field"] for problem in env.check(game, **options)["problems"]]

    assert fields("wordle", guesses=0, secret="zzzzz") == ["options.guesses", "options.secret"]
    assert fields("wordle", guesses=True, word_length=4) == ["options.guesses"]
    assert fields("countdown", target=3) == ["options"]
    assert fields("chess") == fields("Debate-v0") == ["id"]
    assert env.check("wordle")["game"]["held_out"]
    assert not env.check("wordle", secret="train")["game"]["held_out"]


def test_metrics_count_results_and_take_no_label_from_a_caller(env):
    wins = env.metric("results_total", game="guess-the-number", result="win")
    requests = env.metric("request_seconds_count", route="/v1/play", status="200")
    env.play(episode("guess-the-number", "[7]", options={"secret": 7}), episode("made-up"))
    env.http.get("/made-up")
    assert env.metric("results_total", game="guess-the-number", result="win") == wins + 1
    assert env.metric("request_seconds_count", route="/v1/play", status="200") == requests + 1
    assert "made-up" not in env.http.get("/metrics").text
    assert all(sample.name.startswith("scrimmage_env_") for sample in env.samples())


def test_schemathesis_finds_no_server_error_or_schema_mismatch(env, tmp_path):
    kinds = ["status_code", "content_type", "response_schema"]
    checks = ",".join(["not_a_server_error", *(f"{kind}_conformance" for kind in kinds)])
    command = module_command("schemathesis.cli", "run", f"{env.url}/openapi.json")
    command += ["--checks", checks, "--max-examples", "30", "--generation-deterministic"]
    command += ["--suppress-health-check", "all", "--request-timeout", "120"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 6" in done.stdout


def test_a_puzzle_is_named_before_its_end_only_when_asked(env):
    game = {"game": "guess-the-number", "options": {"secret": 7}}
    hidden, named, ended = env.play(
        episode(**game), episode(**game, name_puzzle=True), episode(**game) | {"actions": ["[7]"]}
    )
    assert hidden["puzzle"] is None
    assert named["puzzle"] == ended["puzzle"] is not None
