"""The baseline's rollouts: the game in its own process, and `generate` once a turn on the batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from benchmarks import _wordle as wordle
from benchmarks._wordle import Recording
from scrimmage.spec import JobSpec
from scrimmage_env.games.guess_the_number import GuessTheNumber
from scrimmage_env.runtime.match import Match
from scrimmage_trainer.episode import Completion, Trajectory, Turn, next_context
from scrimmage_trainer.rollout.chat_format import ChatFormat

GAMES: dict[str, Any] = {wordle.GAME_ID: wordle.StockWordle, "guess-the-number": GuessTheNumber}


@dataclass
class Episode:
    match: Match
    recorded: list[list[int]] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)


Replies = Callable[[list[Episode], list[list[int]]], list[list[int]]]
"""For the episodes that are still in play, and their prompts."""


class StockPlayer:
    def __init__(self, spec: JobSpec, model: Any, tokenizer: Any) -> None:
        self._spec, self._model, self._tokenizer = spec, model, tokenizer
        self._chat = ChatFormat(tokenizer, {})

    def play(self, seeds: list[int]) -> list[Trajectory]:
        """A group for each seed."""
        group, longest = (
            self._spec.training.num_generations,
            self._spec.sampling.max_tokens_per_turn,
        )
        episodes = [Episode(self._match(seed)) for seed in seeds for _ in range(group)]
        return self._play(episodes, lambda _, prompts: self._generate(prompts, 0, longest))

    def replay(self, recording: Recording, sample: bool = True) -> list[Trajectory]:
        """It samples replies as long as the recorded ones, and plays those."""

        def replies(live: list[Episode], prompts: list[list[int]]) -> list[list[int]]:
            recorded = [episode.recorded[len(episode.turns)] for episode in live]
            if sample:
                self._generate(prompts, length := max(map(len, recorded)), length)
            return recorded

        episodes = [
            Episode(self._match(seed), [ids for _, ids in turns])
            for seed, group in enumerate(recording)
            for turns in group
        ]
        return self._play(episodes, replies)

    def _match(self, seed: int) -> Match:
        game = GAMES[self._spec.game.id]
        return Match(game(), game.Options(**self._spec.game.options), "train", seed)

    def _play(self, episodes: list[Episode], replies: Replies) -> list[Trajectory]:
        self._model.eval()
        self._model.merge_adapter()  # so that `generate` spends nothing on LoRA
        while live := [episode for episode in episodes if not episode.match.done]:
            contexts = [
                next_context(self._chat, episode.turns, episode.match.position["observation"])[1]
                for episode in live
            ]
            prompts = [
                _trajectory(episode).ids + context
                for episode, context in zip(live, contexts, strict=True)
            ]
            for episode, context, ids in zip(live, contexts, replies(live, prompts), strict=True):
                self._move(episode, context, ids)
        self._model.unmerge_adapter()
        self._model.train()
        return list(map(_trajectory, episodes))

    @torch.inference_mode()
    def _generate(self, prompts: list[list[int]], shortest: int, longest: int) -> list[list[int]]:
        batch = self._tokenizer.pad({"input_ids": prompts}, return_tensors="pt")
        output = self._model.generate(
            **batch,
            do_sample=True,
            temperature=self._spec.sampling.temperature,
            top_k=0,
            use_cache=True,
            min_new_tokens=shortest,
            max_new_tokens=longest,
        )
        end = self._tokenizer.eos_token_id
        sampled = output[:, batch["input_ids"].shape[1] :].tolist()
        return [ids[: ids.index(end) + 1] if end in ids else ids for ids in sampled]

    def _move(self, episode: Episode, context: list[int], ids: list[int]) -> None:
        seen, move = episode.match.position["observation"], self._chat.decode_reply(ids)
        episode.match.play(move)
        after = episode.match.position
        reply = Completion(ids, [0.0] * len(ids), cut_off=ids[-1] != self._tokenizer.eos_token_id)
        episode.turns.append(Turn(seen, context, reply, move, after["invalid"], after["signals"]))


def _trajectory(episode: Episode) -> Trajectory:
    last = episode.match.position
    return Trajectory(episode.turns, last["observation"], last["outcome"], last["score"])
