import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.SpiteAndMalice.env import SpiteAndMaliceEnv

from scrimmage_env.textarena.games._cards import end_on_scores, listed
from scrimmage_env.textarena.rules import Rules

MOVE = re.compile(r"\[(?:draw|play|discard)\b[^\[\]]*\]")


class SpiteAndMalice(SpiteAndMaliceEnv):
    def reset(self, num_players: int = 2, seed: int | None = None) -> None:
        self._turn_is_new = True
        super().reset(num_players, seed)

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._generate_player_prompt(player_id, game_state)}"
            "You may also draw when your hand is empty. A message may hold several moves, which "
            "are played in order. A player with no move is skipped. When neither has one, the "
            "smaller payoff pile wins.\n"
        )

    def legal_moves(self, seat: int) -> list[str]:
        hand, payoff, discards = (self.players[seat][key] for key in ("hand", "payoff", "discard"))
        tops = [pile[-1] for pile in (payoff, *discards) if pile]
        moves = [
            f"[play {card} {index}]"
            for card in dict.fromkeys(tops + hand)
            for index, pile in enumerate(self.center_piles)
            if self._can_play_on_center(card, pile)
        ]
        moves += [f"[discard {card} {index}]" for card in dict.fromkeys(hand) for index in range(4)]
        # The rules tell players to begin with a draw, so one that adds no card is allowed too.
        may_draw = (self._turn_is_new and moves) or (self.deck and not hand)
        return ["[draw]", *moves] if may_draw else moves

    def step(self, action: str) -> Any:
        seat = self.state.current_player_id
        for move in MOVE.findall(action) or [""]:
            if move not in self.legal_moves(seat):
                self.state.set_invalid_move(f"{move or 'That'} is not an available move.")
                break
            self._make(seat, move)
            if not self.players[seat]["payoff"]:
                self.state.set_winner(seat, f"Player {seat} has emptied their payoff pile.")
                break
            if move.startswith("[discard") or not self.legal_moves(seat):
                self._end_turn(seat)
                break
        if not self.state.done:
            self._observe_current_state(self.state.current_player_id)
        return self.state.step(rotate_player=False)

    def _make(self, seat: int, move: str) -> None:
        self._turn_is_new = False
        if move == "[draw]":
            self._draw_cards(seat)
        else:
            verb, card, index = move[1:-1].split()
            (self._play_card if verb == "play" else self._discard_card)(seat, card, int(index))
        message = f"Player {seat}: {move}"
        self.state.add_observation(message, ObservationType.GAME_ACTION_DESCRIPTION)

    def _end_turn(self, seat: int) -> None:
        self._turn_is_new = True
        for mover in (1 - seat, seat):
            if self.legal_moves(mover):
                self.state.manually_set_current_player_id(mover)
                return
        left = {seat: len(player["payoff"]) for seat, player in self.players.items()}
        fewest_first = {seat: -count for seat, count in left.items()}
        end_on_scores(self.state, fewest_first, f"Nobody can move. Payoff cards: {listed(left)}.")

    def _observe_current_state(self, player_id: int) -> None:
        other = self.players[1 - player_id]
        self.state.add_observation(
            f"Current Board:\n\n{self._render_board(player_id)}\n"
            f"Your opponent has {len(other['payoff'])} payoff cards, with {other['payoff'][-1]} "
            f"on top, and the discard piles {other['discard']}.\n"
            f"Cards left to draw: {len(self.deck)}\n"
            f"Available Moves: {', '.join(self.legal_moves(player_id))}",
            ObservationType.GAME_BOARD,
            to_id=player_id,
        )


def random_move(env: Any, rng: Random) -> str:
    return str(rng.choice(env.legal_moves(env.state.current_player_id)))


RULES = Rules(
    random_move=random_move,
    env=SpiteAndMalice,
    players=(2,),
    several_moves=True,
    revision=2,
    corrections=(
        "[play] without a card is an invalid move, and a move after the winning one is ignored. "
        "Both crashed the game.",
        "A player draws only to begin a turn or with an empty hand, where [draw] stalled for ever.",
        "A player with no move is skipped, where the game stuck.",
        "When nobody can move, level payoff piles draw, where the last mover won.",
        "A player is shown the opponent's face-up cards.",
    ),
)
