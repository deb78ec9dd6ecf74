import re
from random import Random
from typing import Any

from textarena.envs.SecretMafia.env import Phase, SecretMafiaEnv

from scrimmage_env.textarena.games._talk import LAST_MOVE, small_talk
from scrimmage_env.textarena.rules import Rules
from scrimmage_env.textarena_import import has_forfeited

VOTE = re.compile(r"\[(?:player\s*)?(\d+)\]", re.IGNORECASE)


class SecretMafia(SecretMafiaEnv):
    def step(self, action: str) -> Any:
        if self.phase is Phase.DAY_DISCUSSION:
            return super().step(action)
        vote = VOTE.search(action)
        if not vote or int(vote[1]) not in self.targets():
            return super().step("")  # which it refuses
        # In this form the vote keeps its brackets when the others are shown the message.
        return super().step(VOTE.sub(r"[\1]", action))

    def targets(self) -> list[int]:
        alive, mover = self.state.game_state["alive_players"], self.state.current_player_id
        if self.phase is Phase.NIGHT_MAFIA:
            return [player for player in alive if self.player_roles[player] != "Mafia"]
        return [player for player in alive if player != mover or self.phase is Phase.DAY_VOTING]

    def _mark_invalid(self, pid: int, reason: str) -> Any:
        if self.phase is Phase.DAY_VOTING:
            return super()._mark_invalid(pid, reason)
        # The player stays until dawn, or everyone would learn that they act at night.
        return self.state.set_invalid_move(reason)

    def _store_mafia_target(self) -> None:
        super()._store_mafia_target()
        if self._compute_next_phase() is Phase.DAY_DISCUSSION:
            self._resolve_night_outcome()

    def _resolve_night_outcome(self) -> None:
        game = self.state.game_state
        victim, alive = game["pending_elimination"], game["alive_players"]
        dead = [player for player in alive if player == victim or has_forfeited(self, player)]
        if not dead:
            super()._resolve_night_outcome()
        # All leave before any is announced, since each announcement looks for a winner.
        game["alive_players"] = [player for player in alive if player not in dead]
        game["pending_elimination"] = None
        for player in dead:
            self._eliminate_player(player, "was killed during the night")

    def _resolve_day_votes(self) -> None:
        if not self.state.done:
            super()._resolve_day_votes()


def random_move(env: SecretMafia, rng: Random) -> str:
    if env.phase is Phase.DAY_DISCUSSION:
        return small_talk(rng)
    return f"[{rng.choice(env.targets())}]"


RULES = Rules(
    random_move=random_move,
    env=SecretMafia,
    players=range(6, 16),
    chat=True,
    move=r"(?:player\s*)?\d+",
    revision=2,
    corrections=(
        "The Mafia's victim dies even when the Doctor and the Detective are both dead.",
        "Only the listed targets can be chosen at night, so the Doctor can't protect themselves.",
        "A player who forfeits at night dies at dawn like a victim, which keeps their role secret.",
        "A vote that is still open can't change the winner of a game that has ended.",
        LAST_MOVE,
    ),
)
