"""Wordle with TextArena's own prompt and feedback, and the settings that both sides share."""

import os
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any

from scrimmage.schema.env import Split
from scrimmage_env.game import Game, Reply
from scrimmage_env.games.dictionary import words_of_length
from scrimmage_env.games.wordle import Wordle
from scrimmage_env.textarena_import import textarena_module, was_refused

MODEL = os.environ.get("BENCH_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
GAME_ID = "stock-wordle"
GROUPS, GENERATIONS, GUESSES = 2, 8, 6
LORA_RANK, LORA_ALPHA = 16, 32
LEARNING_RATE = 1e-5
MAX_TOKENS_PER_TURN = 8
TAUGHT_WORDS = 40

Recording = list[list[list[tuple[int, list[int]]]]]
"""By group, episode and turn: the sampler's seed, and the reply that it gives with that seed."""


def textarena_wordle() -> Any:
    """Unwrapped, and given our words in place of NLTK's, which it would take seconds to load."""
    wordle = textarena_module("textarena.envs.Wordle.env").WordleEnv
    env = wordle.__new__(wordle)
    env.word_length, env.num_guesses = 5, GUESSES
    env.dictionary = SimpleNamespace(is_english_word=words_of_length(5).guessable.__contains__)
    return env


def secret_of(split: Split, seed: int) -> str:
    secrets = words_of_length(5).secrets[split]
    return secrets[seed % len(secrets)]


class StockWordle(Game):
    retries = None  # TextArena keeps count

    def start(self, options: Any, split: Split, seed: int) -> Reply:
        self._env = textarena_wordle()
        self._env.word_list = [secret_of(split, seed)]
        self._env.reset(num_players=1)
        return Reply(self._unseen())

    def step(self, move: str) -> Reply:
        done, _ = self._env.step(move)
        reply = Reply(self._unseen(), invalid=was_refused(self._env))
        if done:
            reply.score = float(self._env.state.rewards[0])
            reply.outcome = "win" if reply.score == 1 else "forfeit" if reply.invalid else "loss"
        return reply

    def _unseen(self) -> str:
        _, messages = self._env.get_observation()
        return "\n".join(text for _, text, kind in messages if kind.name != "PLAYER_ACTION")


def install_stock_wordle(folder: Path) -> None:
    """Make it a plug-in of every env that this process starts."""
    metadata = folder / "stock_wordle-1.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Name: stock-wordle\nVersion: 1\n")
    entry = f"[scrimmage.games]\n{GAME_ID} = {__name__}:StockWordle\n"
    (metadata / "entry_points.txt").write_text(entry)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])


def misses(seed: int) -> list[str]:
    return [word for word in words_of_length(5).ordered if word != secret_of("train", seed)]


def scripted_moves(seed: int, generation: int, turns: int = GUESSES) -> list[str]:
    """Valid guesses that miss. No two episodes of a group open alike."""
    chosen = Random(seed).sample(misses(seed), GENERATIONS * turns)[generation::GENERATIONS]
    return [f"[{word}]" for word in chosen]


def demonstrations(terse: int, stock: int) -> list[dict[str, object]]:
    """Chats in both texts, each with its own random choice from a few words.

    Few words are learned in minutes, so most moves are valid. No order recurs, so games vary.
    """
    rng = Random(0)
    words = rng.sample(words_of_length(5).ordered, TAUGHT_WORDS)
    games: list[Any] = [*(Wordle() for _ in range(terse)), *(StockWordle() for _ in range(stock))]
    chats: list[dict[str, object]] = []
    for seed, game in enumerate(games):
        reply, messages = game.start(game.Options(), "train", seed), []
        for word in rng.sample(words, GUESSES):
            if not reply.outcome:
                messages.append({"role": "user", "content": reply.observation})
                messages.append({"role": "assistant", "content": f"[{word}]"})
                reply = game.step(f"[{word}]")
        chats.append({"messages": messages})
    return chats


def variety(games: list[list[str]]) -> dict[str, float]:
    """Of whole groups' moves. A turn repeats another if its game has gone alike up to its end."""
    turns = [
        (number // GENERATIONS, *moves[: turn + 1])
        for number, moves in enumerate(games)
        for turn in range(len(moves))
    ]
    return {"distinct": 100 * len(set(turns)) / len(turns), "length": len(turns) / len(games)}
