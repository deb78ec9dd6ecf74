from typing import Any

from textarena.envs.Snake.env import SnakeEnv, _step_from_str

from scrimmage_env.textarena.games._steering import (
    CORRECTIONS,
    DIRECTION,
    PLAYERS,
    SMALL_BOARD,
    Steering,
    random_move,
)
from scrimmage_env.textarena.rules import Rules

Cell = tuple[int, int]


class Snake(Steering, SnakeEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        self._rounds = 0
        self._reserved: list[Cell] = []
        super().reset(num_players, seed)

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        mark = f"\nThe board shows your head as {_mark(player_id):X}." if player_id > 9 else ""
        return f"{super()._generate_player_prompt(player_id, game_state)}{mark}"

    def _get_board_string(self, snakes: Any, apples: list[Cell]) -> Any:
        return super()._get_board_string({_mark(seat): snakes[seat] for seat in snakes}, apples)

    def _random_free_cell(self, snakes: Any, apples: list[Cell]) -> Cell | None:
        cell: Cell | None = super()._random_free_cell(snakes, apples + self._reserved)
        if cell:
            self._reserved.append(cell)
        return cell

    def _apply_simultaneous_moves(self) -> None:
        self._rounds += 1
        self._reserved = []
        for seat, snake in self.state.game_state["snakes"].items():
            if snake.alive:
                dx, dy = _step_from_str(self.pending_actions[seat])
                self._reserved.append((snake.head[0] + dx, snake.head[1] + dy))
        super()._apply_simultaneous_moves()

    def _check_turn_limit(self) -> None:
        if not self.state.done and self._rounds >= self.max_turns:
            self._finalise_rewards("The turn limit is reached, so the best score wins.")


def _mark(seat: int) -> int:
    """Heads are drawn in hexadecimal, and A is an apple."""
    return seat + (seat > 9)


RULES = Rules(
    random_move=random_move,
    move=DIRECTION,
    env=Snake,
    players=PLAYERS,
    players_by_id={"Snake-v0": SMALL_BOARD},
    revision=2,
    corrections=(
        *CORRECTIONS,
        "Each snake gets the stated number of turns, where all the snakes shared them.",
        "An apple never appears on another, or on the cell that a snake is just entering.",
        "Players from 10 up are told their letter on the board, and none looks like an apple.",
    ),
)
