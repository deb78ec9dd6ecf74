import re
from random import Random
from typing import Any

from textarena import ObservationType
from textarena.envs.Tak.env import TakEnv

from scrimmage_env.textarena.games._boards import SIDEWAYS, Square, ray, squares
from scrimmage_env.textarena.rules import Rules

Drops = dict[Square, list[str]]

MAX_TURNS = 200
DROP = r"\((\d+),(\d+)\):\[([FWC][01](?:,[FWC][01])*)\]"
MOVE = re.compile(rf"\[(?:place\(\)|move\((\d+),(\d+)\))\{{((?:{DROP},?)+)\}}\]")
MORE_RULES = f"""\
Squares are (row,column), and stacks are listed from the bottom up. A stack moves in a straight \
line, and leaves at least one piece on each square. Only a lone capstone can move onto a wall.
Roads don't run diagonally. If a move completes a road for both players, its player wins.
When the board is full, a player has placed every piece, or {MAX_TURNS} moves have been made in \
all, the player with more flat stones on top of stacks wins. Equal counts draw.
"""


class Tak(TakEnv):
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = (
            super()
            ._generate_player_prompt(player_id, game_state)
            .replace(
                "(2,2) {(2,3): [F0, F0], (2,4): [W0, F0, C0]}",
                "(2,1) {(2,2): [F0, F0], (2,3): [F1, F0, C0]}",
            )
        )
        return str(prompt.replace("5 pieces from (2,2)", "5 pieces from (2,1)")) + MORE_RULES

    def step(self, action: str) -> tuple[bool, Any]:
        if problem := self._play(action):
            self.state.set_invalid_move(problem)
        else:
            self._check_ending()
        self.state.game_state["rendered_board"] = self._render_board()
        done, info = self.state.step()
        self._observe_current_state()
        return done, info

    def _play(self, action: str) -> str | None:
        """Make the move, or say why it can't be made."""
        player = self.state.current_player_id
        if not (move := MOVE.search(re.sub(r"[\s'\"]", "", action))):
            return f"Invalid move format. An example is [place () {{(0,1): [F{player}]}}]."
        drops = {(int(r), int(c)): pieces.split(",") for r, c, pieces in re.findall(DROP, move[3])}
        if move[1] is None:
            if not self._is_valid_placement(drops):
                return "Invalid placement. Place one of your remaining pieces on an empty square."
            self._apply_placement(drops, player)
            news = f"Player {player} placed a piece on {next(iter(drops))}."
        else:
            source = int(move[1]), int(move[2])
            if not self._is_valid_movement(source, drops):
                return f"Invalid movement. Those pieces can't move that way from {source}."
            self._apply_movement(source, drops)
            news = f"Player {player} moved pieces from {source} to {list(drops)}."
        self.state.add_observation(news, ObservationType.GAME_ACTION_DESCRIPTION)
        return None

    def _is_valid_movement(self, source: Square, drops: Drops) -> bool:
        board = dict(squares(self.board))
        carried = [piece for pieces in drops.values() for piece in pieces]
        lines = [ray(self.board_size, source, way)[: len(drops)] for way in SIDEWAYS]
        if board.get(source, [])[-len(carried) :] != carried or list(drops) not in lines:
            return False
        for square, pieces in drops.items():
            top = board[square][-1][0] if board[square] else "F"
            if top == "C" or (top == "W" and pieces[0][0] != "C"):
                return False
        return int(carried[-1][1]) == int(self.state.current_player_id)

    def _apply_movement(self, source: Square, drops: Drops) -> None:
        for (row, column), pieces in drops.items():
            del self.board[source[0]][source[1]][-len(pieces) :]
            flattened = [piece.replace("W", "F") for piece in self.board[row][column]]
            self.board[row][column] = flattened + pieces

    def _check_ending(self) -> None:
        state, mover = self.state, self.state.current_player_id
        tops = {square: stack[-1] for square, stack in squares(self.board) if stack}
        for player in (mover, 1 - mover):
            road = {square for square, top in tops.items() if top in (f"F{player}", f"C{player}")}
            if any(_crosses(road, axis, self.board_size) for axis in (0, 1)):
                state.set_winner(player, f"Player {player} has connected two opposite edges.")
                return
        spent = not any(self.players[mover].values())
        if spent or len(tops) == self.board_size**2 or state.turn + 1 == MAX_TURNS:
            first, second = (list(tops.values()).count(flat) for flat in ("F0", "F1"))
            count = f"Player 0 has {first} flat stones on top, and Player 1 has {second}."
            if first == second:
                state.set_draw(f"{count} It is a draw.")
            else:
                state.set_winner(int(second > first), f"{count} The higher count wins.")


def _crosses(road: set[Square], axis: int, size: int) -> bool:
    reached = [square for square in road if square[axis] == 0]
    for row, column in reached:  # it grows as it is read
        reached += {(row + down, column + right) for down, right in SIDEWAYS} & road - {*reached}
    return any(square[axis] == size - 1 for square in reached)


def random_move(env: Any, rng: Random) -> str:
    """Tries moves until one is legal, since a tall stack has too many to list."""
    player = env.state.current_player_id
    while True:
        source, stack = rng.choice(list(squares(env.board)))
        if not stack:
            drops = {source: [f"{rng.choice('FWC')}{player}"]}
            if env._is_valid_placement(drops):
                return f"[place () {_written(drops)}]"
        elif line := ray(env.board_size, source, rng.choice(SIDEWAYS)):
            count = rng.randint(1, min(len(line), len(stack)))
            cuts = [*sorted(rng.sample(range(len(stack)), count)), len(stack)]
            drops = {line[n]: stack[cuts[n] : cuts[n + 1]] for n in range(count)}
            if env._is_valid_movement(source, drops):
                return f"[move ({source[0]},{source[1]}) {_written(drops)}]"


def _written(drops: Drops) -> str:
    parts = (f"({row},{column}): [{', '.join(pieces)}]" for (row, column), pieces in drops.items())
    return f"{{{', '.join(parts)}}}"


RULES = Rules(
    random_move=random_move,
    move=r"(place|move)\s*\([\s\S]*",
    verified="a brute-force search for connected groups",
    env=Tak,
    corrections=(
        "A road wins. Completing one would crash the game, and some roads were overlooked.",
        "A move that uncovers the opponent's road loses.",
        "Flat stones decide the game when the board is full, a player has no piece left, "
        f"or {MAX_TURNS} moves have been made. It could go on for ever.",
        "A stack moves in a straight line, and can't skip a square.",
        "A capstone can flatten a wall at the end of a longer move.",
        "A malformed move is invalid. It could crash the game, or put any text on the board.",
        "The prompt gives these rules, and its example of a split is a possible move.",
    ),
    revision=2,
)
