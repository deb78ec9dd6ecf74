from typing import Any

from textarena import ObservationType
from textarena.envs.ThreePlayerGOPS.env import ThreePlayerGOPSEnv

from scrimmage_env.textarena.games._talk import end_by_score, remaining
from scrimmage_env.textarena.games.game_of_pure_strategy import CARD, random_move
from scrimmage_env.textarena.rules import Rules


class ThreePlayerGOPS(ThreePlayerGOPSEnv):
    def _handle_invalid(self, reason: str) -> Any:
        state, game = self.state, self.state.game_state
        if not state.set_invalid_move(reason):
            return state.step(rotate_player=False)
        state.made_invalid_move = False
        if len(remaining(self)) == 1:
            self._end()
            return state.step()
        # The round may have been waiting for this bid alone, so it starts again.
        for seat, card in game["pending_bids"].items():
            game["player_hands"][seat] = sorted([*game["player_hands"][seat], card])
        state.add_observation(
            f"Player {state.current_player_id} is out after two invalid moves. "
            "Any bids of this round are returned.",
            ObservationType.GAME_MESSAGE,
        )
        game["round"] -= 1
        self._start_round()
        return state.step()

    def _start_round(self) -> None:
        if self.state.game_state["round"] < len(self.full_hand):
            super()._start_round()
        else:
            self._end()

    def _end(self) -> None:
        end_by_score(self, self.state.game_state["player_scores"], "scores")


RULES = Rules(
    random_move=random_move,
    move=CARD,
    env=ThreePlayerGOPS,
    players=(3,),
    revision=2,
    corrections=(
        "A player who is out for invalid moves can't win on the points that they had.",
        "When a player is out, the round starts again, where another player paid twice for it.",
    ),
)
