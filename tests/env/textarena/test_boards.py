"""What was corrected in the games on a board."""

import re
from collections import Counter

import pytest

from tests.env.textarena.support import Table

FIRST_WINS, SECOND_WINS, DRAW = ["win", "loss"], ["loss", "win"], ["draw", "draw"]


def played(game_id, moves):
    return play(Table(game_id), moves)


def play(table, moves):
    """The moves are separated by semicolons, and must all be legal."""
    for move in moves.split("; "):
        assert not table.done
        assert not table.play(f"[{move}]").invalid, move
    return table


def arranged(game_id, pieces, empty=""):
    table = Table(game_id)
    for row, cells in enumerate(table.state["board"]):
        cells[:] = [pieces.get((row, column), empty) for column in range(len(cells))]
    return table


def tak(stacks):
    table = Table("Tak-v0")
    for (row, column), stack in stacks.items():
        table.env.board[row][column] = stack.split()
    return table


def test_four_flats_across_a_row_win_tak():
    moves = [f"place () {{({n % 2},{n // 2}): [F{n % 2}]}}" for n in range(7)]
    assert played("Tak-v0", "; ".join(moves)).outcomes == FIRST_WINS


def test_a_road_with_a_branch_to_the_top_wins_tak():
    table = tak(dict.fromkeys([(0, 1), (1, 0), (1, 1), (1, 2)], "F0"))
    assert play(table, "place () {(1,3): [C0]}").outcomes == FIRST_WINS


def test_uncovering_the_opponents_road_loses_tak():
    table = tak({(0, 0): "F1", (0, 1): "F1", (0, 2): "F1", (0, 3): "F1 F0"})
    assert play(table, "move (0, 3) {(1, 3): [F0]}").outcomes == SECOND_WINS


@pytest.mark.parametrize(("piece", "outcomes"), [("F0", DRAW), ("W0", SECOND_WINS)])
def test_flats_decide_a_full_tak_board(piece, outcomes):
    table = tak({(n // 4, n % 4): f"F{(n // 4 + n) % 2}" for n in range(1, 16)})
    assert play(table, f"place () {{(0,0): [{piece}]}}").outcomes == outcomes


def test_flats_decide_tak_when_a_player_places_their_last_piece():
    table = tak({})
    table.env.players[0] = {"stones": 1, "capstones": 0}
    assert play(table, "place () {(0,0): [F0]}").outcomes == FIRST_WINS


def test_tak_ends_when_the_players_only_shuffle():
    table = tak({(0, 0): "W0", (3, 0): "F1"})
    there = "move (0,0) {(0,1): [W0]}; move (3,0) {(3,1): [F1]}"
    back = "move (0,1) {(0,0): [W0]}; move (3,1) {(3,0): [F1]}"
    assert play(table, "; ".join([there, back] * 50)).outcomes == SECOND_WINS


def test_the_split_in_taks_prompt_can_flatten_a_wall():
    table = tak({(2, 1): "F0 F0 F1 F0 C0"})
    example = re.search(r"5 pieces from \(2,1\).*\n +\[(.*)\]", table.seen(0))[1]
    assert play(table, example).env.board[2] == [[], [], ["F0", "F0"], ["F1", "F0", "C0"]]
    table = play(tak({(0, 0): "F0 C0", (0, 2): "W1"}), "move (0,0) {(0,1): [F0], (0,2): [C0]}")
    assert table.env.board[0] == [[], ["F0"], ["F1", "C0"], []]


@pytest.mark.parametrize(
    "move",
    [
        "[move (0,0) {(0,1): [F0], (2,0): [C0]}]",
        "[move (0,0) {(0,1): [], (0,2): [F0, C0]}]",
        "[move (0,0) {(1,0): [F0, C0]}]",
        "[move (9,9) {(9,8): [F0]}]",
        "[move (1,0) {(2,0): [W1]}]",
        "[place () {(3,3): []}]",
        "[place () {(a,b): [F0]}]",
        "[place () {(3,3): [Forfeit_now_0]}]",
        "[place () {(3,3): [F1]}]",
    ],
)
def test_tak_refuses(move):
    assert tak({(0, 0): "F0 C0", (1, 0): "W1"}).play(move).invalid


def test_each_santorini_player_is_shown_their_own_moves():
    table = Table("SantoriniBaseFixed-v0", players=3)
    for colour in "NWGN":
        (moves,) = re.findall("Valid moves: (.*)", table.position.observation)
        assert {move[1] for move in moves.split(", ")} == {colour}
        assert not table.play(moves.split(", ")[0]).invalid


def test_white_is_not_shown_navys_moves():
    seen = played("SantoriniBaseFixed-v0", "N1 C2 B1 A1").seen(1)
    assert "[W1D3" in seen
    assert seen.count("[N") == 1  # the move that Navy made


def santorini(workers, free):
    """Domes stand on every square but those given."""
    table = Table("SantoriniBaseFixed-v0", players=len(workers))
    for row, cells in enumerate(table.env.board):
        cells[:] = [(0 if (row, column) in free else 4, None) for column in range(5)]
    for player, (row, column) in enumerate(workers):
        table.env.board[row][column] = (0, (player, 1))
    return table


def test_a_santorini_player_is_blocked_only_on_their_own_turn():
    table = santorini([(0, 0), (0, 2)], free=[(0, 1), (0, 3), (0, 4)])
    table.env.board[0][0] = (1, (0, 1))
    assert not play(table, "N1A1A2A1; W1A3A4A5").done


def test_a_blocked_santorini_player_is_out():
    assert play(santorini([(0, 0), (4, 4)], [(0, 1)]), "N1A1A2A1").outcomes == FIRST_WINS
    table = play(santorini([(0, 0), (4, 4), (4, 0)], [(0, 1), (4, 1)]), "N1A1A2A1")
    assert (table.done, table.player, table.env.board[4][4]) == (False, 2, (0, None))


def test_two_play_santorini_on_when_the_third_forfeits():
    table = Table("SantoriniBaseFixed-v0", players=3)
    assert table.play(*["pardon?"] * 11).player == 1
    table.finish()
    assert table.outcomes in (["forfeit", *FIRST_WINS], ["forfeit", *SECOND_WINS])


def test_an_alquerque_player_is_blocked_only_on_their_own_turn():
    table = play(arranged("Alquerque-v0", {(1, 0): "R", (2, 4): "B"}), "a4 a5")
    assert not table.done
    assert play(table, "e3 e2").outcomes == SECOND_WINS
    table = play(arranged("Alquerque-v0", {(1, 0): "R", (4, 4): "B"}), "a4 a5")
    assert table.outcomes == FIRST_WINS


def test_a_blocked_breakthrough_player_loses():
    table = arranged("Breakthrough-v0-tiny", {(1, 0): "W", (3, 0): "B"})
    assert play(table, "a2a3").outcomes == FIRST_WINS


def test_a_capture_that_connects_the_opponent_loses_lines_of_action():
    pieces = {(0, 0): "O", (7, 7): "O", (0, 2): "X", (4, 4): "X", (4, 5): "X"}
    assert play(arranged("LinesOfAction-v0", pieces), "a8c8").outcomes == SECOND_WINS


def test_a_blocked_lines_of_action_player_loses():
    fence = dict.fromkeys([(0, 1), (1, 0), (1, 1), (7, 6), (6, 7), (6, 6), (4, 2)], "O")
    table = arranged("LinesOfAction-v0", fence | {(0, 0): "X", (7, 7): "X"})
    assert play(table, "c4d4").outcomes == FIRST_WINS


def test_the_opening_of_lines_of_action_counts_as_a_repetition():
    assert played("LinesOfAction-v0", "; ".join(["b1b3; h5f5; b3b1; f5h5"] * 2)).outcomes == DRAW


def test_nobody_is_asked_to_pass_in_othello():
    table = played("Othello-v0", "2, 3; 2, 2; 2, 1; 1, 1; 4, 5; 2, 0; 0, 0; 0, 2")
    assert table.player == 1
    assert "had to skip" in table.position.observation


def test_an_illegal_move_does_not_buy_the_list_in_hard_othello():
    shown = Table("Othello-v0-hard").play("[0, 0]")
    assert shown.invalid
    assert "[2, 3]" not in shown.observation


def test_wide_boards_line_up_with_their_numbers():
    lines = played("ConnectFour-v0-large", "col 13").position.observation.splitlines()
    assert lines[-1].index("X") == lines[-14].index("13") + 1
    header, *rows = Table("Othello-v0-huge").env._render_board().splitlines()
    assert {row.rindex(".") for row in rows} == {header.index("13") + 1}


def test_ultimate_tic_tac_toe_is_drawn_though_a_mini_board_has_no_winner():
    table = Table("UltimateTicTacToe-v0")
    table.state["board"][:] = [[list("OXO"), list("OXX"), list("XOO")] for _ in range(9)]
    table.state["board"][0][0][0] = " "
    assert play(table, "0 0").outcomes == DRAW


def test_the_earlier_of_two_quantum_lines_wins():
    table = played("QuantumTicTacToe-v0", "0,3; 3,1; 1,4; 4,2; 2,5; 5,0")
    assert table.state["board"][:2] == [list("OOO"), list("XXX")]
    assert table.outcomes == FIRST_WINS


def test_spooky_marks_are_labelled_as_the_prompt_says():
    assert "O0 / X1" in played("QuantumTicTacToe-v0", "0,1; 1,2").position.observation


@pytest.mark.parametrize("split", ["[split 0 5]", "[split 2 3]", "[split 3 2]", "[split 1 1]"])
def test_chopsticks_refuses(split):
    table = Table("Chopsticks-v0")
    table.state["hands"][0] = [2, 3]
    assert table.play(split).invalid


def test_chopsticks_is_drawn_at_its_turn_limit():
    moves = ["split 0 2; split 0 2; split 1 1; split 1 1"] * 10
    assert played("Chopsticks-v0", "; ".join(moves)).outcomes == DRAW


def stratego(first, second):
    table = Table("Stratego-v0")
    for cells in table.env.board:
        cells[:] = [cell if cell == "~" else None for cell in cells]
    for player, army in enumerate([first, second]):
        table.env.player_pieces[player] = list(army)
        for (row, column), rank in army.items():
            table.env.board[row][column] = {"rank": rank, "player": player}
    return table


@pytest.mark.parametrize(
    ("attacker", "defenders", "outcomes"),
    [
        ("Major", {(1, 0): "Spy"}, FIRST_WINS),
        ("Spy", {(1, 0): "Major"}, SECOND_WINS),
        ("Major", {(1, 0): "Major"}, DRAW),
        ("Major", {(1, 0): "Bomb", (9, 9): "Spy"}, SECOND_WINS),
        ("Major", {(1, 0): "Flag", (9, 9): "Spy"}, FIRST_WINS),
        ("Major", {(9, 9): "Spy", (9, 8): "Bomb", (8, 9): "Bomb"}, FIRST_WINS),
    ],
)
def test_stratego_ends(attacker, defenders, outcomes):
    table = play(stratego({(0, 0): attacker}, defenders), "A0 B0")
    assert table.outcomes == outcomes
    assert re.match("Player|Neither", table.position.observation.splitlines()[-1])


def test_stratego_survives_a_defused_bomb_and_a_move_from_a_lake():
    table = stratego({(0, 0): "Miner"}, {(1, 0): "Bomb", (9, 9): "Spy"})
    assert table.play("[E2 E1]").invalid
    assert not play(table, "A0 B0; J9 J8; B0 C0").done


def test_stratego_is_drawn_at_its_turn_limit():
    table = stratego({(0, 0): "Spy"}, {(9, 9): "Spy"})
    table.env.state.turn = 998
    assert play(table, "A0 B0; J9 J8").outcomes == DRAW


def test_a_stratego_player_is_never_sent_the_opponents_view():
    table = Table("Stratego-v0")
    assert not any("Current Board" in text for _, text, _ in table.env.state.observations[1])
    assert re.search(r"\nA +(\? +){10}\n", table.play(table.scripted()).observation)


def test_both_stratego_armies_are_set_up_alike():
    bombs = Counter()
    for seed in range(10):
        table = Table("Stratego-v0", seed)
        for player, rows in enumerate([table.env.board[:4], table.env.board[:5:-1]]):
            ranks = [piece["rank"] for row in rows for piece in row if piece["player"] == player]
            assert Counter(ranks) == table.env.piece_counts
            bombs[player] += ranks[30:].count("Bomb")
    assert min(bombs.values()) > 0


def test_chess_is_drawn_at_its_turn_limit():
    table = Table("Chess-v0")
    table.finish()
    assert (len(table.history) - 1, table.outcomes) == (100, DRAW)


def test_chess_refuses_a_move_that_goes_nowhere():
    table = Table("Chess-v0")
    assert table.play("[e2e2]").invalid
    assert play(table, "f2f3; e7e5; g2g4; d8h4").outcomes == SECOND_WINS


def test_a_checkers_player_is_blocked_only_on_their_own_turn():
    table = arranged("Checkers-v0", {(2, 1): "r", (0, 1): "b"}, empty=".")
    assert not play(table, "2 1 1 0; 0 1 1 2").done
    table = arranged("Checkers-v0", {(6, 1): "r", (7, 2): "r", (5, 0): "b", (5, 6): "r"}, ".")
    assert play(table, "5 6 4 5").outcomes == FIRST_WINS


def test_checkers_is_drawn_at_its_turn_limit():
    table = arranged("Checkers-v0", {(7, 0): "R", (0, 7): "B"}, empty=".")
    assert play(table, "; ".join(["7 0 6 1; 0 7 1 6; 6 1 7 0; 1 6 0 7"] * 25)).outcomes == DRAW


@pytest.mark.parametrize(
    "game",
    """Alquerque Breakthrough Checkers Chess Chopsticks ConnectFour Crusade LinesOfAction Nim
    Othello QuantumTicTacToe ReverseTicTacToe SantoriniBaseFixed SimpleTak Stratego Tak
    ThreePlayerTicTacToe TicTacToe UltimateTicTacToe WildTicTacToe""".split(),  # noqa: SIM905
)
def test_a_note_in_brackets_does_not_hide_the_move(game):
    table = Table(f"{game}-v0")
    move = table.scripted()
    shown = table.play(f"{move} [I hope]")
    assert (shown.invalid, shown.played) == (False, move)
