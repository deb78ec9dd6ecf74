"""What games for two teams share. The first half of the seats is one team."""

from typing import Any

FORFEIT_RULE = "Two invalid moves in a row lose the game for your team."


def refuse(state: Any, reason: str) -> tuple[bool, Any]:
    """A whole step, for an invalid move."""
    if state.set_invalid_move(reason):
        mover, size = state.current_player_id, state.num_players // 2
        others = [seat for seat in range(state.num_players) if seat // size != mover // size]
        state.set_winners(others, f"Player {mover} made two invalid moves in a row.")
    return state.step()
