import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimmage_env.moves import last_bracketed, without_thinking
from tests.env.support import position


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("<think>[apple]</think>[crane]", "[crane]"),
        ("[crane]<think>or [apple]</think>", "[crane]"),
        ("<THINK>\r\n[apple]\r\n</THINK>\r\n[crane]", "[crane]"),
        ("[crane] <think>cut off at [apple]", "[crane]"),
        ("the template opened it [apple]</think>[crane]", "[crane]"),
        ("<think>[apple]</think>", ""),
        ("<think>a<think>b</think>[apple]</think>", ""),
        ("1 < 2 [crane]", "1 < 2 [crane]"),
    ],
)
def test_thinking_is_dropped(text, kept):
    assert without_thinking(text) == kept


@given(st.lists(st.sampled_from(["<think>", "</think>", "<think>SECRET", "<thi", "nk>", "x"])))
def test_nothing_that_follows_an_opening_tag_survives(pieces):
    kept = without_thinking("".join(pieces))
    assert "SECRET" not in kept
    assert "think>" not in kept


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("not [a] but [b].", "[b]"),
        ("so [place () {(0,1): [F0]}] then", "[place () {(0,1): [F0]}]"),
        ("a stray [ and then [b] and ]x", "[ and then [b] and ]"),
        ("[b] and [", "[b]"),
        ("] nothing [", None),
    ],
)
def test_the_last_outer_bracket_is_the_move(text, move):
    assert last_bracketed(text) == move


@pytest.mark.parametrize(
    ("game", "action", "played"),
    [
        ("wordle", "not [apple] but [ CRANE ]<think>[pains]</think>", "[crane]"),
        ("wordle", "[zzzzz]", "[zzzzz]"),
        ("wordle", "crane", None),
        ("guess-the-number", "[09]9]8", "[9]"),
        ("guess-the-number", "[21]", "[21]"),
        ("guess-the-number", "999", None),
        ("tic-tac-toe", "The centre: [ 5 ]", "[5]"),
        ("tic-tac-toe", "[10]", "[10]"),
        ("tic-tac-toe", "", None),
        ("countdown", "So <answer>2 * 3</answer>.", "2*3"),
        ("countdown", "2 * 3", None),
        ("TicTacToe-v0", "not [0] but [ 4 ]", "[4]"),
    ],
)
def test_a_game_says_which_move_it_read(game, action, played):
    assert position(game, [action]).played == played
