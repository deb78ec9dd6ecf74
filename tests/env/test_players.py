"""Users' own games for any number of players, and what the built-in games say of themselves."""

from random import Random
from statistics import fmean

import pytest

from scrimmage_env import Game, GameOptions, Reply, Seat
from scrimmage_env.errors import EpisodeError
from scrimmage_env.limits import MAX_MOVES
from scrimmage_env.runtime.match import Match
from scrimmage_env.runtime.options import BadOptions, parse_options
from scrimmage_env.runtime.registry import BUILT_IN, describe, load_game


class Circle(Game):
    """The turn goes round until someone says stop, and wins."""

    player_counts = (4, 2, 3, 5)

    class Options(GameOptions):
        missing_seats: int = 0

    def start(self, options, split, seed):
        self.options, self.turn = options, 0
        return Reply("Say go or stop.")

    def step(self, move):
        count = self.options.players
        if move == "stop":
            seats = [Seat(outcome="loss", role="crowd")] * (count - self.options.missing_seats)
            seats[self.turn] = Seat(outcome="win", score=1, role="caller")
            return Reply("Over.", seats=seats)
        self.turn = (self.turn + (move in ("go", "fumble"))) % count
        return Reply("Next.", invalid=move != "go", player=self.turn)


class Team(Circle):
    cooperative = True


def ended(game, moves, **options):
    match = Match(game(), game.Options(**options), "train", 0)
    for move in moves:
        match.play(move)
    return match.position


def outcomes(position):
    return [seat["outcome"] for seat in position["seats"]]


def test_the_option_players_seats_that_many():
    info = Circle.describe("circle", parse_options(Circle, b'{"players": 5}'))
    assert (info.players, info.player_counts) == (5, [2, 3, 4, 5])
    assert Circle.describe("circle").players == 4
    end = ended(Circle, ["go"] * 4 + ["stop"], players=5)
    assert outcomes(end) == ["loss"] * 4 + ["win"]
    assert end["seats"][4] == {"outcome": "win", "score": 1, "role": "caller"}


@pytest.mark.parametrize(
    ("game", "given", "allowed"),
    [
        (Circle, b"6", "2 to 5 players"),
        (Circle, b'"3"', "2 to 5 players"),
        (BUILT_IN["tic-tac-toe"], b"3", "2 players"),
        (BUILT_IN["countdown"], b"true", "1 player"),
    ],
)
def test_a_wrong_count_is_answered_with_the_right_ones(game, given, allowed):
    with pytest.raises(BadOptions, match=f"options.players: This game is for {allowed}\\."):
        parse_options(game, b'{"players": %s}' % given)


def test_a_fixed_count_may_be_stated_and_a_games_own_option_of_that_name_is_left_alone():
    class Roster(Circle):
        player_counts, players = (), 1

        class Options(GameOptions):
            players: int = 11

    assert parse_options(BUILT_IN["tic-tac-toe"], b'{"players": 2}') == GameOptions()
    options = parse_options(Roster, b'{"players": 7}')
    assert (options.players, Roster.describe("roster", options).players) == (7, 1)


@pytest.mark.parametrize(
    ("game", "players", "expected"),
    [
        (Circle, 2, ["win", "forfeit"]),
        (Circle, 3, ["draw", "forfeit", "draw"]),
        (Team, 2, ["loss", "forfeit"]),
    ],
)
def test_what_a_forfeit_gives_the_others(game, players, expected):
    assert outcomes(ended(game, ["go", "?", "?"], players=players)) == expected


@pytest.mark.parametrize(("given", "score"), [({}, 1), ({"score": 0}, 0), ({"score": 0.5}, 0.5)])
def test_a_winning_seat_scores_1_unless_it_gives_a_score(given, score):
    class Quick(Circle):
        def step(self, move):
            return Reply("Over.", seats=[Seat(outcome="win", **given), Seat(outcome="loss")])

    end = ended(Quick, ["stop"], players=2)
    assert [end["score"], *(seat["score"] for seat in end["seats"])] == [score, score, 0]


@pytest.mark.parametrize(("given", "player"), [({}, 1), ({"player": 0}, 0)])
def test_an_invalid_move_keeps_the_turn_unless_the_game_passes_it(given, player):
    class Terse(Circle):
        def step(self, move):
            return super().step(move) if move == "go" else Reply("No.", invalid=True, **given)

    assert ended(Terse, ["go", "?"])["player"] == player
    assert Reply("No.", invalid=True).player == 0


def test_a_fault_of_small_tables_is_not_claimed_of_large_ones():
    game = load_game("MarketEntryGame-v0")
    told = [describe("MarketEntryGame-v0", game.Options(players=n)) for n in (2, 3, 4, 6)]
    assert [bool(info.unsound) for info in told] == [True, True, False, False]


def test_nobody_forfeits_for_anothers_invalid_move():
    assert not ended(Circle, ["fumble"] * 4)["done"]
    assert outcomes(ended(Circle, ["fumble"] * 5))[0] == "forfeit"


def test_an_ending_must_have_every_seat():
    with pytest.raises(EpisodeError, match="must end with 4 seats"):
        ended(Circle, ["stop"], missing_seats=1)


@pytest.mark.parametrize(("game", "outcome"), [(Circle, "draw"), (Team, "loss")])
def test_a_game_that_the_env_cuts_off_says_so(game, outcome):
    end = ended(game, ["go"] * MAX_MOVES)
    assert (end["truncated"], outcomes(end)) == (True, [outcome] * 4)
    assert "truncated" not in ended(game, ["go"] * (MAX_MOVES - 1) + ["stop"])


@pytest.mark.parametrize("game_id", ["wordle", "guess-the-number", "tic-tac-toe"])
def test_a_built_in_game_states_what_random_play_scores(game_id):
    game, seats, longest = load_game(game_id), [], 0
    for seed in range(300):
        match, movers = Match(game(), game.Options(), "train", seed), []
        # That game's script `random` heeds the hints.
        numbers = (f"[{number}]" for number in Random(seed).sample(range(1, 21), 20))
        while not match.done:
            movers.append(match.position["player"])
            blind = game_id == "guess-the-number"
            match.play(next(numbers) if blind else match.scripted_move("random"))
        seats += match.position["seats"] or [match.position]
        longest = max(longest, movers.count(0))
    info = describe(game_id, game.Options())
    assert (info.revision, info.checked, info.longest) == (1, "played", longest)
    assert fmean(seat["score"] for seat in seats) == pytest.approx(info.random_score, abs=0.04)
    wins = fmean(seat["outcome"] == "win" for seat in seats)
    assert wins == pytest.approx(info.random_win_rate, abs=0.04)


def test_figures_are_not_claimed_for_other_options():
    info = describe("guess-the-number", load_game("guess-the-number").Options(guesses=3))
    assert (info.checked, info.random_score, info.longest) == ("played", None, None)
