import re
from random import Random
from typing import Any

from textarena.envs.SimpleNegotiation.env import SimpleNegotiationEnv

from scrimmage_env.moves import last_match
from scrimmage_env.textarena.games._talk import one_line
from scrimmage_env.textarena.rules import Rules

ANSWER = re.compile(r"\[(?:accept|deny)\]", re.IGNORECASE)


class SimpleNegotiation(SimpleNegotiationEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._prompt(player_id, game_state)
        prompt = prompt.replace("talk to your opponent and make", "answer an offer and make")
        return f"{prompt}\nThe player whose resources gain the most value wins."

    def step(self, action: str) -> Any:
        # TextArena's pattern for an offer takes seconds over a long run of spaces.
        state, mover, action = self.state, self.state.current_player_id, one_line(action)
        self._check_and_execute_existing_offer(mover, last_match(ANSWER, action) or "")
        if not (state.done or state.made_invalid_move):
            state.game_state["current_offer"] = None
            offer = last_match(self.offer_pattern, action)
            self._check_for_new_offer(mover, f"[Offer: {offer}]" if offer else "")
        if state.check_turn_limit():
            self._determine_winner()
        return state.step()


def random_move(env: SimpleNegotiation, rng: Random) -> str:
    game = env.state.game_state
    held, offer = dict(game["player_resources"][env.state.current_player_id]), game["current_offer"]
    answer = "[Deny]"
    asked = offer["requested_resources"] if offer else {}
    if offer and env._check_if_sufficient_resources(asked, held) and rng.random() < 0.5:
        answer = "[Accept]"
        held = {name: count - asked.get(name, 0) for name, count in held.items()}
    spare = [name for name, count in held.items() if count]
    if not spare or rng.random() < 0.25:
        return answer
    given, wanted = rng.choice(spare), rng.choice(env.resource_names)
    trade = f"{rng.randint(1, held[given])} {given} -> {rng.randint(1, 25)} {wanted}"
    return f"{answer} [Offer: {trade}]"


RULES = Rules(
    random_move=random_move,
    env=SimpleNegotiation,
    several_moves=True,
    revision=2,
    corrections=(
        "An offer that is denied is gone, where either player could still accept it later.",
        "Of several answers or offers in one message, the last of each is played.",
        "The prompt says who wins, and not that the players can talk.",
    ),
    unsound="No trade is a draw, so a player who stays silent can't be beaten.",
)
