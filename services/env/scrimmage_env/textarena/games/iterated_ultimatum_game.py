from random import Random
from typing import Any

from textarena.envs.IteratedUltimatumGame.env import IteratedUltimatumGameEnv

from scrimmage_env.textarena.games._talk import LAST_MOVE, SAYS_WHO_WINS, WHO_WINS, name_roles
from scrimmage_env.textarena.rules import Rules


class IteratedUltimatumGame(IteratedUltimatumGameEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        if not self.alternate_roles:
            name_roles(self, "Proposer", "Responder")

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return f"{super()._generate_player_prompt(player_id, game_state)}{WHO_WINS}"


def random_move(env: IteratedUltimatumGame, rng: Random) -> str:
    if env.state.game_state["phase"] == "offering":
        return f"[Offer: ${rng.randint(0, env.pool)}]"
    return rng.choice(("[Accept]", "[Reject]"))


RULES = Rules(
    random_move=random_move,
    env=IteratedUltimatumGame,
    move=r"offer:.*|accept|reject",
    revision=2,
    corrections=(LAST_MOVE, SAYS_WHO_WINS),
    unsound="Only the higher total is paid, so offering $0 and rejecting all can't be beaten.",
)
