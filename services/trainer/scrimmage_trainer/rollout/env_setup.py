"""The env and what it says of a job's games, known before any model loads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from scrimmage.errors import ScrimmageError
from scrimmage.remote.game_check import Games
from scrimmage.spec import JobSpec
from scrimmage.spec.play import Sampling
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.rollout.chat_format import ChatFormat
from scrimmage_trainer.rollout.context_limit import require_room_after_prompts
from scrimmage_trainer.rollout.runner import Env, RolloutRunner
from scrimmage_trainer.rollout.tool_format import chat_format


@dataclass(frozen=True)
class ConnectedEnv:
    spec: JobSpec
    env: Env
    games: Games
    stages: Games = field(default_factory=dict)

    def runner(
        self,
        sampler: SamplerClient,
        tokenizer: Any,
        eos_ids: list[int],
        context_length: int,
        on_turn: Callable[[], None],
    ) -> RolloutRunner:
        chats = {
            name: chat_format(self.spec, game, tokenizer, eos_ids)
            for name, game in {**self.games, **self.stages}.items()
        }
        first = next(iter(chats.values()))
        require_room_after_prompts(self.spec.sampling, first, context_length)
        _require_room_to_move(self.spec.sampling, first)
        return RolloutRunner(
            self.spec, self.env, self.games, sampler, chats, context_length, on_turn, self.stages
        )


def _require_room_to_move(sampling: Sampling, chat: ChatFormat) -> None:
    budget, closing = sampling.max_thinking_tokens, len(chat.end_thought())
    if chat.thinks and budget and budget + closing >= sampling.max_tokens_per_turn:
        raise ScrimmageError(
            f"This model takes {closing} tokens to close a thought, so after "
            "sampling.max_thinking_tokens there is no room for a move. Lower it, or raise "
            "sampling.max_tokens_per_turn."
        )
