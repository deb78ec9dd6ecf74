"""From one player's episodes to its figures."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from scrimmage.remote.game_check import Games
from scrimmage.runs.intervals import wilson_interval
from scrimmage.runs.scorecards import Measures, Scorecard
from scrimmage.schema.env import Outcome
from scrimmage.schema.results import EpisodeStopReason, EvaluationResult, Stage
from scrimmage.spec import JobSpec
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.rollout.rewards import reward


class Scored(NamedTuple):
    """All that is kept of most episodes, whose tokens together could fill the memory."""

    game: str
    opponent: str | None
    puzzle: str | None
    outcome: Outcome
    opponent_forfeited: bool
    invalid_rate: float
    score: float
    reward: float
    stop_reason: EpisodeStopReason | None = None
    """None in a match that an earlier version saved."""

    @classmethod
    def of(
        cls, played: Trajectory, game: str, opponent: str | None, rewards: Mapping[str, float]
    ) -> "Scored":
        return cls(
            game=game,
            opponent=opponent,
            puzzle=played.puzzle,
            outcome=played.outcome,
            opponent_forfeited=played.opponent_forfeited,
            invalid_rate=played.invalid_rate,
            score=played.score,
            reward=reward(played, rewards),
            stop_reason=played.stop_reason,
        )

    @property
    def won(self) -> bool:
        return self.outcome == "win" and not self.opponent_forfeited


def stop_shares(reasons: Iterable[EpisodeStopReason | None]) -> dict[EpisodeStopReason, float]:
    counted = Counter(reason for reason in reasons if reason)
    return {reason: count / counted.total() for reason, count in counted.most_common()}


def scorecard(
    spec: JobSpec, games: Games, stage: Stage, step: int, played: Mapping[int, Scored]
) -> Scorecard:
    """`played` is keyed by each episode's place in the schedule, which pairs it with others'."""

    def summary(episodes: list[Scored]) -> EvaluationResult:
        return _summary(spec, games, stage, step, episodes)

    card = Scorecard(summary=summary(list(played.values())))
    card.unseeded = [name for name, game in games.items() if not game.seeded]
    for index, episode in played.items():
        card.rewards[index] = episode.reward
        card.by_seed[index] = Measures(episode.won, episode.invalid_rate, episode.score)
    if spec.game.mixture:
        card.games = {index: episode.game for index, episode in played.items()}
        card.summary.by_game = {
            game: summary([episode for episode in played.values() if episode.game == game])
            for game in dict.fromkeys(card.games.values())
        }
    return card


def _summary(
    spec: JobSpec, games: Games, stage: Stage, step: int, episodes: list[Scored]
) -> EvaluationResult:
    wins = sum(episode.won for episode in episodes)
    rewards = [episode.reward for episode in episodes]
    puzzles = {(episode.game, episode.puzzle) for episode in episodes if episode.puzzle}
    opponents = sorted({episode.opponent for episode in episodes if episode.opponent})
    return EvaluationResult(
        stage=stage,
        step=step,
        episodes=len(episodes),
        win_rate=wins / len(episodes),
        win_rate_ci=wilson_interval(wins, len(episodes)),
        invalid_rate=fmean(episode.invalid_rate for episode in episodes),
        mean_score=fmean(episode.score for episode in episodes),
        mean_reward=fmean(rewards),
        temperature=spec.evaluation_temperature,
        distinct_puzzles=len(puzzles) or None,
        held_out=all(games[episode.game].held_out for episode in episodes),
        reward_error=stdev(rewards) / sqrt(len(rewards)) if len(rewards) > 1 else None,
        opponent=", ".join(opponents) or None,
        opponent_forfeit_rate=fmean(episode.opponent_forfeited for episode in episodes),
        draw_rate=fmean(e.outcome == "draw" and not e.opponent_forfeited for e in episodes),
        stop_reasons=stop_shares(episode.stop_reason for episode in episodes),
    )
