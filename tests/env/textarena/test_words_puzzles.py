"""PegJump, RushHour, Set, Slitherlink, Sokoban, Sudoku, Hanoi, WordLadder and WordSearch."""

import re
from collections import Counter, deque
from functools import cache
from itertools import combinations, permutations, product
from string import ascii_lowercase

import pytest

from tests.env.textarena.support import Table

WAYS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def shortest(start, moves, is_solved):
    """Breadth first. `moves` yields each move with the position that it leads to."""
    paths, queue = {start: []}, deque([start])
    while not is_solved(here := queue.popleft()):
        for move, there in moves(here):
            if there not in paths:
                paths[there] = [*paths[here], f"[{move}]"]
                queue.append(there)
    return paths[here]


def assert_wins(table, moves):
    table.play(*moves)
    assert not any(position.invalid for position in table.history)
    assert (table.outcomes, table.scores) == (["win"], [1])


def cells(text, row_pattern):
    rows = re.findall(row_pattern, text, re.MULTILINE)
    return {(r, c): mark for r, row in enumerate(rows) for c, mark in enumerate(row.split())}


def test_pegs_jump_in_straight_lines_and_one_can_be_left():
    table = Table("PegJump-v0")
    at = dict(enumerate(((row, 2 * n - row) for row in range(5) for n in range(row + 1)), 1))
    jumps = {
        (a, b, c)
        for a, b, c in permutations(at, 3)
        if (abs(at[a][0] - at[b][0]), abs(at[a][1] - at[b][1])) in {(0, 2), (1, 1)}
        and all(at[a][axis] + at[c][axis] == 2 * at[b][axis] for axis in (0, 1))
    }
    assert sorted(table.env.ALLOWED_MOVES) == sorted(jumps)

    def moves(pegs):
        legal = ((a, b, c) for a, b, c in jumps if pegs & {a, b, c} == {a, b})
        return ((f"{a} {c}", pegs ^ {a, b, c}) for a, b, c in legal)

    assert_wins(table, shortest(frozenset(at) - {5}, moves, lambda pegs: len(pegs) == 1))


def test_peg_jumps_examples_are_legal_and_its_credit_counts_pegs():
    table = Table("PegJump-v0")
    for text in (table.position.observation, table.play("[12->5]").observation):
        assert "[12 5]" in text
    table.play("[12 5]")
    end, jumps = table.finish(), len(table.history) - 2
    assert end.score == pytest.approx(1 / (14 - jumps))


def solve_rush_hour(text):
    board = cells(text, r"^((?:[A-Z.] ){5}[A-Z.])")
    names = sorted(set(board.values()) - {"."})

    def moves(cars):
        free = board.keys() - {cell for car in cars for cell in car}
        for (n, car), sign in product(enumerate(cars), (1, -1)):
            down, right = (0, sign) if car[0][0] == car[1][0] else (sign, 0)
            moved = tuple((r + down, c + right) for r, c in car)
            if moved[-1 if sign == 1 else 0] in free:
                yield f"{names[n]}{'+' if sign == 1 else '-'}", (*cars[:n], moved, *cars[n + 1 :])

    start = tuple(tuple(cell for cell in board if board[cell] == name) for name in names)
    return shortest(start, moves, lambda cars: (2, 5) in cars[-1])


def test_rush_hour_can_be_solved_from_what_is_shown():
    table = Table("RushHour-v0")
    assert "+ = one cell right or down" in table.position.observation
    assert_wins(table, solve_rush_hour(table.position.observation))


def test_rush_hour_deals_again_when_textarena_gives_up(monkeypatch):
    env = Table("RushHour-v0").env
    hopeless, good = [car.copy() for car in env.initial_layout[:2]], env.initial_layout[:1]
    hopeless[0].col = 0
    hopeless[1].row, hopeless[1].col, hopeless[1].horizontal = 2, 4, True
    deals = iter([hopeless] * 20 + [good])
    monkeypatch.setattr(env, "_generate_random_puzzle", lambda: next(deals))
    env.reset(1, 0)
    assert list(env.state.game_state["vehicles"]) == ["X"]


@pytest.mark.parametrize(
    ("game_id", "limit"),
    [("RushHour-v0", 100), ("Sokoban-v0", 30), ("TowerOfHanoi-v0", 14), ("WordLadder-v0", 100)],
)
def test_a_puzzle_ends_on_the_move_that_its_prompt_states(game_id, limit):
    table = Table(game_id)
    assert f"You have {limit} moves." in table.position.observation
    table.env.state.turn = limit - 2
    assert table.finish().outcome == "loss"
    assert len(table.history) - 1 == 2


def solve_set(text):
    cards = re.findall(r"^(\d+): (.*)$", text, re.MULTILINE)
    for three in combinations(cards, 3):
        features = zip(*(card.split() for _, card in three), strict=True)
        if all(len(set(feature)) != 2 for feature in features):
            return f"[{', '.join(number for number, _ in three)}]"
    raise AssertionError(text)


def test_every_board_that_is_shown_has_a_set():
    tables = [Table("Set-v0", seed) for seed in range(4)]
    for table in tables:
        while not table.done:
            table.play(solve_set(table.position.observation))
        assert_wins(table, [])
    assert any("\n15: " in table.seen(0) for table in tables)


@pytest.mark.parametrize("move", ["[1, 1, 1]", "[1, 1, 2]", "[1, 2, ²]"])
def test_a_set_is_three_different_cards(move):
    assert Table("Set-v0").play(move).invalid


def test_one_set_in_twenty_turns_scores_a_twentieth():
    table = Table("Set-v0")
    table.state["num_turns"] = 19
    end = table.play(solve_set(table.position.observation))
    assert (end.outcome, end.score) == ("loss", 0.05)


def sides(row, column):
    return {("h", row, column), ("h", row + 1, column), ("v", row, column), ("v", row, column + 1)}


def is_one_loop(edges):
    ends = [{(r, c), (r + (kind == "v"), c + (kind == "h"))} for kind, r, c in edges]
    if set(Counter(dot for pair in ends for dot in pair).values()) != {2}:
        return False
    reached = ends.pop()
    while joined := [pair for pair in ends if pair & reached]:
        reached = reached.union(*joined)
        ends = [pair for pair in ends if pair not in joined]
    return not ends


def outlines_that_fit(clues, row=0, edges=frozenset()):
    """Every set of cells, a row at a time, whose outline gives each clue its number."""

    def fits(r):
        return all(n in (None, len(edges & sides(r, c))) for c, n in enumerate(clues[r]))

    if row >= 2 and not fits(row - 2):
        return
    if row == 4:
        yield from [edges] if fits(3) else []
        return
    for inside in product((False, True), repeat=4):
        grown = edges
        for column in (column for column in range(4) if inside[column]):
            grown ^= sides(row, column)
        yield from outlines_that_fit(clues, row + 1, grown)


@pytest.mark.parametrize("seed", range(8))
def test_slitherlink_has_a_loop(seed):
    table = Table("Slitherlink-v0", seed)
    loop = next(filter(is_one_loop, outlines_that_fit(table.env.clues)))
    assert_wins(table, [f"[{kind} {r} {c}]" for kind, r, c in sorted(loop)])


def test_slitherlinks_loops_are_too_many_to_try_blindly():
    env, loops = Table("Slitherlink-v0").env, set()
    for _ in range(100):
        across, down = set(), set()
        env._generate_random_loop(across, down)
        loops.add(frozenset({("h", *edge) for edge in across} | {("v", *edge) for edge in down}))
    assert len(loops) > 80
    assert all(map(is_one_loop, loops))


def test_clues_without_one_loop_do_not_solve_slitherlink():
    table = Table("Slitherlink-v0")
    table.env.clues = [[4, None, None, 4], *[[None] * 4] * 3]
    table.env.state.max_turns = 8
    end = table.play(*(f"[{kind} {r} {c}]" for kind, r, c in sides(0, 0) | sides(0, 3)))
    assert (end.outcome, end.score) == ("loss", pytest.approx(0.9))


def test_slitherlink_explains_a_refusal_and_pays_nothing_for_the_empty_board():
    table = Table("Slitherlink-v0")
    assert table.env._progress() > 0
    assert "Reason: Edge outside" in table.play("[h 9 9]").observation
    assert table.play(*["[h 0 0]"] * 200).score == 0


def solve_sokoban(text):
    room = cells(text, r"^(#.*#)$")
    player, boxes, goals = ({at for at in room if room[at] in marks} for marks in ("P", "X√", "O√"))

    def moves(position):
        (r, c), boxes = position
        for way, (down, right) in WAYS.items():
            step, beyond = (r + down, c + right), (r + 2 * down, c + 2 * right)
            if step not in boxes and room[step] != "#":
                yield way, (step, boxes)
            elif step in boxes and beyond not in boxes and room[beyond] != "#":
                yield way, (step, boxes ^ {step, beyond})

    return shortest((player.pop(), frozenset(boxes)), moves, lambda at: at[1] == goals)


def test_sokoban_can_be_solved_within_its_limit():
    table = Table("Sokoban-v0")
    moves = solve_sokoban(table.position.observation)
    assert_wins(table, moves)
    table.env.max_turns = len(moves) - 1
    table.env.reset(1, 0)
    assert len(solve_sokoban(table.state["board"])) < len(moves)


@cache
def peers(cell):
    r, c = cell
    grid = product(range(9), repeat=2)
    return [(y, x) for y, x in grid if y == r or x == c or (y // 3, x // 3) == (r // 3, c // 3)]


def digits_for(grid, cell):
    return sorted(set("123456789") - {grid[peer] for peer in peers(cell)})


def sudoku_solutions(grid):
    empty = [cell for cell in grid if grid[cell] == "."]
    if not empty:
        return [grid]
    cell = min(empty, key=lambda cell: len(digits_for(grid, cell)))
    return [full for n in digits_for(grid, cell) for full in sudoku_solutions(grid | {cell: n})]


def sudoku(game_id, seed=0):
    table = Table(game_id, seed)
    grid = cells(table.position.observation.replace("|", ""), r"^R\d (.*)$")
    (solution,) = sudoku_solutions(grid)
    return table, grid, {cell: n for cell, n in solution.items() if grid[cell] == "."}


@pytest.mark.parametrize("game_id", ["Sudoku-v0-very-easy", "Sudoku-v0-hard"])
def test_sudoku_has_one_solution_which_wins(game_id):
    table, _, answers = sudoku(game_id, seed=1)
    assert_wins(table, [f"[{r + 1} {c + 1} {n}]" for (r, c), n in answers.items()])


def test_sudoku_refuses_a_clash_and_ends_on_a_wrong_digit():
    table, grid, answers = sudoku("Sudoku-v0")
    (r, c), wrong = next(
        (at, n) for at in answers for n in digits_for(grid, at) if n != answers[at]
    )
    clash = min(set("123456789") - set(digits_for(grid, (r, c))))
    assert table.play(f"[{r + 1} {c + 1} {clash}]").invalid
    (y, x), right = next((at, n) for at, n in answers.items() if at not in peers((r, c)))
    end = table.play(f"[{y + 1} {x + 1} {right}]", f"[{r + 1} {c + 1} {wrong}]")
    assert (end.invalid, end.outcome, end.score) == (False, "loss", 1 / len(answers))


def hanoi(disks, source="A", spare="B", target="C"):
    if not disks:
        return []
    before, after = hanoi(disks - 1, source, target, spare), hanoi(disks - 1, spare, source, target)
    return [*before, f"[{source} {target}]", *after]


@pytest.mark.parametrize("level", ["", "-extreme"])
def test_the_recursive_solution_wins_hanoi(level):
    table = Table(f"TowerOfHanoi-v0{level}")
    assert_wins(table, hanoi(table.env.num_disks))


def test_hanoi_counts_each_move_of_a_message_and_stops_at_an_illegal_one():
    table = Table("TowerOfHanoi-v0")
    assert table.play("[A B] [A B] [A C]").invalid
    assert table.state["towers"] == {"A": [3, 2], "B": [1], "C": []}
    assert table.play("[B A] [A B] " * 7).outcome == "loss"
    assert Table("TowerOfHanoi-v0").play("[A A]").invalid


def solve_ladder(env):
    def moves(word):
        changes = product(range(len(word)), ascii_lowercase)
        near = (word[:at] + letter + word[at + 1 :] for at, letter in changes)
        return ((step, step) for step in near if step in env.universal_word_list)

    return shortest(env.start_word, moves, env.target_word.__eq__)


def test_a_ladder_reaches_its_target():
    table = Table("WordLadder-v0-hard")
    assert_wins(table, solve_ladder(table.env))


def test_a_ladder_that_ends_where_it_began_scores_nothing():
    table = Table("WordLadder-v0")
    start, target = table.env.start_word, table.env.target_word
    assert any(map(str.__eq__, start, target))
    assert table.play(*[table.scripted(), f"[{start}]"] * 50).score == 0


def places(text, word):
    grid = cells(text, r"^R\d\d (.*)$")
    for (r, c), (down, right) in product(grid, [(0, 1), (1, 0)]):
        line = [(r + n * down, c + n * right) for n in range(len(word))]
        if [grid.get(cell) for cell in line] == list(word):
            yield "[{} {} {} {}]".format(*line[0], *line[-1])


def test_a_listed_word_counts_wherever_the_grid_spells_it():
    twice = 0
    for seed, which in product(range(20), (0, -1)):
        table = Table("WordSearch-v0", seed)
        text = table.position.observation
        listed = re.search("Placed Words: (.*)", text)[1].split(", ")
        found = [list(places(text, word)) for word in listed]
        twice += any(len(guesses) > 1 for guesses in found)
        assert_wins(table, [guesses[which] for guesses in found])
    assert twice


def test_word_search_takes_one_new_guess_a_turn():
    table = Table("WordSearch-v0")
    text = table.position.observation
    assert "{player_id}" not in text
    guesses = [next(places(text, word)) for word in table.env.placed_words]
    table.play(" ".join(guesses))
    assert len(table.env.correct_words) == 1
    assert table.play(guesses[-1]).invalid
