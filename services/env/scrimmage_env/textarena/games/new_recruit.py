import re
from random import Random
from typing import Any

from textarena.envs.NewRecruit.env import NewRecruitEnv

from scrimmage_env.textarena.games._talk import LAST_MOVE, SAYS_WHO_WINS, WHO_WINS, name_roles
from scrimmage_env.textarena.rules import Rules

PROPOSAL = re.compile(r"\[Propose\]\s*([A-E](?: ?[A-E]){7})\b", re.IGNORECASE)


class NewRecruit(NewRecruitEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        self.letter_sequence_pattern = PROPOSAL
        super().reset(num_players, seed)
        name_roles(self, "Recruiter", "Candidate")

    def _prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._prompt(player_id, game_state)
        other = game_state["roles"][1 - player_id]
        return prompt.replace("{opponent_role}", f"the {other}") + WHO_WINS


def random_move(env: NewRecruit, rng: Random) -> str:
    proposal = "[Propose] " + "".join(rng.choices("ABCDE", k=len(env.issues)))
    answers = ["[Accept]", "[Reject]"] if env.state.game_state["current_proposal"] else []
    return rng.choice([proposal, *answers])


RULES = Rules(
    random_move=random_move,
    env=NewRecruit,
    move=r"accept|reject|propose",
    revision=2,
    corrections=(
        "A proposal needs exactly eight letters, and takes none from the word that follows it.",
        "The prompt names the other player's role, where it showed `{opponent_role}`.",
        LAST_MOVE,
        SAYS_WHO_WINS,
    ),
    unsound="No deal is a draw, so repeating one's own best proposal can't be beaten.",
)
