from random import Random
from typing import Any

from textarena.envs.Golf.env import GolfEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules

MOST_TURNS = 40


class Golf(GolfEnv):
    def reset(self, num_players: int = 2, seed: int | None = None) -> None:
        self._turns = 0
        super().reset(num_players, seed)

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._generate_player_prompt(player_id, game_state)}\n"
            "Once all of a player's cards are face up, everyone else has one more turn. The game "
            f"also ends on a draw from an empty deck, or after {MOST_TURNS} turns each.\n"
        )

    def step(self, action: str) -> Any:
        if self._find_action_token(action)[0] in _actions(self):
            return super().step(action)
        options = " or ".join(f"[{name}]" for name in _actions(self))
        self.state.set_invalid_move(f"Answer with {options.replace('swap', 'swap X Y')}.")
        return self.state.step()

    def _trigger_final_round(self, triggering_player: int, reason: str) -> Any:
        if self.state.game_state["current_phase"] != "final_round":
            # The turn that is ending gets counted as one of the last ones.
            self.state.game_state["rounds_after_knock"] = -1
        return super()._trigger_final_round(triggering_player, reason)

    def _next_turn(self) -> Any:
        self._turns += 1
        if self._turns < MOST_TURNS * self.state.num_players:
            return super()._next_turn()
        self._end_game()
        return self.state.step(rotate_player=False)

    def _end_game(self) -> None:
        points = {seat: self._points(seat) for seat in range(self.state.num_players)}
        lowest_first = {seat: -total for seat, total in points.items()}
        end_on_scores(self.state, lowest_first, f"Final scores: {listed(points)}.")

    def _points(self, seat: int) -> int:
        values = [slot["card"]["value"] for slot in self.state.game_state["players"][seat]["cards"]]
        columns = [values[start :: self.num_columns] for start in range(self.num_columns)]
        return sum(sum(column) for column in columns if len(set(column)) > 1)


def _actions(env: Any) -> list[str]:
    game = env.state.game_state
    if game["turn_phase"] == "draw":
        return ["draw", "take"]
    return ["swap"] if game.get("took_from_discard") else ["swap", "discard"]


def random_move(env: Any, rng: Random) -> str:
    action = rng.choice(_actions(env))
    if action == "swap":
        return f"[swap {rng.randint(1, env.num_rows)} {rng.randint(1, env.num_columns)}]"
    return f"[{action}]"


RULES = Rules(
    random_move=random_move,
    move=r"draw|take|discard|swap\b.*",
    env=Golf,
    players=(2, 3, 4),
    revision=2,
    corrections=(
        "Level scores draw or share the win, where the first player won.",
        "Every other player gets the last turn that they are promised.",
        f"A game lasts at most {MOST_TURNS} turns each, and the rules say how it ends.",
        "A refusal doesn't offer [knock] and [peek], which the game never accepts.",
        "Three or four players can finish a game.",
    ),
)
