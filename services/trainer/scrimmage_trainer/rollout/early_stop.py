"""Watch the groups as they come in: warn of what is going wrong, and end a run that can't learn."""

from collections import defaultdict, deque
from collections.abc import Sequence

from scrimmage.errors import ScrimmageError
from scrimmage.schema.results import StopReason
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.errors import GameError, UnscoredError
from scrimmage_trainer.rollout.diagnosis import WINDOW, cure_for_ties, diagnose_groups
from scrimmage_trainer.rollout.played import Played

MAX_BROKEN_GROUPS = 16
EARLY_END = "the opponent ends them before the model has moved. Set opponent to one that can play."


class NothingLeftToLearnError(Exception):
    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason)
        self.reason: StopReason = reason


class GroupWatch:
    def __init__(self, max_tied_groups: int, warn: Warn) -> None:
        self._max_tied_groups = max_tied_groups
        self._warn = warn
        self._recent: dict[str, deque[Played]] = defaultdict(lambda: deque(maxlen=WINDOW))
        # By game, so that a mixture doesn't quietly go on without one of its games.
        self._broken_in_a_row: dict[str, int] = defaultdict(int)
        self._tied = self._tied_and_held = self._tied_and_won = self._tied_and_unscored = 0

    def see(
        self,
        game: str,
        episodes: Sequence[Trajectory],
        rewards: Sequence[float],
        faults: Sequence[GameError],
    ) -> None:
        group = Played(episodes, rewards)
        self._broken_in_a_row[game] = 0 if group.compared else self._broken_in_a_row[game] + 1
        if self._broken_in_a_row[game] >= MAX_BROKEN_GROUPS:
            cause = faults[0] if faults else EARLY_END
            raise ScrimmageError(
                f"{MAX_BROKEN_GROUPS} groups of {game} in a row couldn't be played: {cause}"
            )
        if faults:
            code = "unscored" if isinstance(faults[0], UnscoredError) else "game_error"
            self._warn(code, f"An episode was dropped, not scored: {faults[0]}")
        if self._broken_in_a_row[game]:
            return
        self._recent[game].append(group)
        if len(self._recent[game]) == WINDOW:
            for found in diagnose_groups(game, self._recent[game]):
                self._warn(*found)
        if group.tied:
            self._count_tie(group, [fault for fault in faults if isinstance(fault, UnscoredError)])
        else:
            self._tied = self._tied_and_held = self._tied_and_won = self._tied_and_unscored = 0

    def _count_tie(self, group: Played, unscored: Sequence[GameError]) -> None:
        self._tied += 1
        self._tied_and_held += group.held
        self._tied_and_won += all(episode.won for episode in group.episodes) and not unscored
        self._tied_and_unscored += bool(unscored)
        ties, limit = self._tied, self._max_tied_groups
        # A grader that fails on every wrong reply leaves only ties, which would pass for success.
        if unscored and self._tied_and_unscored > max(limit // 4, MAX_BROKEN_GROUPS):
            raise ScrimmageError(
                f"In {ties} groups in a row every episode that had a grade earned the same reward, "
                f"and in {self._tied_and_unscored} of them the grader failed. {unscored[0]}"
            )
        if 2 * self._tied_and_held >= ties:
            if ties >= limit:
                raise NothingLeftToLearnError(
                    "solved" if self._tied_and_won == ties else "converged"
                )
        elif ties >= limit // 2:
            message = (
                f"In {ties} groups in a row every episode earned the same reward, mostly without "
                f"a win, so there is nothing to learn from. {cure_for_ties([group])}"
            )
            if ties >= limit:
                raise ScrimmageError(message)
            self._warn("tied_groups", message)
