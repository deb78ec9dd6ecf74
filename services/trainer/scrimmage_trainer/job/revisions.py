"""Keep a job's scores comparable when its game's rules change under it."""

from collections.abc import Collection

from scrimmage.remote.game_check import Games
from scrimmage.schema.env import FIRST_REVISION
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.storage.run_state import RunState


def note_revisions(state: RunState, games: Games, played: Collection[str], warn: Warn) -> None:
    """`played` names the games on which the state has come this far."""
    changed = [
        name
        for name, game in games.items()
        if name in played
        and state.revisions.get(name, FIRST_REVISION) != (game.revision or FIRST_REVISION)
    ]
    state.revisions = {n: game.revision for n, game in games.items() if game.revision is not None}
    if not changed:
        return
    warn(
        "game_revised",
        f"The rules of {', '.join(changed)} have changed since step {state.step} was saved, so "
        "earlier scores can't be compared with later ones and are left out of the result. The "
        "yardsticks and the best weights so far are evaluated again.",
    )
    again = [
        (stage, step)
        for stage, step in ((card.summary.stage, card.summary.step) for card in state.scorecards)
        if stage in ("script", "base") or step in (state.best_step, state.step)
    ]
    # The best weights may now be others, so the last evaluation waits until they are known.
    pending = [key for key in again + state.pending_evaluations if key[0] != "final"]
    state.scorecards, state.pending_evaluations, state.rewards = [], pending, {}
