"""Who plays whom, on which seeds and from which seat."""

from itertools import combinations
from typing import NamedTuple

from scrimmage.remote.game_check import Games, evaluation_opponent
from scrimmage.spec import JobSpec
from scrimmage.spec.eval_job import is_round_robin
from scrimmage_trainer.rollout.evaluate import evaluation_tasks


class Episode(NamedTuple):
    game: str
    seed: int
    seat: int = 0
    opponent: str | None = None


class Match(NamedTuple):
    """Episodes that are played together, and that count once all are done."""

    number: int
    player: str
    episodes: list[Episode]
    rival: str | None = None
    """In a round robin, the other player, whose side is scored too."""

    @property
    def names(self) -> list[str]:
        opponents = (episode.opponent for episode in self.episodes if episode.opponent)
        return list(dict.fromkeys([self.player, *opponents]))


def schedule(spec: JobSpec, games: Games) -> list[Match]:
    """Outside a round robin, the episodes are those of a training job's test evaluation.

    Only a game for two has a round robin: among more, a result isn't a matter of one pair.
    """
    alone: list[Episode] = []
    paired: list[Episode] = []
    for name, number in evaluation_tasks(spec, games, "test"):
        if (seats := games[name].players) == 1:
            alone.append(Episode(name, number))
        elif seats > 2 or not is_round_robin(spec):
            opponent = evaluation_opponent(spec, games[name])
            alone.append(Episode(name, number, number % seats, opponent))
        elif number % 2 == 0:  # from both seats, so an odd number of episodes is rounded up
            paired += [Episode(name, number // 2, seat) for seat in (0, 1)]
    players = list(dict.fromkeys(spec.players))
    matches = [Match(n, player, alone) for n, player in enumerate(players if alone else (), 1)]
    for player, rival in combinations(players if paired else (), 2):
        episodes = [episode._replace(opponent=rival) for episode in paired]
        matches.append(Match(len(matches) + 1, player, episodes, rival))
    return matches
