from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.TwoDollar.env import TwoDollarEnv

from scrimmage_env.textarena.games._talk import (
    LAST_MOVE,
    SAYS_WHO_WINS,
    WHO_WINS,
    name_roles,
    one_line,
)
from scrimmage_env.textarena.rules import Rules


class TwoDollar(TwoDollarEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        name_roles(self, *(role["name"] for role in self.player_roles.values()))

    def _load_available_roles(self) -> dict[str, Any]:
        roles = super()._load_available_roles()
        # In floating point, 1.50 - 1.49 is more than 0.01.
        roles["high_tension"]["behavioral_rules"]["max_concession"] += 1e-6
        return dict(sorted(roles.items()))

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return f"{super()._generate_player_prompt(player_id, game_state)}{WHO_WINS}"

    def step(self, action: str) -> Any:
        return super().step(one_line(action))

    def get_observation(self) -> Any:
        player, messages = super().get_observation()
        # The round and the proposal each come as a board, and only the latest board is shown.
        board, plain = ObservationType.GAME_BOARD, ObservationType.GAME_MESSAGE
        return player, [(by, text, plain if kind is board else kind) for by, text, kind in messages]

    def _extract_proposal_amount(self, action: str) -> float | None:
        amount: float | None = super()._extract_proposal_amount(action)
        return amount if amount is not None and amount == round(amount, 2) else None

    def _end_game(self) -> None:
        if self.state.done or self.state.made_invalid_move:
            return
        for player, deadline in self.player_deadline.items():
            if self.state.turn < deadline:
                self.player_roles[player] = {**self.player_roles[player], "enforcement": "none"}
        super()._end_game()


def random_move(env: TwoDollar, rng: Random) -> str:
    mover = env.state.current_player_id
    asked, least = env.player_proposal_history[mover], 0
    if asked and env.player_roles[mover]["name"] == "high_tension":
        least = max(0, round(100 * asked[-1]) - 1)
    proposal = f"[Propose] ${rng.randint(least, round(100 * env.total_amount)) / 100:.2f}"
    answers = [] if env.current_proposal["amount"] is None else ["[Accept]", "[Reject]"]
    return rng.choice([proposal, *answers])


RULES = Rules(
    random_move=random_move,
    env=TwoDollar,
    move=r"accept|reject|propose.*",
    revision=2,
    corrections=(
        "Amounts are whole cents. A proposal of $1.001 was shown as an even split, and won.",
        "A player who may concede only one cent at a time is allowed that cent.",
        "A player with a deadline also meets it when their own proposal is accepted.",
        "The round's number is shown while a proposal is open.",
        "An invalid move in the last round can be tried again.",
        "A player's message is shown on one line, so that it can't pass for the game's.",
        "A seed gives the same roles on every machine.",
        LAST_MOVE,
        SAYS_WHO_WINS,
    ),
    unsound="No deal is a draw, so always asking for the whole $2 can't be beaten.",
)
