"""Turn game text into token ids, a turn at a time, without touching the ids so far."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import TemplateError

from scrimmage.errors import ScrimmageError

_FIRST, _REPLY, _NEXT = "FIRSTxOBSERVATION", "THExREPLY", "NEXTxOBSERVATION"


class ChatFormat:
    """The markup around each message, read once from the model's chat template.

    Rendering the whole history each turn would re-tokenise what was sampled, and some templates,
    such as Qwen3's, rewrite earlier turns.
    """

    def __init__(
        self, tokenizer: Any, variables: Mapping[str, object], eos_ids: Iterable[int] = ()
    ) -> None:
        self._tokenizer = tokenizer
        special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile("|".join(map(re.escape, sorted(special, key=len)[::-1])))
        self._opening = _render(tokenizer, variables, _FIRST).replace(_FIRST, _NEXT)
        after_reply = _render(tokenizer, variables, _FIRST, _REPLY, _NEXT).partition(_REPLY)[2]
        end_of_turn = self._special.search(after_reply.partition(_NEXT)[0])
        if not end_of_turn or _NEXT not in after_reply:
            raise ScrimmageError(
                "The model's chat template doesn't end a turn with a special token, so turns "
                "can't be told apart. Use an instruction-tuned model."
            )
        self._closing = self._encode(after_reply[: end_of_turn.end()])
        self._next_turn = after_reply[end_of_turn.end() :]
        self._opens_thinking = self._opening.rstrip().endswith("<think>")
        self.stop_ids = sorted({self._closing[-1], tokenizer.eos_token_id, *eos_ids} - {None})

    def opening(self, observation: str) -> list[int]:
        return self._fill(self._opening, observation)

    def continuation(self, reply: list[int], observation: str) -> list[int]:
        """What follows a reply, closing its turn first if the model didn't."""
        closing = [] if reply[-1] == self._closing[-1] else self._closing
        return closing + self._fill(self._next_turn, observation)

    def encode_reply(self, move: str) -> list[int]:
        thought = "\n</think>\n\n" if self._opens_thinking else ""
        return self._encode(thought + move, as_text=True) + self._closing

    def decode_reply(self, reply: list[int]) -> str:
        # The game must know that a reply begins inside a thought, where nothing is a move.
        thought = "<think>" if self._opens_thinking else ""
        return thought + str(self._tokenizer.decode(reply, skip_special_tokens=True))

    def _fill(self, markup: str, observation: str) -> list[int]:
        """Games echo moves, so a special token's name in an observation must stay text."""
        before, _, after = markup.partition(_NEXT)
        start = max((match.end() for match in self._special.finditer(before)), default=0)
        end = match.start() if (match := self._special.search(after)) else len(after)
        text = before[start:] + observation + after[:end]
        head, tail = self._encode(before[:start]), self._encode(after[end:])
        return head + self._encode(text, as_text=True) + tail

    def _encode(self, text: str, as_text: bool = False) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=as_text)
        return list(ids)


def _render(tokenizer: Any, variables: Mapping[str, object], *texts: str) -> str:
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]
    try:
        return str(
            tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **variables
            )
        )
    except (ValueError, TemplateError) as error:
        raise ScrimmageError(
            "The model has no chat template that works with sampling.chat_template_kwargs. "
            f"Use an instruction-tuned model. The cause: {error}"
        ) from error
