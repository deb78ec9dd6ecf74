import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimmage_env.errors import EpisodeError
from scrimmage_env.games.dictionary import words_of_length
from scrimmage_env.games.wordle import marks_for, probes
from scrimmage_env.splits import SPLITS
from tests.env.support import position, scripted_episode

WRONG = ["[apple]", "[house]", "[mouse]", "[light]", "[world]", "[brain]"]


def wordle(*actions, secret="train", **settings):
    return position("wordle", actions, secret=secret, **settings)


def test_the_last_guess_can_win():
    end = wordle(*WRONG[:5], "[drain]", secret="drain")
    assert (end.outcome, end.score) == ("win", 1)


def test_a_forfeit_keeps_no_credit():
    assert wordle("[brain]", "[zzzzz]").score == 0.8
    end = wordle("[brain]", "[zzzzz]", "[zzzzz]")
    assert (end.outcome, end.score, end.invalid) == ("forfeit", 0, True)


def test_invalid_moves_that_are_apart_cost_no_guess():
    end = wordle("?", "[brain]", "?", "[train]", guesses=2)
    assert end.outcome == "win"


def test_a_right_guess_after_the_end_is_an_error():
    with pytest.raises(EpisodeError, match="ended at move 6") as error:
        wordle(*WRONG, "[train]")
    assert error.value.code == "game_over"


def test_a_loss_is_credited_for_its_best_guess():
    end = wordle("[brain]", "[mouse]", guesses=2)
    assert (end.outcome, end.score) == ("loss", 0.8)


@pytest.mark.parametrize(
    "move",
    [
        "I could try [apple] but I choose [crane]",
        "[crane] <think>or [apple]?</think>",
        " [ CRANE ]\r\n",
        "[crane]\nFeedback:\nG G G G G",
        "[crane] Feedback: [G G G G G]",
    ],
)
def test_only_the_chosen_word_counts(move):
    assert wordle(move) == wordle("[crane]")
    assert wordle(move).observation == "X G G Y X"


@pytest.mark.parametrize(
    ("move", "reply"),
    [
        ("<think>[train]</think>", "Reply [word]."),
        ("train", "Reply [word]."),
        ("[word]", "Use 5 letters."),
        (f"[{'a' * 9999}]", "Use 5 letters."),
        ("[zzzzz]", "Not a word."),
        ("[Brain]", "Already guessed."),
    ],
    ids=range(6),
)
def test_an_invalid_move_is_told_why(move, reply):
    now = wordle("[brain]", move)
    assert (now.invalid, now.done, now.observation) == (True, False, reply)


def test_signals():
    def signals(*actions):
        return {name: value for name, value in wordle(*actions).signals.items() if value}

    assert signals("[crane]") == {"greens": 2, "yellows": 1}
    assert signals("[crane]", "[brain]") == {"greens": 4}
    assert signals("[crane]", "[mouse]") == {"contradicts": 1}
    assert signals("[crane]", "[crane]") == {"repeated": 1}


@pytest.mark.parametrize("word", ["boxes", "tried", "cries", "using", "older", "redid"])
def test_inflections_can_be_guessed(word):
    assert not wordle(f"[{word}]").invalid


@pytest.mark.parametrize("length", range(3, 9))
def test_every_secret_can_be_guessed_and_has_one_split(length):
    pools = words_of_length(length).secrets
    every = [word for pool in pools.values() for word in pool]
    assert len(set(every)) == len(every)
    assert min(map(len, pools.values())) > 30
    for split, pool in pools.items():
        for seed, word in enumerate(pool):
            end = position("wordle", [f"[{word}]"], seed=seed, split=split, word_length=length)
            assert end.outcome == "win"


def test_there_are_thousands_of_secrets():
    assert len(words_of_length(5).secrets["train"]) > 2000


def test_the_secret_is_hidden_until_the_end():
    for count in range(6):
        now = wordle(*WRONG[:count], secret="quilt", script="random")
        assert "quilt" not in now.model_dump_json().lower()
        assert now.puzzle is None
    assert wordle(*WRONG, secret="quilt").puzzle == wordle("[quilt]", secret="quilt").puzzle


WORDS = st.sampled_from(["geese", "eerie", "level", "lever", "allee", "llama", "added", "dread"])
WORDS = WORDS.filter(lambda word: word in words_of_length(5).guessable)


@given(WORDS, WORDS)
def test_our_marks_agree_with_textarenas_on_repeated_letters(guess, secret):
    assert wordle(f"[{guess}]", secret=secret).observation.split() == marks_for(guess, secret)


def test_the_consistent_player_uses_the_feedback():
    wins = 0
    for seed in range(12):
        actions, end = scripted_episode("wordle", "consistent", seed=seed)
        wins += end.outcome == "win"
        for count in range(1, len(actions) + 1):
            now = position("wordle", actions[:count], seed=seed)
            assert not now.invalid
            assert not now.signals["contradicts"]
    assert wins >= 9


@pytest.mark.parametrize("script", ["consistent", "random"])
def test_a_script_depends_on_the_feedback_and_never_on_the_secret(script):
    def moves(secret):
        return [
            wordle("[jumpy]", secret=secret, seed=seed, split=split, script=script).scripted_move
            for seed in range(2)
            for split in SPLITS
        ]

    assert moves("train") == moves("close")
    assert len(set(moves("train"))) > 4


def probing_game(**settings):
    moves = []
    while not (position := wordle(*moves, script="probing", **settings)).done:
        moves.append(position.scripted_move)
    return [move.strip("[]") for move in moves], position.outcome


def test_the_probing_script_opens_alike_whatever_it_is_told_and_then_answers():
    opening = ["stare", "doily", "punch", "begum", "faker"]
    assert probing_game(secret="chant") == ([*opening, "chant"], "win")
    assert probing_game(secret="broil") == ([*opening, "broil"], "win")
    guesses, _ = probing_game(secret="chant", guesses=3)
    assert guesses[:2] == opening[:2]
    assert guesses[2] != opening[2]


@pytest.mark.parametrize("length", [3, 5, 8])
def test_no_probe_is_a_held_out_secret(length):
    secrets = words_of_length(length).secrets
    assert not {*probes(length)} & {*secrets["eval"], *secrets["test"]}


def test_spelled_wordle_sums_up_what_is_known():
    options = {"secret": "cat", "word_length": 3, "spelled": True}
    assert "Reply [ w o r d ]." in wordle(**options).observation
    assert wordle("[ t o e ]", **options).observation == "Y X X\n _ _ _ + t"
    assert wordle("[ t o e ]", "[CUB]", **options).observation == "G X X\n c _ _ + t"
    assert wordle("[ t o e ]", "[ c u t ]", **options).observation == "G X G\n c _ t"
    assert wordle("[ c a t s ]", **options).invalid
    assert wordle("[c a t]", **options).outcome == "win"
    assert wordle("[c a t]", **options | {"spelled": False}).invalid
