from collections import Counter
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.CharacterConclave.env import CharacterConclaveEnv

from scrimmage_env.textarena.games._talk import LAST_MOVE, end_by_score, remaining, small_talk
from scrimmage_env.textarena.rules import Rules

MOST_MESSAGES = 10


class CharacterConclave(CharacterConclaveEnv):
    @property
    def least_cost(self) -> int:
        return int(self.character_budget // MOST_MESSAGES)

    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._prompt(player_id, game_state)
        return f"{prompt}Each message uses at least {self.least_cost} characters of your budget."

    def step(self, action: str) -> Any:
        if self.state.game_state["phase"] == "discussion":
            self._speak(action)
        else:
            self._vote(action)
        return self.state.step(rotate_player=False)

    def _speak(self, message: str) -> None:
        mover, budgets = self.state.current_player_id, self.state.game_state["budget_remaining"]
        message = message[: budgets[mover]]
        budgets[mover] = max(0, budgets[mover] - max(len(message), self.least_cost))
        self.state.add_observation(message, ObservationType.PLAYER_ACTION, from_id=mover)
        left = f"You have {budgets[mover]} characters left."
        self.state.add_observation(left, ObservationType.GAME_MESSAGE, to_id=mover)
        self._attempt_player_rotation_discussion()

    def _end_discussion_phase(self) -> None:
        self.state.game_state["phase"] = "voting"
        message = "The discussion is over. Vote for another player, as '[player x]' or '[x]'."
        self.state.add_observation(message, ObservationType.GAME_MESSAGE)

    def _vote(self, message: str) -> None:
        vote, problem = self._validate_player_vote(message)
        if problem and not self.state.set_invalid_move(problem):
            return
        self.state.made_invalid_move = False  # or a player who forfeited would be asked again
        votes = self.state.game_state["votes"]
        votes[self.state.current_player_id] = vote
        if len(votes) == self.state.num_players or len(remaining(self)) == 1:
            end_by_score(self, Counter(votes.values()), "votes")
        else:
            self._attempt_player_rotation_voting()


def random_move(env: CharacterConclave, rng: Random) -> str:
    if env.state.game_state["phase"] == "discussion":
        return small_talk(rng)
    others = [seat for seat in range(env.state.num_players) if seat != env.state.current_player_id]
    return f"[{rng.choice(others)}]"


RULES = Rules(
    random_move=random_move,
    env=CharacterConclave,
    players=range(3, 16),
    chat=True,
    move=r"(?:player\s+)?\d+",
    revision=2,
    corrections=(
        "The game doesn't crash on its first move.",
        "A message uses at least a tenth of the budget, so that silence can't stall the game.",
        "Players are told how much of their budget is left.",
        "The turn passes on from a player who forfeits, and the last player left wins.",
        "Level votes are a draw, where everyone lost.",
        LAST_MOVE,
    ),
    unsound="Only the other players judge the talk, and nothing pays them for judging it well.",
)
