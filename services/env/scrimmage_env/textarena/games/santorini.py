from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.Santorini.env import SantoriniBaseFixedWorkerEnv
from textarena.envs.Santorini.renderer import create_board_str

from scrimmage_env.textarena.games._boards import squares
from scrimmage_env.textarena.rules import Rules


class Santorini(SantoriniBaseFixedWorkerEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self._show_position()

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = str(super()._generate_player_prompt(player_id, game_state))
        return prompt.partition("You can include additional text")[0].replace(
            "Win if opponent has no valid moves",
            "A player with no valid move on their turn is out, and the last player left wins",
        )

    def step(self, action: str) -> tuple[bool, Any]:
        state, mover = self.state, self.state.current_player_id
        state.add_observation(action, ObservationType.PLAYER_ACTION, mover)
        self._execute_player_move(action.replace(" ", ""))
        if any(worker and height == 3 for _, (height, worker) in squares(self.board)):
            state.set_winners([mover], f"{self._name(mover)} won by moving a worker to level 3!")
        _, info = state.step()
        if not state.is_player_alive(mover):
            self._remove(mover, "made too many invalid moves")
        while not state.done and not self._get_valid_moves(state.current_player_id):
            state.add_elimination(state.current_player_id)
            self._remove(state.current_player_id, "has no valid moves")
        self._show_position()
        return state.done, info

    def _remove(self, player: int, why: str) -> None:
        state, news = self.state, f"{self._name(player)} {why}, and is out."
        left = [other for other in range(state.num_players) if state.is_player_alive(other)]
        if len(left) == 1:
            state.set_winners(left, f"{news} {self._name(left[0])} wins!")
            return
        for (row, column), (height, worker) in squares(self.board):
            if worker and worker[0] == player:
                self.board[row][column] = (height, None)
        state.add_observation(news, ObservationType.GAME_MESSAGE)
        state.manually_set_current_player_id((player + 1) % state.num_players, force=True)

    def _show_position(self) -> None:
        player = self.state.current_player_id
        moves = self.state.game_state["valid_moves"] = self._get_valid_moves(player)
        text = create_board_str(self.board) if self.is_open else ""
        if self.show_valid and not self.state.done:
            text += f"\nValid moves: {moves}"
        self.state.add_observation(text, ObservationType.GAME_BOARD, to_id=player)

    def _name(self, player: int) -> str:
        return f"Player {player} ({self.PLAYER_COLORS[player]})"


def random_move(env: Any, rng: Random) -> str:
    return str(rng.choice(env.state.game_state["valid_moves"].split(", ")))


RULES = Rules(
    random_move=random_move,
    move=r"([a-z]\d *){4}",
    env=Santorini,
    players=(2, 3),
    corrections=(
        "Each player is shown their own legal moves on every turn. All would get Navy's first.",
        "A blocked player loses only on their own turn.",
        "Among three, a player who is blocked or forfeits is out, and the other two play on.",
        "A move may have spaces between its parts, as the prompt's format has.",
    ),
    revision=2,
)
