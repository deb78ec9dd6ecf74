from random import Random
from typing import Any

from textarena.envs.IndianPoker.env import IndianPokerEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules


class IndianPoker(IndianPokerEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}"
            f"- Each player starts with {self.starting_bank} chips. Whoever ends with more wins.\n"
            "- '[raise X]' calls and adds X. A bet or raise is cut to what the opponent can pay.\n"
        )

    def _init_round(self) -> None:
        game = self.state.game_state
        chips = game["player_chips"]
        if game["current_round"] == self.max_rounds or min(chips.values()) < self.ante:
            end_on_scores(self.state, chips, f"Final chips: {listed(chips)}.")
            return
        game["second_check"] = False
        super()._init_round()
        if min(chips.values()) == 0:  # the ante was all that a player had
            self._showdown()

    def _find_token(self, msg: str) -> tuple[str | None, int | None]:
        move, amount = super()._find_token(msg)
        if amount and amount <= _spare_chips(self):
            theirs = self.state.game_state["player_chips"][1 - self.state.current_player_id]
            if move == "raise" and theirs == 0:
                return "call", None
            amount = min(amount, theirs)
        return move, amount


def _to_call(env: Any) -> int:
    game = env.state.game_state
    return int(game["highest_bet"] - game["current_bets"][env.state.current_player_id])


def _spare_chips(env: Any) -> int:
    return int(env.state.game_state["player_chips"][env.state.current_player_id] - _to_call(env))


def random_move(env: Any, rng: Random) -> str:
    moves, wager = (["[call]", "[fold]"], "raise") if _to_call(env) else (["[check]"], "bet")
    if spare := _spare_chips(env):
        moves.append(f"[{wager} {rng.randint(1, spare)}]")
    return rng.choice(moves)


RULES = Rules(
    random_move=random_move,
    move=r"check|call|fold|(bet|raise)\b.*",
    env=IndianPoker,
    revision=2,
    corrections=(
        "A bet is cut to what the opponent can pay, where the richer player could force a fold.",
        "It always takes two checks to reach a showdown, where one from the last round counted.",
        "A player with no chips has lost, where their chips went below zero.",
        "The rules give the starting chips and say how the match is won.",
    ),
)
