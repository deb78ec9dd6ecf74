"""An evaluation job's players, best first, and how each pair fared."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from scrimmage.cli.score_table import UNPAIRED, difference, points, win_rate
from scrimmage.schema.results import MEAN_RATING, Pairing, PlayerResult
from scrimmage.text import printable


def leaderboard(game: str, players: Sequence[PlayerResult], pairings: Sequence[Pairing]) -> Group:
    return Group(*_parts(game, players, pairings))


def _parts(
    game: str, players: Sequence[PlayerResult], pairings: Sequence[Pairing]
) -> Iterator[Text | Table]:
    first = players[0]
    if pairings:
        games = max(pairing.episodes for pairing in pairings)
        heading = f"A round robin of {game}, {games} test games for each pair"
    else:
        against = f" against {first.opponent}" if first.opponent else ""
        heading = f"{first.episodes} test games of {game}{against}"
    yield Text(f"\n{printable(heading)}", "bold")
    yield _standings(players)
    if pairings:
        yield Text(f"Ratings have a mean of {MEAN_RATING:.0f}, and a lead of 400 is ten to one.")
    if any(player.opponent_forfeit_rate for player in players):
        rated = ", but it counts as one in ratings and points" if pairings else ""
        yield Text(f"An opponent's forfeit isn't under Wins{rated}.")
    if seen := [player.player for player in players if not player.held_out]:
        whom = "" if len(seen) == len(players) else f" for {', '.join(seen)}"
        yield Text(printable(f"These games weren't held out from training{whom}."))
    for player in players:
        if player.unscored:
            failed = f"the grader failed on {player.unscored}, left unscored"
            yield Text(f"{printable(player.player)}: {failed}.")
    if first.by_game:
        yield Text("\nWins in each game", "bold")
        yield _by_game(players)
    if pairings:
        yield Text("\nEach row's share of the points against each column", "bold")
        yield _crosstable(players, pairings)
        if any(map(_is_repetitive, pairings)):
            yield Text("* Most of these games were repeats of each other.")
    elif len(players) > 1:
        yield from _gains(players)


def _standings(players: Sequence[PlayerResult]) -> Table:
    rated = players[0].rating is not None
    figures = ("Wins (95%)", "Draws", "Forfeits", "Invalid")
    table = _table(*(("Rating (95%)", *figures) if rated else (*figures, "Score")))
    # In a narrow terminal the figures wrap first, so that JOB@STEP stays whole.
    table.columns[1].no_wrap = all(len(player.player) <= 24 for player in players)
    for place, player in enumerate(players, 1):
        rates = (player.draw_rate, player.forfeit_rate, player.invalid_rate)
        cells = [win_rate(player), *(f"{rate:.0%}" for rate in rates)]
        if player.rating is not None and player.rating_ci:
            low, high = player.rating_ci
            cells.insert(0, f"{player.rating:.0f} ({low:.0f} to {high:.0f})")
        else:
            cells.append(f"{player.mean_score:.3f}")
        table.add_row(*_label(place, player), *cells)
    return table


def _by_game(players: Sequence[PlayerResult]) -> Table:
    games = list(players[0].by_game)
    table = _table(*games)
    for place, player in enumerate(players, 1):
        table.add_row(*_label(place, player), *(win_rate(player.by_game[game]) for game in games))
    return table


def _crosstable(players: Sequence[PlayerResult], pairings: Sequence[Pairing]) -> Table:
    cells = {}
    for pairing in pairings:
        mark = "*" * _is_repetitive(pairing)
        cells[pairing.player, pairing.opponent] = f"{pairing.points:.0%}{mark}"
        cells[pairing.opponent, pairing.player] = f"{1 - pairing.points:.0%}{mark}"
    table = _table(*map(str, range(1, len(players) + 1)))
    for place, player in enumerate(players, 1):
        row = (cells.get((player.player, other.player), "") for other in players)
        table.add_row(*_label(place, player), *row)
    return table


def _gains(players: Sequence[PlayerResult]) -> Iterator[Text | Table]:
    reference = next(player for player in players if player.gain is None)
    paired = all(player.gain.paired for player in players if player.gain)
    yield Text(printable(f"\nGain over {reference.player}{', seed by seed' * paired}"), "bold")
    table = _table("Wins (95%)", "Score (95%)", "Reward (95%)")
    for place, player in enumerate(players, 1):
        if gain := player.gain:
            gains = points(gain.win_rate), difference(gain.mean_score, "+.2f")
            reward = difference(gain.mean_reward, "+.2f") if gain.mean_reward else ""
            table.add_row(*_label(place, player), *gains, reward)
    yield table
    if not paired:
        yield Text(UNPAIRED)


def _is_repetitive(pairing: Pairing) -> bool:
    return 2 * pairing.distinct_games < pairing.episodes


def _table(*headings: str) -> Table:
    figures = (Column(Text(printable(heading)), overflow="fold") for heading in headings)
    columns = (Column(justify="right"), Column("Player", overflow="fold"), *figures)
    return Table(*columns, box=box.SIMPLE_HEAD, padding=0, show_edge=False)


def _label(place: int, player: PlayerResult) -> tuple[str, Text]:
    return str(place), Text(printable(player.player))
