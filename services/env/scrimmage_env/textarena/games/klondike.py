from random import Random
from runpy import run_path
from typing import Any

from scrimmage_env.textarena.rules import Rules
from scrimmage_env.textarena_import import textarena_file

CARDS = 52


def _load() -> Any:
    """TextArena's env. One misplaced `elif` keeps its whole package from being imported."""
    folder = textarena_file("textarena/envs/Klondike")
    names = run_path(str(folder / "klondike.py"))
    source = (folder / "env.py").read_text(encoding="utf-8")
    source = source.replace("from .klondike import KlondikeGame", "")
    exec(source.replace("elif self.state.game_state", "if self.state.game_state"), names)
    return names["KlondikeEnv"]


KlondikeEnv = _load()


class Klondike(KlondikeEnv):  # type: ignore[misc,valid-type]
    def _generate_player_prompt(self, player_id: int, game_state: Any) -> str:
        prompt = super()._generate_player_prompt(player_id, game_state)
        return f"{prompt}\nPut a turn's actions in one pair of square brackets: [draw, move W T1]."

    def step(self, action: str) -> tuple[bool, Any]:
        # Digits such as ² would crash the reading of a pile's name.
        done, info = super().step(action.encode("ascii", "replace").decode())
        if self.klondike.is_won():
            self.state.game_info[0]["invalid_move"] = False
            self.state.set_outcome(1.0, "You have won.")
        elif done or self.state.turn >= self.max_turns:
            cards = sum(map(len, self.klondike.foundations))
            self.state.set_outcome(cards / CARDS, f"The foundations hold {cards} of {CARDS} cards.")
        self._observe_state()
        return self.state.done, info


def random_move(env: Any, rng: Random) -> str:
    game = env.klondike
    # Each source's cards that can move, from the top down.
    runs = {"W": [card for card, _ in game.waste[-1:]]}
    runs |= {f"F{number}": pile[-1:] for number, pile in enumerate(game.foundations, 1)}
    for number, pile in enumerate(game.tableau, 1):
        runs[f"T{number}"] = [card for card, face_up in reversed(pile) if face_up]
    legal = ["draw"] if game.stock or game.waste else []
    for source, run in runs.items():
        for count, card in enumerate(run, 1):
            for number, pile in enumerate(game.tableau, 1):
                if game.can_place_on_tableau(pile[-1][0] if pile else None, card):
                    legal.append(f"move {source} T{number} {count}")
        if run and source[0] != "F":
            fits = [at for at in range(4) if game.can_move_to_foundation_pile(run[0], at)]
            legal += [f"move {source} F{at + 1}" for at in fits]
    return f"[{rng.choice(legal or ['forfeit'])}]"


RULES = Rules(
    random_move=random_move,
    move=r"(draw|move|forfeit)\b[\s\S]*",
    env=Klondike,
    corrections=(
        "The game starts, where a syntax error stopped it.",
        "The score is the share of the cards on the foundations.",
        "The turn limit also ends a game of failed moves, which could go on for ever.",
        "Actions before a failed one are shown on the board, and can win the game.",
        "A pile named with a digit such as ² is refused, where it crashed the game.",
        "The prompt says that actions go in square brackets.",
    ),
    revision=2,
)
