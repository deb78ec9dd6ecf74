from textarena.envs.IteratedStagHunt.env import IteratedStagHuntEnv

from scrimmage_env.textarena.games._simultaneous import Dilemma
from scrimmage_env.textarena.rules import Rules


class IteratedStagHunt(Dilemma, IteratedStagHuntEnv):
    choices = ("[Stag]", "[Hare]")

    def _create_round_payoff_matrix(self) -> None:
        if self.state.game_state["round"] <= self.num_rounds:
            super()._create_round_payoff_matrix()


RULES = Rules(
    random_move=Dilemma.random_move,
    env=IteratedStagHunt,
    move=r"stag|hare",
    revision=2,
    corrections=(*Dilemma.corrections, "No new round is announced after the last one."),
    unsound="Only the higher total is paid, so always hunting the hare can't be beaten.",
)
