from random import Random
from typing import Any

from textarena.envs.Briscola.env import BriscolaEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules


class Briscola(BriscolaEnv):
    def _init_game(self) -> None:
        self.state.game_state["cards_in_hand"] = 3
        self.deck = self._create_deck()
        if self.state.num_players == 3:  # 39 cards go round, and a two is worth nothing
            self.deck = [card for card in self.deck if self._card_to_string(card) != "2♣"]
        super()._init_game()

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt: str = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt}The 2♣ is left out.\n" if self.state.num_players == 3 else prompt

    def _determine_trick_winner(self, trick: Any, trump_suit: str) -> Any:
        winner, card = super()._determine_trick_winner(trick, trump_suit)
        self.state.game_state["trick_leader"] = winner  # who draws first
        return winner, card

    def _end_game(self) -> Any:
        points = self.state.game_state["points_won"]
        end_on_scores(self.state, points, f"Final points: {listed(points)}.")
        return self.state.step(rotate_player=False)


def random_move(env: Any, rng: Random) -> str:
    hand = env.state.game_state["players"][env.state.current_player_id]["hand"]
    return f"[play {rng.randint(1, len(hand))}]"


RULES = Rules(
    random_move=random_move,
    move=r"play\b.*",
    env=Briscola,
    players=(2, 3, 4),
    revision=2,
    corrections=(
        "Level points draw or share the win, where the first player won.",
        "The winner of a trick draws first, where its leader did.",
        "Three or four players can finish a game, and each holds three cards as the rules say.",
    ),
)
