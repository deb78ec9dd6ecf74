"""Corrections to TextArena's State classes, which all of its games share."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from scrimmage_env.textarena_import import textarena_module

STATES = ("SinglePlayer", "TwoPlayer", "FFAMultiPlayer", "TeamMultiPlayer", "MinimalMultiPlayer")
SPEAKER_TAG = re.compile(r"\[+\s*(?:game|(player\s*\d+))\s*\]+", re.IGNORECASE)


class Refusal(NamedTuple):
    reason: str
    fatal: Any
    """What TextArena answered: among several players, whether the allowance is spent."""


@cache
def correct_states() -> None:
    textarena = textarena_module("textarena")
    textarena.State.refusal = None
    textarena.State.add_observation = _signed(textarena.State.add_observation)
    textarena.State.check_turn_limit = _is_last_turn
    for kind in STATES:
        state = getattr(textarena, f"{kind}State")
        state.set_invalid_move = _recorded(state.set_invalid_move)
    # Games announce a win with this, which one of these states lacks and the other crashes in.
    textarena.SinglePlayerState.set_winners = lambda state, player_ids, reason: state.set_outcome(
        1, reason
    )
    textarena.TwoPlayerState.set_winners = textarena.FFAMultiPlayerState.set_winners


def _is_last_turn(state: Any) -> bool:
    """Games ask before the move in hand is counted, which let them go a turn past their limit."""
    taken = state.turn + (not state.made_invalid_move)
    return state.max_turns is not None and taken >= state.max_turns and not state.done


def _recorded(set_invalid_move: Callable[..., Any]) -> Callable[..., Any]:
    """Leaves `state.refusal`, as states and games clear their own counts before a step returns."""

    def refuse(state: Any, reason: Any, *rest: Any, **named: Any) -> Any:
        if rest and isinstance(rest[0], str):  # some games give the reward first
            reason, rest = rest[0], (reason,)
        # Only an `Instance` clears it. There, a message with two faults is one invalid move.
        if vars(state).get("refusal") is not None:
            return state.refusal.fatal
        fatal = set_invalid_move(state, reason, *rest, **named)
        if "refusal" in vars(state):
            state.refusal = Refusal(reason, fatal)
        return fatal

    return refuse


def _signed(add_observation: Callable[..., None]) -> Callable[..., None]:
    """A player's message goes out under their own number, and can't pose as anyone else's."""
    action = textarena_module("textarena").ObservationType.PLAYER_ACTION

    def add(
        state: Any, message: Any, observation_type: Any, from_id: Any = -1, to_id: int = -1
    ) -> None:
        if from_id is action:  # some games give the sender first
            message, observation_type, from_id = observation_type, action, message
        if observation_type is action:
            from_id = state.current_player_id if from_id == -1 else from_id
            # TextArena would delete `[Player 2]`, and with it whom a vote was for.
            while SPEAKER_TAG.search(message):
                message = SPEAKER_TAG.sub(lambda tag: tag[1] or "", message)
        add_observation(state, message, observation_type, from_id, to_id)

    return add
