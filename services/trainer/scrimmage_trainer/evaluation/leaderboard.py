"""From played matches to the players' figures."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from scrimmage.remote.game_check import Games
from scrimmage.runs.scorecards import Scorecard, gain
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.results import Pairing, PlayerResult, Stage
from scrimmage.spec import JobSpec
from scrimmage_trainer.evaluation.matches import PlayedEpisode, PlayedMatch
from scrimmage_trainer.evaluation.players import EvalPlayer, ModelPlayer
from scrimmage_trainer.evaluation.ratings import RatedGame, ratings, share_interval
from scrimmage_trainer.evaluation.schedule import Match
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.rollout.scores import Scored, scorecard

Played = Sequence[tuple[Match, PlayedMatch]]

PLACES = {"win": 3, "draw": 2, "loss": 1, "forfeit": 0}
"""Of two sides, the higher has won. A forfeit is last, whatever the game gives the other."""


def leaderboard(
    spec: JobSpec, games: Games, players: Mapping[str, EvalPlayer], played: Played
) -> list[PlayerResult]:
    """Best first. Equals stay in the job's order."""
    cards: list[Scorecard] = []
    results: list[PlayerResult] = []
    for name in spec.players:
        sides = list(_sides(name, played))
        cards.append(card := _scorecard(spec, games, players[name], sides))
        card.summary.unscored = sum(its.unscored for match, its in played if match.player == name)
        results.append(
            PlayerResult(
                **dict(card.summary),
                player=name,
                forfeit_rate=fmean(side.outcome == "forfeit" for _, _, side in sides),
                matches=list(dict.fromkeys(match.number for match, _, _ in sides)),
            )
        )
    if rated := list(_rated_games(spec.players, played)):
        for result, rating in zip(results, ratings(rated, len(results)), strict=True):
            result.rating, result.rating_ci = rating
    else:
        for result, card in zip(results[1:], cards[1:], strict=True):
            result.gain = gain(cards[0], card)
    return sorted(results, key=lambda r: (-(r.rating or 0), -r.win_rate, -r.mean_score))


def pairings(played: Played) -> list[Pairing]:
    return [
        _pairing(match, match.rival, result.episodes) for match, result in played if match.rival
    ]


def repetitive(played: Played) -> list[Match]:
    """The matches against others in which most games were repeats of others."""
    found = []
    for match, result in played:
        digests = [episode.digest for episode in result.episodes if episode.sides[0].opponent]
        if 2 * len(set(digests)) < len(digests):
            found.append(match)
    return found


def points(episode: PlayedEpisode) -> float:
    ours, theirs = (PLACES[side.outcome] for side in episode.sides)
    return 0.5 if ours == theirs else float(ours > theirs)


Side = tuple[Match, PlayedEpisode, Scored]


def _sides(name: str, played: Played) -> Iterator[Side]:
    for match, result in played:
        if name in (names := [match.player, match.rival]):
            yield from ((match, each, each.sides[names.index(name)]) for each in result.episodes)


def _scorecard(spec: JobSpec, games: Games, player: EvalPlayer, sides: list[Side]) -> Scorecard:
    trained = isinstance(player, ModelPlayer) and player.source is not None
    stage: Stage = "script" if isinstance(player, Script) else "final" if trained else "base"
    step, seen = (
        (player.step, player.seen) if isinstance(player, ModelPlayer) else (0, SeenPuzzles())
    )
    met_rivals = any(match.rival for match, _, _ in sides)
    by_place = {n if met_rivals else each.index: side for n, (_, each, side) in enumerate(sides)}
    card = scorecard(spec, games, stage, step, by_place)
    for game, part in (None, card.summary), *card.summary.by_game.items():
        its = [(each, side) for _, each, side in sides if game in (None, side.game)]
        part.held_out &= not any(seen.covers(games[name]) for name in {s.game for _, s in its})
        if met_rivals:  # then each seed was played many times
            part.win_rate_ci = share_interval((_seed(each), side.won) for each, side in its)
            part.reward_error = None
    return card


def _rated_games(names: Sequence[str], played: Played) -> Iterator[RatedGame]:
    for match, result in played:
        if match.rival:
            pair = names.index(match.player), names.index(match.rival)
            yield from (RatedGame(_seed(each), *pair, points(each)) for each in result.episodes)


def _pairing(match: Match, rival: str, episodes: list[PlayedEpisode]) -> Pairing:
    def count(earned: float, by_forfeit: bool) -> int:
        return sum(
            points(each) == earned
            and by_forfeit == any(side.outcome == "forfeit" for side in each.sides)
            for each in episodes
        )

    return Pairing(
        match=match.number,
        player=match.player,
        opponent=rival,
        episodes=len(episodes),
        wins=count(1, by_forfeit=False),
        draws=sum(points(each) == 0.5 for each in episodes),
        losses=count(0, by_forfeit=False),
        forfeits=count(0, by_forfeit=True),
        opponent_forfeits=count(1, by_forfeit=True),
        points=fmean(map(points, episodes)),
        points_ci=share_interval((_seed(each), points(each)) for each in episodes),
        distinct_games=len({each.digest for each in episodes}),
    )


def _seed(episode: PlayedEpisode) -> tuple[str, int]:
    return episode.sides[0].game, episode.seed
