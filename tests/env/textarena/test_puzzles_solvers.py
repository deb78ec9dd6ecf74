"""Solvers and libraries that share no code with the games, and mostly read only what is shown."""

import re
from collections import Counter
from itertools import permutations, product
from random import Random

import pytest

from tests.env.textarena.support import Table


def test_every_fifteen_puzzle_can_be_solved():
    for seed in range(128):
        board = Table("FifteenPuzzle-v0", seed, split="test").env.board
        tiles = [(tile or 16) - 1 for row in board for tile in row]
        row, column = divmod(tiles.index(15), 4)
        swaps = 0
        for place in range(16):
            if (at := tiles.index(place)) != place:
                tiles[at], tiles[place], swaps = tiles[place], place, swaps + 1
        # A slide is one swap, and takes the gap one step.
        assert swaps % 2 == (3 - row + 3 - column) % 2


@pytest.mark.parametrize(
    "game_id", ["FrozenLake-v0", "FrozenLake-v0-random", "FrozenLake-v0-hardcore"]
)
def test_a_path_round_the_holes_wins(game_id):
    steps = {"[up]": -1j, "[down]": 1j, "[left]": -1, "[right]": 1}
    for seed in range(20):
        table = Table(game_id, seed)
        rows = re.findall(r"^\|(.*)\|$", table.seen(0), re.MULTILINE)
        lake = {
            complex(x, y): cell.strip()
            for y, row in enumerate(rows)
            for x, cell in enumerate(row.split("|"))
        }
        paths = [(at, []) for at in lake if lake[at] == "P"]
        for at, path in paths:
            cell = lake.pop(at, "H")
            if cell == "G":
                table.play(*path)
            elif cell != "H":
                paths += [(at + step, [*path, move]) for move, step in steps.items()]
        assert table.outcomes == ["win"]


def test_countdown_targets_vary_and_can_be_reached():
    def reach(numbers, target, tried):
        if target in numbers:
            return []
        if (key := tuple(sorted(numbers))) in tried:
            return None
        tried.add(key)
        for (i, a), (j, b) in permutations(enumerate(numbers), 2):
            rest = [number for at, number in enumerate(numbers) if at not in (i, j)]
            results = {"+": a + b, "-": a - b, "*": a * b, "/": b and a % b == 0 and a // b}
            for sign, result in results.items():
                if (
                    0 < result < 10**6
                    and (way := reach([*rest, result], target, tried)) is not None
                ):
                    return [f"[{i} {j} {sign}]", *way]
        return None

    assert len({Table("Countdown-v0", seed).env.target for seed in range(30)}) > 20
    for seed in range(8):
        table = Table("Countdown-v0", seed)
        target = int(re.search(r"TARGET: (\d+)", table.seen(0))[1])
        assert table.play(*reach([100, 75, 6, 4, 3, 2], target, set())).outcome == "win"


def test_cryptarithms_vary_and_can_be_solved():
    def solutions(words, digits, column=1, carry=0):
        if column == 5:
            if carry == 1 and digits.get(words[2][0], 1) == 1:
                yield digits | {words[2][0]: 1}
            return
        letters = [word[-column] for word in words]
        for a, b in product(range(10), repeat=2):
            new = list(zip(letters, (a, b, (a + b + carry) % 10), strict=True))
            both = {*digits.items(), *new}
            if len(both) == len(dict(both)) == len({digit for _, digit in both}):
                yield from solutions(words, dict(both), column + 1, (a + b + carry) // 10)

    sums = set()
    for seed in range(4):
        table = Table("Cryptarithm-v0", seed)
        sums.add(words := re.search(r"(\w+) \+ (\w+) = (\w+)", table.seen(0)).groups())
        digits = next(
            found
            for found in solutions(words, {})
            if len(set(found.values())) == len(found) and all(found[word[0]] for word in words)
        )
        table.play(*[f"[{letter} {digit}]" for letter, digit in digits.items()])
        assert table.outcomes == ["win"]
    assert len(sums) == 4


def test_halving_finds_the_number():
    for seed in range(30):
        table, low, high = Table("GuessTheNumber-v0-hardcore", seed), 1, 50
        while not table.done:
            guess = (low + high) // 2
            higher = "higher" in table.play(f"[{guess}]").observation
            low, high = (guess + 1, high) if higher else (low, guess - 1)
        assert table.outcomes == ["win"]


def test_chasing_the_lights_wins_within_the_limit():
    def chase(lit, top):
        pressed = []
        for row, column in product(range(5), repeat=2):
            if (row - 1, column) in lit if row else top[column]:
                pressed.append(f"[{row} {column}]")
                cells = product(range(5), repeat=2)
                lit = lit ^ {(r, c) for r, c in cells if abs(r - row) + abs(c - column) < 2}
        return None if lit else pressed

    for seed in range(10):
        table = Table("LightsOut-v0", seed)
        rows = [row.split() for row in re.findall(r"^\d: (.*)", table.seen(0), re.MULTILINE)]
        lit = {(r, c) for r, c in product(range(5), repeat=2) if rows[r][c] == "O"}
        ways = filter(None, (chase(lit, top) for top in product((0, 1), repeat=5)))
        assert table.play(*min(ways, key=len)).outcome == "win"


@pytest.mark.parametrize("game_id", ["LogicPuzzle-v0", "LogicPuzzle-v0-hard"])
def test_the_clues_leave_one_solution_and_it_wins(game_id):
    def holds(clue, owner):
        facts = re.findall(r"(\w+) (goes|does not go) with (\w+)", clue)
        true = [(owner[a] == owner[b]) == (verb == "goes") for a, verb, b in facts]
        return true[-1] or (clue.startswith("if ") and not true[0])

    answers = set()
    for seed in range(25):
        table = Table(game_id, seed)
        clues = re.findall(r"^- (.*)", table.seen(0).partition("Clues:")[2], re.MULTILINE)
        grids = list(table.env.game_board.values())
        rows = list(grids[0])
        columns = [column for grid in grids for column in grid[rows[0]]]
        owners = [
            dict(zip(rows + columns, [*rows, *first, *second], strict=True))
            for first, second in product(permutations(rows), repeat=2)
        ]
        (owner,) = [owner for owner in owners if all(holds(clue, owner) for clue in clues)]
        for row, column in product(rows, columns):
            cell = f"{row} {column}" if seed % 2 else f"{column} {row}"
            table.play(f"[{cell} {'O' if owner[column] == row else 'X'}]")
        assert table.outcomes == ["win"]
        answers.add(frozenset(frozenset(a for a in owner if owner[a] == row) for row in rows))
    assert len(answers) > 15


def pegs(guess, code):
    black = sum(a == b for a, b in zip(guess, code, strict=True))
    return black, (Counter(guess) & Counter(code)).total() - black


def test_codes_that_fit_the_pegs_crack_mastermind():
    for seed in range(8):
        table, codes = Table("Mastermind-v0", seed), list(permutations("123456", 4))
        while not table.play(f"[{' '.join(codes[0])}]").done:
            told = tuple(map(int, re.findall(r"(\d) \w+ peg", table.position.observation)))
            codes = [code for code in codes if pegs(codes[0], code) == told]
        assert table.outcomes == ["win"]


def test_repeated_digits_get_the_right_pegs():
    table = Table("Mastermind-v0-extreme")
    table.state["secret_code"] = [1, 1, 2, 2, 2, 3]
    table.finish()
    assert len(table.state["history"]) == 50
    for entry in table.state["history"]:
        assert (entry["black"], entry["white"]) == pegs(entry["guess"], table.state["secret_code"])


def test_only_the_highest_value_wins_the_secretary_game():
    for seed, skipped in product(range(5), range(5)):
        table = Table("Secretary-v0", seed)
        table.play(*["[continue]"] * skipped, "[accept]")
        taken = re.findall(r"current value is ([\d.]+)\.", table.seen(0))[-1]
        assert table.scores == [taken == f"{max(table.state['draws']):.4f}"]


def test_following_the_swaps_finds_the_ball():
    for seed, guess in product(range(10), range(3)):
        table = Table("ThreeCardMonte-v0", seed)
        cups = re.search("Ball starts: (.*)", table.seen(0))[1].split()
        for a, b in re.findall(r"cups (\d) and (\d)", table.seen(0)):
            cups[int(a)], cups[int(b)] = cups[int(b)], cups[int(a)]
        assert table.play(f"[{guess}]").score == (cups[guess] == "[X]")


def test_pokerkit_agrees_on_who_wins_at_holdem():
    env, rng = Table("UltimateTexasHoldem-v0").env, Random(0)
    from pokerkit import StandardHighHand

    def best(cards):
        suits = dict(zip("♠♥♦♣", "shdc", strict=True))
        names = (card["rank"].replace("10", "T") + suits[card["suit"]] for card in cards)
        return StandardHighHand.from_game("".join(names))

    deck = env._create_deck()
    # Few ranks or few suits make the rare hands common.
    low = [card for card in deck if card["rank"] in "A23456"]
    for cards in [deck, deck[:26], low] * 25:
        dealt = rng.sample(cards, 9)
        mine, theirs, board = dealt[:2], dealt[2:4], dealt[4:]
        env.state.game_state["community_cards"] = board
        ours, dealers = best(mine + board), best(theirs + board)
        assert env._calculate_play_result(1, mine, theirs) == (ours > dealers) + (ours >= dealers)
