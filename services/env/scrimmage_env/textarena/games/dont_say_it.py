import re
from random import Random
from typing import Any

from nltk.corpus import words
from textarena import ObservationType
from textarena.envs.DontSayIt.env import DontSayItEnv

from scrimmage_env.textarena.games._wording import reword
from scrimmage_env.textarena.games._words import draw_nouns
from scrimmage_env.textarena.rules import Rules


class DontSayIt(DontSayItEnv):
    def __init__(self, max_turns: int | None, hardcore: bool = False) -> None:
        self.word_list = words.words("en" if hardcore else "en-basic")
        self.max_turns = max_turns

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        secrets = dict(enumerate(draw_nouns(self.word_list, 2, Random(f"secrets {seed}"))))
        self.state.reset({"target_words": secrets}, self._generate_player_prompt)
        reword(self.state, "lasts for None turns in total", "has no turn limit")

    def step(self, action: str) -> tuple[bool, Any]:
        mover = self.state.current_player_id
        self.state.add_observation(action, ObservationType.PLAYER_ACTION, from_id=mover)
        secret = re.escape(self.state.game_state["target_words"][1 - mover])
        if re.search(f"(?<![a-z]){secret}(e?s)?(?![a-z])", action.lower()):
            self.state.set_winner(1 - mover, f"Player {mover} said the opponent's secret word.")
        elif self.state.check_turn_limit():
            self.state.set_draw("The turn limit has been reached.")
        return self.state.step()


def random_move(env: Any, rng: Random) -> str:
    return " ".join(rng.sample(env.word_list, 12))


RULES = Rules(
    random_move,
    env=DontSayIt,
    revision=2,
    corrections=(
        "Only the secret word or its plural loses. 'Start' would count as saying 'art'.",
        "The two players never have the same secret word.",
        "The game without a turn limit doesn't crash.",
    ),
    unsound="A player who says nothing, or only 'ok', can't lose, so training rewards not talking.",
)
