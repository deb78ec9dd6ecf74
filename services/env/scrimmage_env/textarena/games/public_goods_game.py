from random import Random

from textarena.envs.PublicGoodsGame.env import PublicGoodsGameEnv

from scrimmage_env.textarena.games._simultaneous import GroupDilemma
from scrimmage_env.textarena.games._talk import small_talk
from scrimmage_env.textarena.rules import Rules


class PublicGoodsGame(GroupDilemma, PublicGoodsGameEnv):
    pass


def random_move(env: PublicGoodsGame, rng: Random) -> str:
    talking = env.state.game_state["phase"] == "conversation"
    return f"{{{small_talk(rng)}}}" if talking else f"[{rng.randint(0, env.endowment)}]"


RULES = Rules(
    random_move=random_move,
    env=PublicGoodsGame,
    players=range(2, 16),
    chat=True,
    move=r"\d+",
    revision=2,
    corrections=(*GroupDilemma.corrections, "Rounding errors don't decide a level game."),
    unsound="Only the highest total is paid, so never contributing can't be beaten.",
)
