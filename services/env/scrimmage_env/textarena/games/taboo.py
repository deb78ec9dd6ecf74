import random
import re
import unicodedata
from random import Random
from typing import Any

from textarena.envs.Taboo.env import TabooEnv

from scrimmage_env.textarena.games._teams import FORFEIT_RULE, refuse
from scrimmage_env.textarena.games._wording import add_rule, reword
from scrimmage_env.textarena.rules import Rules

GUESS = re.compile(r"\[(.*?)\]")
ASIDE = re.compile(r"\(.*?\)")
SHORTEST_PART = 4
"""Shorter words, such as 'the', turn up in honest clues and inside other words."""


def _words(text: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def _name(card: str) -> list[str]:
    return _words(ASIDE.sub("", card))


def _gives_away(state: dict[str, Any], clue: str) -> bool:
    # What TextArena itself refuses must be caught here too, or the team would hear it.
    written = map(re.escape, [state["word_to_guess"], *state["taboo_words"]])
    if re.search(rf"\b({'|'.join(written)})\b", clue, re.IGNORECASE):
        return True
    said, name = _words(clue), _name(state["word_to_guess"])
    parts = [[part] for part in name if len(part) >= SHORTEST_PART]
    banned = filter(None, [name, *parts, *map(_words, state["taboo_words"])])
    if any(f" {' '.join(phrase)} " in f" {' '.join(said)} " for phrase in banned):
        return True
    return len("".join(name)) >= SHORTEST_PART and "".join(name) in "".join(said)


class Taboo(TabooEnv):
    def _load_data(self, data_path: str | None = None) -> dict[str, list[str]]:
        cards = super()._load_data(data_path)
        return {word: list(filter(None, taboos)) for word, taboos in cards.items()}

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        hands = self.state.game_state["team_word_pairs"]
        spare = [card for card in self.data.items() if card not in hands[0] + hands[1]]
        random.shuffle(spare)
        for team, hand in hands.items():
            hand += spare[team::2]
        for seat in range(num_players):
            self.state.game_info[seat]["role"] = self.state.role_mapping[seat]
        reword(self.state, " each round to to ", " each round to ")
        turns = f"Your team has {self.max_turns_per_round} turns each"
        reword(self.state, f"You have {self.max_attempts_per_player} each", turns)
        reword(self.state, "['elephant']", "[elephant]")
        add_rule(self.state, f"A clue may not name or spell any part of the word. {FORFEIT_RULE}")

    def step(self, action: str) -> tuple[bool, Any]:
        # TextArena tells the team what was said, and counts the turn, before it checks the move.
        state = self.state.game_state
        if self.state.role_mapping[self.state.current_player_id] == "Clue Giver":
            if _gives_away(state, action):
                return refuse(self.state, "Your clue has a taboo word, or the word to guess.")
        elif not (guess := GUESS.search(action)):
            return refuse(self.state, "Put your guess in square brackets, such as [apple].")
        elif "".join(_name(guess[1])) == "".join(_name(state["word_to_guess"])):
            action = f"[{state['word_to_guess']}]"
        result = super().step(action)
        reword(self.state, "The next word to guess is The word", "The next word")
        return result


def random_move(env: Any, rng: Random) -> str:
    cards = list(env.data)
    if env.state.role_mapping[env.state.current_player_id] == "Guesser":
        return f"[{rng.choice(cards)}]"
    while _gives_away(env.state.game_state, clue := rng.choice(cards)):
        pass
    return clue


RULES = Rules(
    random_move,
    env=Taboo,
    revision=2,
    corrections=(
        "A refused clue isn't passed on. The team would hear it, even if it was the word itself.",
        "A clue may not name part of the word, spell it out, or hide it in a longer word.",
        "Accents, punctuation and notes in parentheses don't matter in a guess.",
        "A card with an empty taboo word doesn't refuse every clue.",
        "An invalid move doesn't use up a turn, and two in a row lose the game for the team.",
        "A team doesn't run out of words after 20.",
        "The prompt's example of a guess is one that can be right.",
    ),
    unsound="A clue giver can pass the word on misspelled or in a code, which no rule stops.",
    players=(4, 6, 8),
    chat=True,
    move=r"[^\[\]]+",
)
