import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.SettlersOfCatan import env as catan

from scrimmage_env.moves import last_match
from scrimmage_env.textarena.games._talk import (
    LAST_MOVE,
    end_by_score,
    one_line,
    remaining,
    small_talk,
)
from scrimmage_env.textarena.rules import Rules

ROUNDS = 20
"""Few enough that players who talk all they can stay within the env's limit on moves."""
TARGET = 11
RESOURCES = ("Wheat", "Wood", "Sheep", "Brick", "Ore")
ANSWER = re.compile(r"\[(accept|deny)\]", re.IGNORECASE)


class SettlersOfCatan(catan.SettlersOfCatanEnv):
    """Each phase's method returns why the move is invalid, if it is."""

    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self.state.game_state.update(turns_taken=0, current_offer=None)

    def _prompt(self, player_id: int, game_state: Any) -> str:
        return (
            f"{super()._prompt(player_id, game_state)}\n\nYou are Player {player_id}. "
            "Each message that you send in your own negotiation uses an action. "
            f"The game ends at {TARGET} VP or after {ROUNDS} rounds, and the most VP wins."
        )

    @property
    def host(self) -> int:
        """Whose turn it is, also while their partner in a negotiation is to move."""
        return int(self.state.game_state["turns_taken"] % self.state.num_players)

    def player(self, seat: int) -> Any:
        return self.board.players[self.board.str_to_enum(self.roles[seat])]

    def step(self, action: str) -> Any:
        game = self.state.game_state
        phases = {"action": self._act, "negotiation_start": self._invite, "negotiation": self._talk}
        if problem := phases[game["turn_phase"]](one_line(action)):
            if not self._handle_invalid(problem):
                return self.state.step()
            self.state.made_invalid_move, game["turn_phase"] = False, "action"
        if game["turn_phase"] == "action":
            self._ask_for_action()
        return self.state.step()

    def _tell(self, message: str, seat: int = -1) -> None:
        self.state.add_observation(message, ObservationType.GAME_MESSAGE, to_id=seat)

    def _ask_for_action(self) -> None:
        game, players, before = self.state.game_state, remaining(self), self.host
        game["current_offer"] = None
        while game["move_count"] >= game["move_allowance"] or self.host not in players:
            game.update(turns_taken=game["turns_taken"] + 1, move_count=0)
        scores = self.board.get_scores()
        points = {seat: scores[self.player(seat).color]["total"] for seat in players}
        rounds = game["turns_taken"] // self.state.num_players
        if max(points.values()) >= TARGET or rounds == ROUNDS or len(players) == 1:
            end_by_score(self, points, "victory points")
            return
        self.state.manually_set_current_player_id(self.host)
        if self.host != before:
            self._tell(f"Round {rounds + 1} of {ROUNDS}.", self.host)
            self._roll_dice()
        self._render_board_state()

    def _act(self, message: str) -> str | None:
        game, number = self.state.game_state, int(last_match(r"\[(\d+)\]", message) or 0)
        if not 1 <= number <= len(self.game_moves):
            return f"Choose one of the viable moves, from [1] to [{len(self.game_moves)}]."
        _, description, building = self.game_moves[number - 1]
        game["move_count"] += 1
        if building:
            self.board.execute_action(self.player(self.host), building)
        elif description == "Nothing.":
            game["move_count"] = game["move_allowance"]
        else:
            game["turn_phase"] = "negotiation_start"
            others = ", ".join(f"[{seat}] for {self.roles[seat]}" for seat in self.partners())
            self._tell(f"Choose a player to negotiate with: {others}.", self.host)
        return None

    def partners(self) -> list[int]:
        return [seat for seat in remaining(self) if seat != self.host]

    def _invite(self, message: str) -> str | None:
        if not self._negotiation_partner_selection(message):
            return "Choose one of the players that are listed."
        partner = self.state.game_state["negotiation_partner"]
        hand = self.player(partner).hand
        cards = ", ".join(f"{hand[catan._to_terrain(name)]} {name}" for name in RESOURCES)
        self._tell(f"You hold {cards}.", partner)
        return None

    def _talk(self, message: str) -> str | None:
        game, mover = self.state.game_state, self.state.current_player_id
        other = game["negotiation_partner"] if mover == self.host else self.host
        if problem := self._answer(message) or self._offer(message, other):
            return problem
        self.state.add_observation(message, ObservationType.PLAYER_ACTION, mover, other)
        game["move_count"] += mover == self.host
        spent = mover != self.host and game["move_count"] >= game["move_allowance"]
        if spent or "[done]" in message.lower():
            game["turn_phase"] = "action"
            for seat in (mover, other):
                self._tell("The negotiation is over.", seat)
        else:
            self.state.manually_set_current_player_id(other)
        return None

    def _answer(self, message: str) -> str | None:
        game = self.state.game_state
        if game["current_offer"] and (last_match(ANSWER, message) or "").lower() == "accept":
            if not self.can_accept():
                return "You don't hold the resources that the offer asks for."
            self._execute_trade_accept()
        game["current_offer"] = None
        return None

    def can_accept(self) -> bool:
        offer = self.state.game_state["current_offer"]
        return bool(offer and self.player(offer["to_player"]).can_pay(offer["requested_resources"]))

    def _offer(self, message: str, other: int) -> str | None:
        mover, text = self.state.current_player_id, last_match(catan._NEGO_OFFER_RE, message)
        if text is None:
            return None
        offer = catan._parse_offer_body(text)
        if not offer or not self.player(mover).can_pay(offer["offered_resources"]):
            return "Offer resources that you hold, as in [Offer: 2 Wood -> 1 Wheat]."
        self.state.game_state["current_offer"] = {"from_player": mover, "to_player": other, **offer}
        given, wanted = (
            ", ".join(f"{count} {kind}" for kind, count in side.items()) for side in offer.values()
        )
        self._tell(f"Player {mover} offers you {given} for {wanted}.", other)
        return None


def random_move(env: SettlersOfCatan, rng: Random) -> str:
    phase = env.state.game_state["turn_phase"]
    if phase == "action":
        return f"[{rng.randint(1, len(env.game_moves))}]"
    if phase == "negotiation_start":
        return f"[{rng.choice(env.partners())}]"
    moves = ["[done]", rng.choice(("[deny]", small_talk(rng)))]
    if held := +env.player(env.state.current_player_id).hand:
        kind, count = rng.choice(list(held.items()))
        wanted = f"{rng.randint(1, 3)} {rng.choice(RESOURCES)}"
        moves.append(f"[Offer: {rng.randint(1, count)} {kind} -> {wanted}]")
    return rng.choice([*moves, "[accept]"] if env.can_accept() else moves)


RULES = Rules(
    random_move=random_move,
    env=SettlersOfCatan,
    players=(4,),
    chat=True,
    several_moves=True,
    revision=2,
    corrections=(
        f"The game ends after {ROUNDS} rounds, where it could go on forever. The prompt says so.",
        "Repeated invalid moves always forfeit, and a player who forfeits can't win.",
        "A long negotiation doesn't change the order of turns.",
        "Every turn has 10 actions. The first had 11.",
        "Either player can leave a negotiation, and an offer ends with it.",
        "A player who is asked to trade is shown their hand.",
        "A player's message is marked as theirs, so that it can't pass for the game's.",
        LAST_MOVE,
    ),
)
