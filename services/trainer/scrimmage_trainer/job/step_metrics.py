"""Sum a step up as an event, with a sample of its episodes."""

from collections import defaultdict
from statistics import fmean

from scrimmage.schema.events import GameStep, Step, Totals
from scrimmage.schema.results import Transcript
from scrimmage.spec import JobSpec
from scrimmage_trainer.errors import UnscoredError
from scrimmage_trainer.job.feedback import samples
from scrimmage_trainer.rollout.baselines import Peers
from scrimmage_trainer.rollout.groups import Group
from scrimmage_trainer.rollout.rewards import reward_parts
from scrimmage_trainer.rollout.scores import stop_shares
from scrimmage_trainer.rollout.transcripts import transcribe
from scrimmage_trainer.samples import Update

KEPT_TIED_GROUPS = 4


def counts(step: int, groups: list[Group], update: Update | None) -> Totals:
    """What one batch adds to the job's totals. A batch that was skipped has no update."""
    sides = [side for group in groups for side in group.trajectories]
    stale = [group for group in groups if group.has_signal and group.version < step - 1]
    return Totals(
        episodes=sum(len(group.episodes) for group in groups),
        turns=sum(len(side.turns) for side in sides),
        sampled_tokens=sum(side.sampled_tokens for side in sides),
        trained_tokens=update.trained_tokens if update else 0,
        masked_tokens=update.masked_tokens if update else 0,
        tied_groups=sum(not group.has_signal and not group.broken for group in groups),
        stale_episodes=sum(len(group.episodes) for group in stale) if update else 0,
        failed_episodes=sum(len(group.faults) for group in groups),
        unscored_episodes=_unscored(groups),
    )


def step_event(
    spec: JobSpec,
    step: int,
    groups: list[Group],
    update: Update,
    seconds_by_phase: dict[str, float],
    totals: Totals,
) -> Step:
    played = [episode for group in groups for episode in group.trajectories]
    parts = [reward_parts(episode, spec.rewards) for episode in played]
    by_game = {
        game: [group for group in groups if group.matchup.game == game and group.trajectories]
        for game in (spec.game.by_name if spec.game.mixture else ())
    }
    return Step(
        step=step,
        steps=spec.training.steps,
        **_summary(_peers(groups)).model_dump(exclude={"episodes"}),
        reward_parts={name: fmean(part[name] for part in parts) for name in spec.rewards},
        cut_off_rate=fmean(turn.reply.cut_off for episode in played for turn in episode.turns),
        loss=update.loss,
        entropy=update.entropy,
        grad_norm=update.grad_norm,
        learning_rate=update.learning_rate,
        staleness=fmean(step - 1 - group.version for group in groups if group.has_signal),
        logprob_gap=update.logprob_gap,
        clipped_rate=update.clipped_rate,
        kl=update.kl,
        unscored=_unscored(groups),
        seconds=sum(seconds_by_phase.values()),
        seconds_by_phase=seconds_by_phase,
        totals=totals,
        opponent_forfeit_rate=fmean(episode.opponent_forfeited for episode in played),
        by_game={game: _summary(_peers(its)) for game, its in by_game.items() if its},
        by_role=_by_role(groups),
        stop_reasons=stop_shares(episode.stop_reason for episode in played),
        stage=groups[0].matchup.stage if spec.curriculum else None,
    )


def _unscored(groups: list[Group]) -> int:
    return sum(isinstance(fault, UnscoredError) for group in groups for fault in group.faults)


def _by_role(groups: list[Group]) -> dict[str, GameStep]:
    if all(len(episode) == 1 for group in groups for episode in group.episodes):
        return {}
    roles: dict[str, list[Peers]] = defaultdict(list)
    for peers in _peers(groups):
        roles[peers.role or f"seat {peers.trajectories[0].seat}"].append(peers)
    return {role: _summary(roles[role]) for role in sorted(roles)}


def _peers(groups: list[Group]) -> list[Peers]:
    return [peers for group in groups for peers in group.peers]


def _summary(seats: list[Peers]) -> GameStep:
    played = [episode for peers in seats for episode in peers.trajectories]
    return GameStep(
        episodes=len(played),
        reward=fmean(reward for peers in seats for reward in peers.rewards),
        win_rate=fmean(episode.won for episode in played),
        invalid_rate=fmean(episode.invalid_rate for episode in played),
        mean_score=fmean(episode.score for episode in played),
    )


def step_transcripts(spec: JobSpec, step: int, groups: list[Group]) -> list[Transcript]:
    """Those of the first group that was trained on."""
    group = next(group for group in groups if group.has_signal)
    advantages = {id(sample.trajectory): sample.advantage for sample in samples(spec, step, groups)}
    return _transcripts(spec, step, group, advantages)


def tied_transcripts(spec: JobSpec, step: int, groups: list[Group]) -> list[Transcript]:
    """The last groups that tied in a step that was never taken, which show why the job ended."""
    tied = [group for group in groups if not group.has_signal and not group.broken]
    return [
        transcript.model_copy(update={"tied": True})
        for group in tied[-KEPT_TIED_GROUPS:]
        for transcript in _transcripts(spec, step, group, {})
    ]


def _transcripts(
    spec: JobSpec, step: int, group: Group, advantages: dict[int, float]
) -> list[Transcript]:
    """`advantages` are by the `id` of a trajectory."""
    several = len(group.trajectories) > len(group.episodes)
    return [
        transcribe(spec, side, "rollout", step, "train", group.seed, group.matchup).model_copy(
            update={"episode": n if several else None, "advantage": advantages.get(id(side), 0.0)}
        )
        for n, episode in enumerate(group.episodes)
        for side in episode
    ]
