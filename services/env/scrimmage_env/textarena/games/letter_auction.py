import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.LetterAuction.env import LetterAuctionEnv

from scrimmage_env.textarena.games._wording import add_rule, reword
from scrimmage_env.textarena.games._words import SHORTEST, dictionary, words_from
from scrimmage_env.textarena.rules import Rules

WORD_RULE = (
    f"Your word must be English, have at least {SHORTEST} letters, and use each of your letters "
    "at most once. It is worth what you paid for its letters. If you have no word, submit [pass]."
)


def _bids(env: Any) -> range:
    mover = env.state.current_player_id
    contested = env.player_states[1 - mover]["letter_bid_history"][env.round_number] == "bid"
    return range(env.bid_amount + contested, env.player_states[mover]["coins"] + 1)


def _can_spell(word: str, letters: list[str]) -> bool:
    return SHORTEST <= len(word) == len(set(word.upper()) & set(letters))


class LetterAuction(LetterAuctionEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        reword(self.state, "any amount of coins", "any amount from 1 coin up to all that you have")
        add_rule(self.state, WORD_RULE)

    def step(self, action: str) -> tuple[bool, Any]:
        action = action.casefold()  # the game crashes on a [pass] written with a long s
        bid = re.search(r"\[bid (\d+)\]", action, re.IGNORECASE)
        if bid and self.round_number < len(self.letters) and int(bid[1]) not in _bids(self):
            bids = _bids(self)
            self.state.set_invalid_move(
                f"The lowest bid is {bids.start}, and you have {bids.stop - 1} coins."
            )
            return self.state.step()
        done, info = super().step(action)
        if not done:
            self._show_holdings(self.state.current_player_id)
        return done, info

    def _show_holdings(self, player: int) -> None:
        own = self.player_states[player]
        paid = ", ".join(map("{} {}".format, own["letters"], own["letter_values"])) or "none"
        holdings = f"Your coins: {own['coins']}. Your letters, with their prices: {paid}."
        self.state.add_observation(holdings, ObservationType.GAME_BOARD, to_id=player)

    def _calculate_word_value(self, player_id: int, word: str) -> None:
        own = self.player_states[player_id]
        if word == "pass":
            word = ""
        elif not (_can_spell(word, own["letters"]) and dictionary().is_english_word(word)):
            self.state.set_invalid_move(WORD_RULE)
            return
        prices = dict(zip(own["letters"], own["letter_values"], strict=True))
        own.update(word=word, word_value=sum(prices[letter] for letter in word.upper()))
        chosen = f"'{word.upper()}', worth {own['word_value']}" if word else "no word"
        news = f"Player {player_id} submits {chosen}."
        self.state.add_observation(news, ObservationType.GAME_ACTION_DESCRIPTION)
        self._turn_manager(next_player=True)


def random_move(env: Any, rng: Random) -> str:
    if env.round_number < len(env.letters):
        bids = _bids(env)
        if not bids or rng.random() < 0.5:
            return "[pass]"
        # Mostly low, or the first few letters would take every coin and spell nothing.
        return f"[bid {bids[int(len(bids) * rng.random() ** 8)]}]"
    letters = env.player_states[env.state.current_player_id]["letters"]
    words = words_from([letter.lower() for letter in letters])
    return f"[{rng.choice([*(word for word in words if _can_spell(word, letters)), 'pass'])}]"


RULES = Rules(
    random_move,
    env=LetterAuction,
    revision=2,
    corrections=(
        f"A word needs {SHORTEST} letters, and uses each once. A bare letter counted as a word, "
        "so spending every coin on one letter scored in full.",
        "A player who has no word may pass, where they had to forfeit.",
        "An invalid word may be tried again. It could end the game at once.",
        "Plurals and other inflected words are accepted.",
        "A bid of 0 is invalid, and a refused bid doesn't count as a bid.",
        "Players are shown their coins and letters, and told what a word is worth.",
    ),
    move=r"bid \d+|[a-z]+",
)
