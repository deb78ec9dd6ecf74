"""What a `resume_from` job takes over from its source's state."""

from collections.abc import Mapping

from scrimmage.runs.origin import Origin
from scrimmage.schema.events import Totals
from scrimmage.schema.results import Input
from scrimmage.spec import JobSpec
from scrimmage.spec.resume import scores_compare
from scrimmage_trainer.storage.run_state import RunState, StageProgress


def carry_over(
    theirs: RunState, origin: Origin, spec: JobSpec, inputs: Mapping[str, Input] | None = None
) -> RunState:
    """With the same settings, it is the state that one longer job would have had at this step."""
    source, state = origin.spec, theirs.model_copy(deep=True)
    state.resumed_at, state.stop_reason, state.totals = state.step, None, Totals()
    if (spec.game, spec.seed) != (source.game, source.seed):
        # A place in another mixture's order would give some games their old seeds again.
        state.first_seed, state.next_group = origin.seen.next_seeds.get(spec.seed, 0), 0
    if _stages(spec) != _stages(source):
        state.curriculum = StageProgress(began=state.step)
    if _trained_on(spec, inputs or {}) != _trained_on(source, origin.inputs):
        state.curriculum.win_rates, state.puzzle_streaks, state.pool_points = [], {}, {}
    if not source.training.loss.kl:  # it didn't keep the weights that RL started from
        state.reference_step = state.step
    if not scores_compare(spec, source) or _contents(inputs or {}) != _contents(origin.inputs):
        state.scorecards, state.pending_evaluations, state.rewards = [], [], {}
    state.scorecards = [card for card in state.scorecards if card.summary.stage != "final"]
    state.pending_evaluations = [key for key in state.pending_evaluations if key[0] != "final"]
    return state


def _stages(spec: JobSpec) -> object:
    """When a stage ends may change without starting the curriculum again."""
    return spec.game.id, [stage.options for stage in spec.curriculum]


def _trained_on(spec: JobSpec, inputs: Mapping[str, Input]) -> object:
    games = {name: game.options for name, game in spec.game.by_name.items()}
    return games, _stages(spec), spec.opponent.name, _contents(inputs)


def _contents(inputs: Mapping[str, Input]) -> dict[str, str]:
    """Of the files that decide a score, whatever their paths or their uploads' ids."""
    return {field: file.sha256 for field, file in inputs.items() if field != "warm_start.file"}
