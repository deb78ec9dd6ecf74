import re
from random import Random
from typing import Any

from textarena.envs.MarketEntryGame.env import MarketEntryGameEnv

from scrimmage_env.textarena.games._simultaneous import GroupDilemma
from scrimmage_env.textarena.games._talk import small_talk
from scrimmage_env.textarena.rules import Rules

EXAMPLES = re.compile(r"Example Scenarios.*?\n\n", re.DOTALL)


class MarketEntryGame(GroupDilemma, MarketEntryGameEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._prompt(player_id, game_state)
        return prompt if self.state.num_players == 4 else EXAMPLES.sub("", prompt)


def random_move(env: MarketEntryGame, rng: Random) -> str:
    talking = env.state.game_state["phase"] == "conversation"
    return f"{{{small_talk(rng)}}}" if talking else rng.choice(("[E]", "[S]"))


RULES = Rules(
    random_move=random_move,
    env=MarketEntryGame,
    players=range(2, 16),
    chat=True,
    move=r"e|s",
    revision=2,
    corrections=(
        *GroupDilemma.corrections,
        "The prompt's examples, which are for four players, are left out for other counts.",
    ),
    unsound="With fewer than four players, always entering the market can't be beaten.",
    sound_from=4,
)
