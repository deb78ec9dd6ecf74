"""Notice the usual ways in which a run goes wrong, and name the setting to change."""

from collections.abc import Iterator, Mapping, Sequence
from math import hypot
from statistics import fmean
from typing import NamedTuple

from scrimmage.schema.results import EvaluationResult
from scrimmage.spec import JobSpec, Training
from scrimmage_trainer.rollout.played import Played, Tally, dominant_move

WINDOW = 16
"""Groups of one game that are judged together. Fewer would let bad luck raise a warning."""
TIED_SHARE = 0.75
COLLAPSED_SHARE = 0.8
CUT_OFF_SHARE = 0.25
CLIPPED_SHARE = 0.75
SUSPICIOUS_LOGPROB_GAP = 0.05
"""Above what bfloat16 rounding causes."""
TREND_STEPS = 5


class Diagnosis(NamedTuple):
    code: str
    message: str


def diagnose_groups(game: str, groups: Sequence[Played]) -> Iterator[Diagnosis]:
    """Judges groups and not steps, since a run whose groups all tie takes no steps."""
    tally = Tally.of(groups)
    lately = f"in the last {len(groups)} groups of {game}"

    tied = [group for group in groups if group.tied and not group.held]
    if len(tied) >= TIED_SHARE * len(groups):
        yield Diagnosis(
            "tied_groups",
            f"Every episode earned the same reward, short of a win, in {len(tied)} of the last "
            f"{len(groups)} groups of {game}. Such groups teach nothing. {cure_for_ties(tied)}",
        )

    move, share = dominant_move(groups)
    mostly_lost = 2 * sum(group.held for group in groups) < len(groups)
    if share >= COLLAPSED_SHARE and mostly_lost:
        yield Diagnosis(
            "collapse",
            f"The model has collapsed onto one move: {move[:60]!r} was {share:.0%} of "
            f"its moves {lately}. Lower training.learning_rate, or raise warm_start.episodes or "
            "sampling.temperature.",
        )

    # A reply that runs on after a good move costs only time.
    if (share := tally.cut_off_and_invalid / tally.turns) >= CUT_OFF_SHARE:
        yield Diagnosis(
            "cut_off",
            f"The token limit cut off {share:.0%} of the replies before a valid move, {lately}. "
            "Raise sampling.max_tokens_per_turn, turn thinking off in "
            "sampling.chat_template_kwargs, or teach short moves with warm_start.episodes.",
        )

    if (share := tally.out_of_tokens / tally.episodes) >= CUT_OFF_SHARE:
        yield Diagnosis(
            "out_of_tokens",
            f"{share:.0%} of the episodes ran out of tokens and were forfeited, {lately}. Raise "
            "sampling.max_tokens_per_episode or the sampler's context length, or lower "
            "sampling.max_tokens_per_turn.",
        )


def cure_for_ties(groups: Sequence[Played]) -> str:
    tally = Tally.of(groups)
    if 2 * tally.invalid > tally.turns:
        cure = "Most moves are invalid: raise warm_start.episodes to teach the format"
        if 2 * tally.cut_off > tally.turns:
            cure += ", or sampling.max_tokens_per_turn, which cuts most replies off"
        return f"{cure}. If they were valid earlier in the run, lower training.learning_rate."
    if 2 * tally.opponent_forfeits > tally.episodes:
        return "The opponent forfeits most games: set opponent to one that can play."
    if all(group.repeats for group in groups):
        return (
            "The model always plays the same moves: raise sampling.temperature, or lower "
            "training.learning_rate."
        )
    return (
        "Weigh one of the game's signals in rewards, or make the game easier in game.options. "
        "For a dataset, use a grader that gives partial credit, or raise warm_start.episodes."
    )


def diagnose_warmup(training: Training) -> Iterator[Diagnosis]:
    if training.warmup_steps > training.steps:
        yield Diagnosis(
            "long_warmup",
            f"The job ends after {training.steps} steps, so it never reaches its learning rate. "
            f"Lower training.warmup_steps, which is {training.warmup_steps}.",
        )


def diagnose_curriculum(spec: JobSpec, last_reached: int) -> Iterator[Diagnosis]:
    if last_reached < len(spec.curriculum):
        yield Diagnosis(
            "curriculum_unfinished",
            f"The job ended in stage {last_reached + 1} of {len(spec.curriculum) + 1}, so it never "
            "trained on the game that it is tested on. Raise training.steps, or end that stage "
            f"sooner with curriculum.{last_reached}.until.",
        )


def diagnose_clipping(clipped_rate: float) -> Iterator[Diagnosis]:
    if clipped_rate > CLIPPED_SHARE:
        yield Diagnosis(
            "clipping",
            f"The loss clipped {clipped_rate:.0%} of a step's tokens, so most of what was sampled "
            "taught little. Raise training.loss.clip_low and clip_high, or lower "
            "training.max_staleness or training.learning_rate.",
        )


def diagnose_gap(logprob_gap: float | None) -> Iterator[Diagnosis]:
    if logprob_gap is not None and logprob_gap > SUSPICIOUS_LOGPROB_GAP:
        yield Diagnosis(
            "sampler_gap",
            f"With equal weights, the sampler's log-probabilities are {logprob_gap:.2f} from the "
            "trainer's. Start it with `python -m scrimmage_vllm`, unquantised.",
        )


def diagnose_overfitting(
    evaluations: Sequence[EvaluationResult], rewards: Mapping[int, float]
) -> Iterator[Diagnosis]:
    """Takes the evaluations on the eval split, oldest first, and each step's training reward."""
    best, last = max(evaluations, key=lambda evaluation: evaluation.mean_reward), evaluations[-1]
    if best.reward_error is None or last.reward_error is None:
        return
    fell = best.mean_reward - last.mean_reward > 2 * hypot(best.reward_error, last.reward_error)
    since = [rewards[step] for step in range(best.step + 1, last.step + 1) if step in rewards]
    if fell and (width := min(TREND_STEPS, len(since) // 2)):
        then, now = fmean(since[:width]), fmean(since[-width:])
        if now > then:
            yield Diagnosis(
                "overfitting",
                f"From step {best.step} to step {last.step} the training reward rose from "
                f"{then:.2f} to {now:.2f}, while the evaluation's fell from {best.mean_reward:.2f} "
                f"to {last.mean_reward:.2f}. The model is fitting its training puzzles or its "
                "opponent. Set evaluation.patience to stop early, widen game.options, or in "
                "self-play set opponent to pool.",
            )
