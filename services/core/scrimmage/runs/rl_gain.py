"""What RL added to a model, apart from what its warm start did."""

from scrimmage.schema.results import Result, RlGain

DID_NOT_HELP = (
    "RL didn't help. No step beat the starting weights on the eval split, so those were "
    "delivered, and this model has none of this job's RL in it."
)
DID_NOT_RUN = "No step of RL was taken, so this model has none of this job's RL in it."
MORE_DID_NOT_HELP = (
    "This job's RL didn't help. None of its steps beat the best earlier weights on the eval "
    "split, so those were delivered."
)
MORE_DID_NOT_RUN = "This job took no step of RL, so the best earlier weights were delivered."
EARLIER_RL = "They keep any RL from earlier training, but have none of this job's."


def rl_gain(result: Result) -> RlGain | None:
    """None if the delivered weights have none of this job's RL, or their start wasn't tested."""
    tests = {test.stage: test for test in result.evaluations if test.stage != "train"}
    checks = [check.step for check in result.evaluations if check.stage == "train"]
    # A job that went on from another without its scores doesn't say if that had a warm start.
    began_as_base = min(checks, default=0) == 0
    before = tests.get("warm_start") or (tests.get("base") if began_as_base else None)
    if no_rl_note(result) or not before:
        return None
    if gain := result.gain.get(f"final_over_{before.stage}"):
        return RlGain(over=before.stage, before=before, gain=gain)
    return None


def no_rl_note(result: Result) -> str | None:
    """For a training job that delivered the weights which it started from, or took over."""
    start = result.start_step
    if result.best_step > (start or 0):
        return None
    if start is None:
        return DID_NOT_HELP if result.steps else DID_NOT_RUN
    return f"{MORE_DID_NOT_HELP if result.steps > start else MORE_DID_NOT_RUN} {EARLIER_RL}"


def what_rl_added(found: RlGain) -> str:
    wins, score = found.gain.win_rate, found.gain.mean_score
    low, high = (100 * end for end in wins.ci)
    start = "the warm start" if found.over == "warm_start" else "the base model"
    return (
        f"What RL added to {start} on the test split: {100 * wins.difference:+.1f} points of win "
        f"rate (95% interval {low:+.1f} to {high:+.1f}), and {score.difference:+.3f} of score."
    )
