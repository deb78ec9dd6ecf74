"""Corrections for games whose rounds are talk, and then a choice that all make at once."""

from random import Random
from typing import Any, ClassVar

from textarena import Env

from scrimmage_env.textarena.games._talk import (
    LAST_MOVE,
    SAYS_WHO_WINS,
    WHO_WINS,
    end_by_score,
    one_line,
    remaining,
    small_talk,
)


class Dilemma(Env):
    """Two players choose between two moves."""

    choices: ClassVar[tuple[str, str]]
    corrections = (
        "A message that names neither choice is an invalid move, where it counted as a choice.",
        LAST_MOVE,
        SAYS_WHO_WINS,
    )

    def _prompt(self, player_id: int, game_state: Any) -> str:
        return f"{super()._prompt(player_id, game_state)}{WHO_WINS}"

    def _handle_decision_phase(self, action: str) -> None:
        if any(choice.lower() in action.lower() for choice in self.choices):
            super()._handle_decision_phase(action)
        else:
            self.state.set_invalid_move(f"Choose {' or '.join(self.choices)}.")

    def random_move(self, rng: Random) -> str:
        talking = self.state.game_state["phase"] == "conversation"
        return small_talk(rng) if talking else rng.choice(self.choices)


class GroupDilemma(Env):
    """Any number of players, who make public only what they write in braces."""

    corrections = (
        "The turn passes on from a player who forfeits, and the last player left wins.",
        "A player's message is shown on one line, so that it can't pass for the game's.",
        "Players who share the highest total are told that they won, unless all are level.",
        LAST_MOVE,
        SAYS_WHO_WINS,
    )

    def _prompt(self, player_id: int, game_state: Any) -> str:
        return f"{super()._prompt(player_id, game_state).rstrip()}{WHO_WINS}"

    def _handle_conversation_phase(self, action: str) -> None:
        super()._handle_conversation_phase(one_line(action))

    def _handle_decision_phase(self, action: str) -> None:
        super()._handle_decision_phase(action)
        if self.state.current_player_id not in remaining(self):
            self.state.made_invalid_move = False  # or they would be asked again
        if len(remaining(self)) == 1:
            self._determine_winner()

    def _determine_winner(self) -> None:
        end_by_score(self, self.state.game_state["total_scores"], "scores")
