"""A game between a person and a model, which has every other seat."""

import httpx

from scrimmage.errors import JobError, Problem
from scrimmage.schema.env import Episode, Outcome, PlayResponse, Position, Unplayable
from scrimmage.schema.play import GameState, GameTurn


class Match:
    def __init__(self, env: httpx.AsyncClient, episode: Episode, players: int, seat: int) -> None:
        self._env, self._episode, self._players = env, episode, players
        self._person = seat if players > 1 else None
        self.turns: list[GameTurn] = []
        self.position: Position

    @property
    def waits_for_model(self) -> bool:
        return not self.position.done and self.position.player != self._person

    async def replay(self, actions: list[str]) -> None:
        self.position = await self._after([])
        for action in actions:
            await self.move(action)

    async def move(self, action: str) -> None:
        before = self.position
        self.position = after = await self._after([*(turn.move for turn in self.turns), action])
        self.turns.append(
            GameTurn(
                by="you" if before.player == self._person else "model",
                seat=before.player,
                observation=before.observation,
                move=action,
                played=after.played,
                invalid=after.invalid,
            )
        )

    def state(self, model_forfeits: bool = False) -> GameState:
        position, person = self.position, self._person
        outcome: Outcome | None = position.outcome
        if model_forfeits:
            outcome = "forfeit" if person is None else "win"
        elif person is not None and position.seats:
            outcome = position.seats[person].outcome
        return GameState(
            players=self._players,
            actions=[turn.move for turn in self.turns],
            turns=self.turns,
            observation=position.observation if person in (None, position.player) else "",
            done=position.done or model_forfeits,
            outcome=outcome,
            roles=[seat.role for seat in position.seats or ()],
        )

    async def _after(self, actions: list[str]) -> Position:
        episode = self._episode.model_dump() | {"actions": actions}
        response = await self._env.post("/v1/play", json={"episodes": [episode]})
        (result,) = PlayResponse.model_validate_json(response.raise_for_status().content).results
        if isinstance(result, Unplayable):
            raise JobError([Problem("actions", result.error.message)])
        return result
