from collections.abc import Iterator
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.Stratego.env import StrategoEnv

from scrimmage_env.textarena.games._boards import SIDEWAYS, STUCK, Endings, Square, ray, squares
from scrimmage_env.textarena.rules import Rules

SIZE = 10
MAX_TURNS = 1000
MORE_RULES = f"""\
- Ranks, from the highest: Marshal (MS), General (GN), Colonel (CL), Major (MJ), Captain (CP), \
Lieutenant (LT), Sergeant (SG), Miner (MN), Scout (SC), Spy (SP). BM is a Bomb and FL the Flag.
- A Scout may cross any number of empty squares in a straight line.
- {STUCK} The game is drawn after {MAX_TURNS} moves, counting both players'.
"""


class Stratego(Endings, StrategoEnv):
    def reset(self, num_players: int, seed: int | None = None) -> None:
        super().reset(num_players, seed)
        self.state.max_turns = MAX_TURNS

    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = str(super()._generate_player_prompt(player_id, game_state))
        prompt = prompt.replace("is already occupied with", "is not occupied by")
        return prompt.replace("### Important Notes:\n", f"### Important Notes:\n{MORE_RULES}")

    def _populate_board(self) -> list[list[Any]]:
        """Player 1's army is set up as Player 0's is, on a second board, and mirrored."""
        boards = []
        for _ in range(2):
            self.board: list[list[Any]] = [[None] * SIZE for _ in range(SIZE)]
            boards.append(super()._populate_board())
        mirrored = [[{**piece, "player": 1} for piece in row] for row in boards[1][3::-1]]
        self.board = boards[0][:6] + mirrored
        self.player_pieces = {player: list(_army(self, player)) for player in (0, 1)}
        return self.board

    def _observe_current_state(self) -> None:
        player = self.state.current_player_id
        moves = ", ".join(legal_moves(self))
        text = f"Current Board:\n\n{self._render_board(player)}\nAvailable Moves: {moves}"
        self.state.add_observation(text, ObservationType.GAME_BOARD, to_id=player)

    def _validate_move(self, player_id: int, src_row: int, src_col: int, **to: int) -> bool:
        if (src_row, src_col) in self.lakes:
            self.state.set_invalid_move(f"Player {player_id} must move one of their own pieces.")
            return False
        return bool(super()._validate_move(player_id, src_row, src_col, **to))

    def _check_winner(self) -> None:
        """Armies are counted in `check_ending`. A captured flag's reason comes in a list."""
        for info in self.state.game_info.values():
            if isinstance(info.get("reason"), list):
                info["reason"] = info["reason"][0]

    def check_ending(self, mover: int) -> None:
        beaten = [player for player in (0, 1) if not any(_movable(self, player))]
        if len(beaten) == 2:
            self.state.set_draw("Neither player has a movable piece.")
        elif beaten:
            self.state.set_winner(1 - beaten[0], f"Player {beaten[0]} has no movable piece.")
        else:
            super().check_ending(mover)

    def can_move(self) -> bool:
        return any(legal_moves(self))


def _army(env: Any, player: int) -> dict[Square, str]:
    pieces = ((square, piece) for square, piece in squares(env.board) if isinstance(piece, dict))
    return {square: piece["rank"] for square, piece in pieces if piece["player"] == player}


def _movable(env: Any, player: int) -> dict[Square, str]:
    return {at: rank for at, rank in _army(env, player).items() if rank not in ("Bomb", "Flag")}


def legal_moves(env: Any) -> Iterator[str]:
    player = env.state.current_player_id
    for start, rank in _movable(env, player).items():
        for direction in SIDEWAYS:
            for row, column in ray(SIZE, start, direction):
                target = env.board[row][column]
                if target is None or (target != "~" and target["player"] != player):
                    yield f"[{chr(65 + start[0])}{start[1]} {chr(65 + row)}{column}]"
                if target or rank != "Scout":
                    break


def random_move(env: Any, rng: Random) -> str:
    return rng.choice(list(legal_moves(env)))


RULES = Rules(
    random_move=random_move,
    move=r"[a-z]\d [a-z]\d",
    env=Stratego,
    corrections=(
        "A move from a lake, and play after a bomb was defused, don't crash the game.",
        "A player's view of the board, with their ranks, isn't sent to their opponent.",
        "Player 0 can win by taking every movable piece. If both lose their last, it is a draw.",
        "A player who has no legal move loses. They would be asked for one until they forfeited.",
        f"The game is drawn after {MAX_TURNS} moves. It could go on for ever.",
        "Both armies are set up alike. Player 1's spare bombs would stand a row further back.",
        "The prompt gives the ranks and the Scout's move, and says rightly where a piece may go.",
    ),
    revision=2,
)
