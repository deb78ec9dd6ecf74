"""The corrections to TextArena's games for one player."""

import random
import re
from itertools import product

import pytest

from tests.env.textarena.support import Table


def end(table):
    return table.position.outcome, table.position.score


def stall(table, *moves):
    """How many turns the game lasts when these are played in rotation."""
    turns = 0
    while not table.done:
        assert not table.play(moves[turns % len(moves)]).invalid
        turns += 1
    return turns


@pytest.mark.parametrize(
    ("game_id", "reason"),
    [
        ("Countdown-v0", "Invalid action format"),
        ("Cryptarithm-v0", "Bad action format"),
        ("ThreeCardMonte-v0", "Bad action"),
    ],
)
def test_an_invalid_move_is_explained(game_id, reason):
    table = Table(game_id)
    assert f"Reason: {reason}" in table.play("?").observation
    assert reason in table.play("?").observation
    assert end(table) == ("forfeit", 0)


@pytest.mark.parametrize(
    ("game_id", "move"),
    [
        ("Bandit-v0", "[red]"),
        ("Countdown-v0", "[0 1 +]"),
        ("LightsOut-v0", "[0 1]"),
        ("Mastermind-v0", "[1 2 3 4]"),
        ("Secretary-v0", "[continue]"),
    ],
)
def test_a_note_after_the_move_does_not_lose_it(game_id, move):
    position = Table(game_id).play(f"{move} [my best try]")
    assert (position.played, position.invalid) == (move, False)


def test_the_fifteen_puzzle_is_won_by_solving_it():
    table = Table("FifteenPuzzle-v0")
    table.env.board[:] = [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12], [13, 14, None, 15]]
    table.play("[left]")
    assert end(table) == ("win", 1)


def test_fifteen_puzzle_tiles_moved_out_of_place_cost_credit():
    table = Table("FifteenPuzzle-v0")
    table.env.initial_board = [[2, 3, 4, 1], [5, 6, 7, 8], [9, 10, 11, 12], [13, 14, 15, None]]
    table.env.board[:] = [[1, 2, 3, 4], [6, 5, 7, 8], [9, 10, 11, 12], [13, 14, 15, None]]
    assert stall(table, "[right]", "[left]") == 200
    assert end(table) == ("loss", 0.5)


def test_frozen_lake_ends_itself_on_move_100():
    table = Table("FrozenLake-v0")
    table.state["grid"][0][1] = " "
    assert stall(table, "[right]", "[left]") == 100
    assert end(table) == ("loss", 0)


def test_frozen_lake_names_the_real_corners():
    names = {(0, 0): "top-left", (0, 3): "top-right", (3, 0): "bottom-left", (3, 3): "bottom-right"}
    tables = [Table("FrozenLake-v0-random", seed) for seed in range(12)]
    assert {table.state["player_pos"] for table in tables} == set(names)
    for table in tables:
        start, goal = names[table.state["player_pos"]], names[table.state["goal_pos"]]
        assert f"start ({start}) to the goal ({goal})" in table.seen(0)


def test_six_wrong_words_lose_at_hangman():
    table = Table("Hangman-v0")
    assert "5 tries left" in table.play("[zzz]").observation
    assert stall(table, "[zzz]") == 5
    assert end(table) == ("loss", 0)


def test_the_right_word_wins_at_hangman_on_the_last_try():
    table = Table("Hangman-v0")
    table.play(*["[zzz]"] * 5, f"[{table.state['target_word']}]")
    assert end(table) == ("win", 1)


def test_no_hangman_secret_has_a_hyphen():
    env = Table("Hangman-v0").env
    env.word_list = ["Jean-Pierre"] * 9 + ["cat"]
    env.reset(1, seed=0)
    assert env.state.game_state["target_word"] == "cat"


def test_2048_on_nine_cells_can_be_won():
    table = Table("2048-v0-3x3")
    assert "reach a 512 tile" in table.seen(0)
    table.state["board"] = [[256, 256, 0], [0, 0, 0], [0, 0, 0]]
    table.play("[left]")
    assert end(table) == ("win", 1)


@pytest.mark.parametrize(("points", "credit"), [(1024, 0.25), (10**6, 0.625)])
def test_2048_never_gives_full_credit_for_a_loss(points, credit):
    table = Table("2048-v0-3x3")
    table.state.update(score=points, board=[[2, 4, 8], [8, 16, 32], [0, 64, 128]])
    table.play("[left]")
    assert end(table) == ("loss", credit)


def test_only_the_best_button_is_paid():
    means = Table("Bandit-v0").state["ground_truth"]
    for button in means:
        table = Table("Bandit-v0")
        assert stall(table, f"[{button}]") == 21
        best = button == max(means, key=means.get)
        assert end(table) == (("win", 1) if best else ("loss", 0))
        assert ("Correct" in table.position.observation) == best


def test_the_bandit_asks_for_the_answer_only_after_the_last_press():
    table = Table("Bandit-v0")
    assert "invalid" in table.play(*["[red]"] * 19, "[mauve]").observation
    assert "exhausted" not in table.seen(0)
    assert "exhausted" in table.play("[red]").observation


def test_a_drawn_hand_of_blackjack_scores_half():
    table = Table("Blackjack-v0")
    for mine in ["A", "K", "K", "K", "9"]:
        table.state.update(player_hand=["K♠", f"{mine}♥"], dealer_hand=["Q♠", "Q♥"])
        table.play("[Stand]")
    assert end(table) == ("loss", 0.5)


@pytest.mark.parametrize(("target", "credit"), [(532, 0), (200, 0.8)])
def test_countdown_pays_only_for_coming_near(target, credit):
    table = Table("Countdown-v0")
    table.env.target = target
    stall(table, "[0 1 +]")  # which makes 190
    assert end(table) == ("loss", pytest.approx(credit))


def letters_of(table):
    cells = product(range(len(table.state["board"])), repeat=2)
    letters = [(row, column, table.state["solution"][row][column]) for row, column in cells]
    return [f"[{row} {column} {letter}]" for row, column, letter in letters if letter != "."]


@pytest.mark.parametrize("game_id", ["Crosswords-v0", "Crosswords-v0-hardcore"])
def test_crossword_clues_give_the_place_and_length_but_not_the_word(game_id):
    env = Table(game_id).env
    for seed in range(200):
        env.reset(1, seed)
        game = env.state.game_state
        assert list(game["placed_words"]) == list(game["clues"])
        for word, clue in game["clues"].items():
            assert re.findall(r"\((\d+) letters", clue) == [str(len(word))]
            assert word.lower() not in re.findall(r"\w+", clue.removesuffix("letters)").lower())


def test_crossword_guesses_are_played_in_order_up_to_a_wrong_one():
    table = Table("Crosswords-v0")
    right = letters_of(table)
    wrong = f"{right[4][:-2]}x]"
    assert not table.play(" ".join([*right[:4], wrong, *right[4:]])).invalid
    assert stall(table, wrong) == 29
    assert end(table) == ("loss", 4 / len(right))


def test_a_crossword_can_be_filled_in_on_the_last_turn():
    table = Table("Crosswords-v0")
    right = letters_of(table)
    assert table.play(right[0], right[0]).invalid
    table.play(*[f"{right[1][:-2]}x]"] * 28, " ".join(right[1:]))
    assert end(table) == ("win", 1)


def test_stalling_earns_nothing_at_a_cryptarithm():
    table = Table("Cryptarithm-v0")
    moves = [f"[{letter} {digit}]" for digit, letter in enumerate("SENDMOR", 1)]
    assert stall(table, *moves) == 100
    assert end(table) == ("loss", 0)


def test_guess_the_number_allows_ten_guesses():
    table = Table("GuessTheNumber-v0")
    wrong = [f"[{number}]" for number in range(1, 21) if number != table.state["game_number"]]
    assert stall(table, *wrong) == 10


def test_lights_out_deals_again_when_the_scramble_undoes_itself(monkeypatch):
    real, draws = random.randint, [6, *[0] * 12]  # six presses of one corner
    Table("LightsOut-v0")
    monkeypatch.setattr(random, "randint", lambda *ends: draws.pop(0) if draws else real(*ends))
    assert any(map(any, Table("LightsOut-v0").state["grid"]))
    assert not draws


def test_lights_out_shows_a_true_percentage():
    table = Table("LightsOut-v0")
    table.state["grid"][:] = [[False] * 5 for _ in range(5)]
    table.env._initial_on = 6
    assert "50.0% complete" in table.play("[0 0]").observation


def cells_of(table):
    grids = table.env.game_board_solution.values()
    rows = [row for grid in grids for row in grid.items()]
    return [(row, column, mark) for row, marks in rows for column, mark in marks.items()]


@pytest.mark.parametrize("mark", ["X", "O"])
def test_one_mark_everywhere_earns_nothing_at_a_logic_puzzle(mark):
    table = Table("LogicPuzzle-v0")
    cells = [f"{row} {column}" for row, column, _ in cells_of(table)]
    table.play(*[f"[{cell} {mark}]" for cell in cells])
    other = "XO".replace(mark, "")
    assert stall(table, f"[{cells[0]} {other}]", f"[{cells[0]} {mark}]") == 12
    assert end(table) == ("loss", 0)


def test_a_turn_of_a_logic_puzzle_is_one_mark():
    table = Table("LogicPuzzle-v0")
    table.play(" ".join("[{} {} {}]".format(*cell) for cell in cells_of(table)))
    assert table.seen(0).count("is valid") == 1


@pytest.mark.parametrize("game_id", ["Mastermind-v0", "Mastermind-v0-extreme"])
def test_the_example_in_mastermind_is_a_legal_guess(game_id):
    table = Table(game_id)
    assert not table.play(re.search(r"\[[\d ]+\]", table.seen(0))[0]).invalid


def cells_with(table, mine):
    cells = product(range(table.env.rows), range(table.env.cols))
    return [(row, column) for row, column in cells if (table.env.grid[row][column] < 0) == mine]


def test_a_mine_ends_the_game():
    table = Table("Minesweeper-v0")
    table.play("[3 3]")
    assert not table.play("[{} {}]".format(*cells_with(table, mine=True)[0])).invalid
    assert end(table) == ("loss", 0)


def test_minesweeper_is_won_by_the_safe_cells_and_never_by_the_first():
    for seed in range(150):
        table = Table("Minesweeper-v0-small", seed)
        assert not table.play("[2 2]").done
        assert len(cells_with(table, mine=True)) == 5
        for row, column in cells_with(table, mine=False):
            if not table.env.revealed[row][column]:
                table.play(f"[{row} {column}]")
        assert end(table) == ("win", 1)


def test_failed_moves_reach_the_limit_of_klondike():
    table = Table("Klondike-v0")
    assert stall(table, "[move W T²]") == 200
    assert end(table) == ("loss", 0)


def test_klondike_shows_what_was_done_before_a_failed_action():
    assert "Stock: 23 cards" in Table("Klondike-v0").play("[draw, move F1 F2]").observation


@pytest.mark.parametrize(
    ("move", "ending"),
    [
        ("[move W F4]", ("win", 1)),
        ("[move W F4, draw]", ("win", 1)),
        ("[forfeit]", ("loss", 51 / 52)),
    ],
)
def test_klondike_scores_the_share_of_cards_home(move, ending):
    table = Table("Klondike-v0")
    game = table.env.klondike
    cards = sorted(game.deck, key=lambda card: (card.suit, card.rank))
    game.foundations = [cards[start : start + 13] for start in range(0, 52, 13)]
    game.stock, game.tableau, game.waste = [], [[]] * 7, [(game.foundations[3].pop(), True)]
    table.play(move)
    assert end(table) == ending


HOLDEM = "UltimateTexasHoldem-v0"
FOLD = ("[check]", "[check]", "[fold]")


def test_holdem_ends_when_a_round_cannot_be_paid_for():
    table = Table(HOLDEM)
    assert stall(table, *FOLD) == 18 * 3
    assert end(table) == ("loss", 100 / 2000)


def test_holdem_plays_its_last_round_out():
    table = Table(HOLDEM)
    table.state["chips"] = 1900
    assert stall(table, *FOLD) == 30 * 3
    assert end(table) == ("loss", 450 / 2000)


@pytest.mark.parametrize(
    ("chips", "best", "ending"), [(1900, True, ("win", 1)), (100, False, ("loss", 0))]
)
def test_holdem_ends_at_the_showdown_that_decides_it(chips, best, ending):
    table = Table(HOLDEM)
    cards = [{"rank": rank, "suit": "♠♥♦♣"[at % 4]} for at, rank in enumerate("AAKK2479J")]
    mine, theirs = (cards[:2], cards[2:4]) if best else (cards[2:4], cards[:2])
    table.state.update(chips=chips, player_hand=mine, dealer_hand=theirs, community_cards=cards[4:])
    table.play("[4x]", "[skip]", "[skip]")
    assert end(table) == ending


def test_holdem_forfeits_only_invalid_moves_in_a_row():
    table = Table(HOLDEM)
    assert not table.play("[fold]", "[check]", "[fold]").done
    assert table.play("[fold]").outcome == "forfeit"


def test_the_holdem_prompt_gives_the_real_payouts_and_ending():
    prompt = Table(HOLDEM).seen(0)
    assert "Royal Flush: 500:1 ($12500)" in prompt
    assert "after 30 rounds" in prompt
    assert not re.search(r"self\.|1000 rounds|ROUND 0|0 or below", prompt)
