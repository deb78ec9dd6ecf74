"""Episodes as people read them."""

from typing import Literal

from scrimmage.schema.env import Split
from scrimmage.schema.results import Stage, Transcript, TurnText
from scrimmage.spec import JobSpec
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.rollout.players import Matchup
from scrimmage_trainer.rollout.rewards import reward, reward_parts


def transcribe(
    spec: JobSpec,
    trajectory: Trajectory,
    stage: Stage | Literal["rollout"],
    step: int,
    split: Split,
    seed: int,
    matchup: Matchup,
) -> Transcript:
    turns = [
        TurnText(
            messages=list(map(dict, turn.messages)),
            observation=turn.observation,
            move=turn.move,
            invalid=turn.invalid,
            cut_off=turn.reply.cut_off,
            signals=turn.signals,
            reply=turn.text,
            played=turn.played,
        )
        for turn in trajectory.turns
    ]
    return Transcript(
        stage=stage,
        step=step,
        game=matchup.game,
        split=split,
        seed=seed,
        turns=turns,
        final_observation=trajectory.final_observation,
        outcome=trajectory.outcome,
        score=trajectory.score,
        reward=reward(trajectory, spec.rewards),
        reward_parts=reward_parts(trajectory, spec.rewards),
        seat=trajectory.seat,
        opponent=matchup.opponent.name if matchup.opponent else None,
        opponent_forfeited=trajectory.opponent_forfeited,
        stop_reason=trajectory.stop_reason,
        role=trajectory.role,
        curriculum_stage=matchup.stage if spec.curriculum else None,
    )
