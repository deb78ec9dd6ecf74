import re
from random import Random
from typing import Any

from nltk.corpus import words
from textarena.envs.Codenames.env import CodenamesEnv

from scrimmage_env.textarena.games._limit import STATED_LIMIT
from scrimmage_env.textarena.games._teams import FORFEIT_RULE, refuse
from scrimmage_env.textarena.games._wording import add_rule
from scrimmage_env.textarena.games._words import dictionary, draw_nouns, words_matching
from scrimmage_env.textarena.rules import Rules

SPYMASTERS = (0, 2)
ROLES = ("Red Spymaster", "Red Operative", "Blue Spymaster", "Blue Operative")
CARDS, LONGEST_CARD = 25, 7
CLUE_RULE = (
    "A clue is one English word and a number from 0 to 9, such as [wind 2]. "
    "It may neither contain a word on the board nor be part of one."
)
GUESS_RULE = "Name a word on the board that isn't revealed yet, in square brackets, or [pass]."


def _is_clue(env: Any, word: str) -> bool:
    overlaps = any(word in card or card in word for card in env.board)
    return not overlaps and dictionary().is_english_word(word)


def _guesses(env: Any) -> list[str]:
    revealed = env.state.game_state["guessed_words"]
    return [f"[{word}]" for word in (*env.board, "pass") if word not in revealed]


class Codenames(CodenamesEnv):
    def _load_word_list(self, hardcore: bool = False) -> None:
        known = words.words("en" if hardcore else "en-basic")
        self._pool = [word for word in known if len(word) <= LONGEST_CARD and word != "pass"]

    def reset(self, num_players: int, seed: int | None = None) -> None:
        self.word_list = draw_nouns(self._pool, CARDS, Random(f"cards {seed}"))
        super().reset(num_players, seed)
        limit = f"After {self.max_turns} moves, the team with more of its words revealed wins."
        add_rule(self.state, f"{limit}\n{CLUE_RULE} {FORFEIT_RULE}")
        for seat, role in enumerate(ROLES):
            self.state.game_info[seat]["role"] = role

    def step(self, action: str) -> tuple[bool, Any]:
        action = action.lower()
        if self.state.current_player_id in SPYMASTERS:
            clue = re.fullmatch(r"\[([a-z]+)\s+[0-9]\]", action)
            if not (clue and _is_clue(self, clue[1])):
                return refuse(self.state, CLUE_RULE)
        elif action not in _guesses(self):
            return refuse(self.state, GUESS_RULE)
        return super().step(action)


def random_move(env: Any, rng: Random) -> str:
    if env.state.current_player_id not in SPYMASTERS:
        return rng.choice(_guesses(env))
    while not _is_clue(env, clue := rng.choice(words_matching("[a-z]+"))):
        pass
    return f"[{clue} {rng.randrange(10)}]"


RULES = Rules(
    random_move,
    env=Codenames,
    revision=2,
    corrections=(
        "A clue must be an English word and one digit. Written in capitals, it could list the "
        "team's words.",
        "A bad clue or guess is an invalid move. It would pass unnoticed, or lose at once.",
        "The board always has 25 different words, none of them capitalised and so unguessable.",
        STATED_LIMIT,
    ),
    players=(4,),
    chat=False,
    move=r"\w+(\s+\d+)?",
)
