"""The word games for two or more, MemoryGame and Battleship."""

import re
from collections import defaultdict

import pytest

from tests.env.textarena.support import Table

FIRST_TEAM_FORFEITS = ["forfeit", "loss", "win", "win"]


def test_word_chains_starts_from_an_ordered_list_of_words_that_can_be_followed():
    table = Table("WordChains-v0")
    assert "exactly one letter longer" in table.position.observation
    assert table.env.word_list == sorted(table.env.word_list)
    words = table.env.dictionary.get_all_words()
    openings = {(word[0], len(word)) for word in words if len(word) < 7 and word.isalpha()}
    assert {(word[-1], len(word) + 1) for word in table.env.word_list} <= openings


@pytest.mark.parametrize("game_id", ["WordChains-v0", "SpellingBee-v0-small"])
def test_whoever_plays_the_last_possible_word_wins(game_id):
    table = Table(game_id)
    assert "has no legal move" in table.finish().observation
    assert table.outcomes[table.history[-2].player] == "win"
    assert "forfeit" not in table.outcomes


def test_spelling_bee_needs_real_words_and_always_has_some():
    for seed in range(8):
        table = Table("SpellingBee-v0-small", seed)
        assert table.play(f"[{table.state['allowed_letters'][0]}]").invalid
        assert not table.play(table.scripted()).invalid


def auction(first, second=""):
    """Each player buys their letters for 2 coins apiece."""
    table = Table("LetterAuction-v0")
    while table.env.round_number < 26:
        wanted = table.env.round_letter in (first, second)[table.player]
        table.play("[bid 2]" if wanted else "[pass]")
    return table


@pytest.mark.parametrize("word", ["d", "do", "good", "cat", "gsd"])
def test_an_auctions_word_is_english_and_uses_bought_letters_once(word):
    table = auction("DOGS", "CAT")
    if table.player == 1:
        table.play("[cat]")
    assert "D 2" in table.position.observation
    assert table.play(f"[{word}]").invalid
    table.play("[dogs]")
    if not table.done:
        assert table.play("[dog]").invalid
        table.play("[cat]")
    assert table.outcomes == ["win", "loss"]


def test_two_players_without_a_word_draw():
    table = auction("")
    table.play("[pass]", "[pass]")
    assert table.outcomes == ["draw", "draw"]


@pytest.mark.parametrize("bid", [0, 101])
def test_a_refused_bid_buys_nothing(bid):
    table = Table("LetterAuction-v0")
    assert table.play(f"[bid {bid}]").invalid
    table.play("[pass]", "[pass]")
    assert table.env.player_states[0]["letters"] == []


@pytest.mark.parametrize(
    ("said", "loses"), [("Start the party.", False), ("Is it ART?", True), ("fine_arts", True)]
)
def test_only_the_secret_word_itself_loses(said, loses):
    table = Table("DontSayIt-v0")
    table.state["target_words"][1] = "art"
    table.play(said)
    assert table.done == loses
    assert not loses or table.outcomes == ["loss", "win"]


def test_dont_say_it_gives_each_player_a_secret_of_their_own():
    table = Table("DontSayIt-v0")
    table.play("?")
    for seat, secret in table.state["target_words"].items():
        assert f"'{secret}'" in table.seen(seat)
        assert f"'{secret}'" not in table.seen(1 - seat)
    table.env.word_list = ["dog", "cat"]
    for seed in range(8):
        table.env.reset(2, seed)
        assert sorted(table.state["target_words"].values()) == ["cat", "dog"]


def test_dont_say_it_lasts_as_long_as_it_says():
    limited, unlimited = Table("DontSayIt-v0"), Table("DontSayIt-v0-unlimited")
    assert "has no turn limit" in unlimited.position.observation
    for table in (limited, unlimited):
        table.play(*["?"] * 20)
    assert (limited.outcomes, unlimited.done) == (["draw", "draw"], False)


def test_memory_states_its_limit_and_the_player_with_more_pairs_wins_there():
    table = Table("MemoryGame-v0-hard")
    assert "after 80 turns" in table.position.observation
    where = defaultdict(list)
    for number, card in enumerate(card for row in table.state["board"] for card in row):
        where[card].append(f"{number // 8} {number % 8}")
    assert all(card.isalpha() and len(pair) == 2 for card, pair in where.items())
    miss = f"[{where['A'][0]} {where['B'][0]}]"
    assert table.play(miss, f"[{' '.join(where['C'])}]").player == 1
    table.play(*[miss] * 78)
    assert table.outcomes == ["loss", "win"]


def test_battleship_reports_the_whole_coordinate():
    table = Table("Battleship-v0-large")
    assert "at A12!" in table.play("[A12]").observation
    shown = table.play("[A1]").observation
    assert re.findall(r"at (\w+)!", shown) == ["A12", "A1"]
    assert "coordinate A12 has" in table.play("[A12]").observation


def cards_of(table, team):
    return [word for word, owner in table.env.board.items() if owner == team]


def test_a_clue_cannot_name_the_cards():
    first, second, *_ = cards_of(Table("Codenames-v0"), "R")
    clues = [first.upper(), f"{first}_{second}".upper(), f"{first[1:]}x{second[1:]}", first]
    for clue in [*(f"[{clue} 2]" for clue in clues), "[zebra 10]", ""]:
        table = Table("Codenames-v0")
        assert table.play(clue).invalid
        assert (table.player, table.done) == (0, False)
    table.play("")
    assert table.outcomes == FIRST_TEAM_FORFEITS


def test_an_operative_sees_only_the_clue_and_wins_by_naming_the_teams_cards():
    table = Table("Codenames-v0")
    red = cards_of(table, "R")
    table.play(f"[{red[0]} 1]", f"Pick {red[0]}! [zebra 9]")
    assert "[zebra 9]" in table.seen(1)
    assert not re.search(r"Pick|invalid move\.|^\w+ +[RBNA] ", table.seen(1), re.MULTILINE)
    assert table.play("[zebra]").invalid
    end = table.play(*(f"[{word}]" for word in red))
    assert table.outcomes == ["win", "win", "loss", "loss"]
    assert end.seats[3].role == "Blue Operative"


def test_codenames_draws_on_its_last_move_when_the_teams_are_level():
    table = Table("Codenames-v0")
    assert "After 80 moves" in table.position.observation
    table.play(*["[zebra 1]", "[pass]"] * 40)
    assert table.outcomes == ["draw"] * 4


def test_every_card_of_a_hardcore_board_can_be_named():
    for seed in range(5):
        board = Table("Codenames-v0-hardcore", seed).env.board
        assert len(board) == 25
        assert all(word.islower() for word in board)


def taboo(word, taboos=("Italy",)):
    table = Table("Taboo-v0")
    table.state.update(word_to_guess=word, taboo_words=list(taboos))
    return table


@pytest.mark.parametrize(
    ("word", "clue"),
    [
        ("Alfa Romeo", "Alfa Romeo"),
        ("Alfa Romeo", "Romeo, then Alfa"),
        ("Alpaca", "a-l-p-a-c-a"),
        ("Alpaca", "alpacas"),
        ("Corona (beer)", "Corona (beer)"),
        ("Citroën", "citroen"),
        ("Ant", "ant™"),
        ("Fiat", "Italy's own"),
    ],
)
def test_a_clue_that_gives_the_word_away_is_refused_and_not_heard(word, clue):
    table = taboo(word)
    assert table.play(clue).invalid
    assert table.play("[Think] hard.").player == 1
    assert re.findall(r"\[Player 0\] (.*)", table.seen(1)) == ["[Think] hard."]
    assert table.state["turn_in_round"] == 2


@pytest.mark.parametrize(
    ("word", "guess", "points"),
    [
        ("Corona (beer)", "[corona]", 1),
        ("Citroën", "['Citroen']", 1),
        ("Fiat", "[Audi] or [Fiat]", 1),
        ("Fiat", "[Fiat] or [Audi]", 0),
        ("Fiat", "[Audi Fiat]", 0),
    ],
)
def test_the_last_guess_counts_however_it_is_punctuated(word, guess, points):
    table = taboo(word)
    table.play("Think hard.", guess)
    assert table.state["score"] == {0: points, 1: 0}


def test_no_card_has_an_empty_taboo_word():
    assert all(map(all, Table("Taboo-v0-animals").env.data.values()))


def test_two_invalid_moves_lose_taboo_for_the_team():
    table = taboo("Fiat")
    table.play("Fiat", "Fiat")
    assert table.outcomes == FIRST_TEAM_FORFEITS


@pytest.mark.parametrize("players", [4, 6, 8])
def test_a_perfect_team_never_runs_out_of_words_and_only_it_hears_its_clues(players):
    table, guessed = Table("Taboo-v0-long", players=players), []
    while not table.done:
        if table.player == 1:
            guessed.append(table.state["word_to_guess"])
            table.play(f"[{guessed[-1]}]")
        else:
            table.play("Psst" if table.player == 0 else "[?]")
    assert len(set(guessed)) == len(guessed) == table.state["score"][0] == 9 * players
    assert table.outcomes == ["win"] * (players // 2) + ["loss"] * (players // 2)
    for seat in range(1, players):
        assert ("Taboo words" in table.seen(seat)) == (seat == players // 2)
        assert seat < players // 2 or "Psst" not in table.seen(seat)
    assert "Psst" in table.seen(1)
