from random import Random
from typing import Any

from textarena.envs.LiarsDice.env import LiarsDiceEnv

from scrimmage_env.textarena.rules import Rules


class LiarsDice(LiarsDiceEnv):
    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n"
            "A bid gives the quantity and then the face. Neither may go down, and the quantity "
            "is from 1 to the number of dice in play."
        )

    def _is_valid_bid(self, quantity: int, face: int, current_bid: Any) -> Any:
        if not 1 <= quantity <= _dice_in_play(self):
            return False, f"The quantity must be from 1 to {_dice_in_play(self)}."
        return super()._is_valid_bid(quantity, face, current_bid)

    def _roll_new_dice(self) -> None:
        if len(self.state.elimination_order) < self.state.num_players - 1:
            super()._roll_new_dice()


def _dice_in_play(env: Any) -> int:
    return int(sum(env.state.game_state["remaining_dice"].values()))


def random_move(env: Any, rng: Random) -> str:
    last = env.state.game_state["current_bid"]
    bids = [
        (quantity, face)
        for quantity in range(max(last["quantity"], 1), _dice_in_play(env) + 1)
        for face in range(max(last["face_value"], 1), 7)
        if (quantity, face) != (last["quantity"], last["face_value"])
    ]
    if last["quantity"] and (not bids or rng.random() < 0.5):
        return "[Call]"
    return "[Bid: {}, {}]".format(*rng.choice(bids))


RULES = Rules(
    random_move=random_move,
    move=r"call|bid.*",
    env=LiarsDice,
    players=range(2, 16),
    revision=2,
    corrections=(
        "A bid of no dice is refused, where it was accepted and couldn't be called.",
        "A bid can't exceed the dice in play, where bidding could go on for ever.",
        "The rules say that neither the quantity nor the face may go down.",
        "No further round is rolled after the last.",
    ),
)
