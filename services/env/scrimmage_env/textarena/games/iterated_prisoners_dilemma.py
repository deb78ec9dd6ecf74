from textarena.envs.IteratedPrisonersDilemma.env import IteratedPrisonersDilemmaEnv

from scrimmage_env.textarena.games._simultaneous import Dilemma
from scrimmage_env.textarena.rules import Rules


class IteratedPrisonersDilemma(Dilemma, IteratedPrisonersDilemmaEnv):
    choices = ("[Cooperate]", "[Defect]")


RULES = Rules(
    random_move=Dilemma.random_move,
    env=IteratedPrisonersDilemma,
    move=r"cooperate|defect",
    revision=2,
    corrections=Dilemma.corrections,
    unsound="Only the higher total is paid, so always defecting can't be beaten.",
)
