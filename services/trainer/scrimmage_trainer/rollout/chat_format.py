"""Turn game text into token ids, a turn at a time, without touching the ids so far."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

from scrimmage.errors import ScrimmageError
from scrimmage.remote.seat_chat import Messages, opening_chat
from scrimmage.text import opening_text, without_thinking
from scrimmage_trainer.episode import Completion
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.rollout.thoughts import THINK, UNTHINK, ThoughtFormat

# Stand-ins for the messages, which show where the template puts them.
FIRST, REPLY, NEXT = "FIRSTxOBSERVATION", "THExREPLY", "NEXTxOBSERVATION"
SYSTEM, THOUGHT = "THExSYSTEMxPROMPT", "THExTHOUGHT"
ASKED = {"role": "user", "content": FIRST}
ANSWERED = {"role": "assistant", "content": REPLY}
REASONED = ANSWERED | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), THOUGHT)
SWITCHES = ("enable_thinking", "thinking", "reasoning_effort")
REMEMBERED_TEXTS, LONGEST_REMEMBERED = 1024, 4096
"""A group's episodes open alike, and most games say the same few things again and again."""
_NUMBERED = re.compile(r"MESSAGEx(\d+)x")
_TAG = re.compile(r"<.+>|\[.+\]")
_THOUGHT_AND_MOVE = re.compile(rf"\s*{THINK}(.*?){UNTHINK}\s*(.*)", re.DOTALL)


class ChatFormat:
    """The markup around each message, read once from the model's chat template.

    Rendering the whole history each turn would re-tokenise what was sampled, and some templates,
    such as Qwen3's, rewrite earlier turns.
    """

    def __init__(
        self,
        tokenizer: Any,
        variables: Mapping[str, object],
        eos_ids: Iterable[int] = (),
        prompt: str | None = None,
        *,
        system_prompt: str | None = None,
        keep_thoughts: bool = True,
    ) -> None:
        self._tokenizer = tokenizer
        self._variables = variables
        self._system_prompt = system_prompt
        self._keep_thoughts = keep_thoughts
        self._frames = cache(self._frame)
        self._layouts = lru_cache(64)(self._layout)
        self._remembered = lru_cache(REMEMBERED_TEXTS)(self._tokenise)
        self._prompt = prompt
        added = tokenizer.added_tokens_decoder.values()
        self._special = _any_of(token.content for token in added if token.special)
        # Qwen3's `</tool_response>` is a token of its own, and yet not special.
        self._markup = _any_of(t.content for t in added if t.special or _TAG.fullmatch(t.content))
        self._opening = self._render(ASKED).replace(FIRST, NEXT)
        if system_prompt and SYSTEM not in self._opening:
            raise ScrimmageError(
                "The model's chat template leaves out a system message. Move the words of "
                "sampling.system_prompt to sampling.prompt."
            )
        two_turns = self._render(ASKED, ANSWERED, {"role": "user", "content": NEXT})
        before_reply, _, after_reply = two_turns.partition(REPLY)
        end_of_turn = self._special.search(after_reply.partition(NEXT)[0])
        if not end_of_turn or NEXT not in after_reply:
            raise ScrimmageError(
                "The model's chat template doesn't end a turn with a special token, so turns "
                "can't be told apart. Use an instruction-tuned model."
            )
        self._read_thought_format()
        closing = ending = after_reply[: end_of_turn.end()]
        # Where a thought is a message of its own, that token doesn't yet end the turn.
        if end_of_turn[0] in self.thoughts.closing:
            ending = self._render(ASKED, ANSWERED, prompting=False).partition(REPLY)[2].rstrip()
            closing = ending if after_reply.startswith(ending) else closing
        self._closing, self._ending = self._encode(closing), self._encode(ending)
        self._next_turn = after_reply[len(closing) :]
        self.stop_ids = sorted({self._ending[-1], tokenizer.eos_token_id, *eos_ids} - {None})
        self._before_past_reply = self._frames(before_reply.replace(FIRST, NEXT))[3]

    def opening(self, observation: str, messages: Messages | None = None) -> list[int]:
        """`messages` are the chat before the observation, such as a dataset's row may have."""
        text = opening_text(self._prompt, observation)
        if not messages:
            return self._fill(self._opening, text)
        chat = opening_chat(self._system_prompt, messages, text)
        ids = []
        for part in self._layouts(tuple(message["role"] for message in chat)):
            if isinstance(part, str):
                part = self._as_text(_NUMBERED.sub(lambda n: chat[int(n[1])]["content"], part))
            ids += part
        return ids

    def continuation(self, reply: list[int], observation: str) -> list[int]:
        """What follows a reply, closing its turn first if the model didn't."""
        closing = [] if reply[-1] == self._ending[-1] else self._closing
        return closing + self._fill(self._next_turn, observation)

    def retell(self, reply: list[int]) -> tuple[int, list[int]]:
        """How many ids to take back once this reply is in the past, and those to put instead."""
        if self._keep_thoughts:
            return 0, []
        sampled = self._frames(self._opening)[3] + reply
        retold = self._before_past_reply + self._said(without_thinking(self.decode_reply(reply)))
        retold += self._closing if reply[-1] == self._ending[-1] else []
        same = len(commonprefix([sampled, retold]))  # noqa: RUF071
        return len(sampled) - same, retold[same:]

    def demonstrate(self, move: str) -> Completion:
        """A move to imitate. If it has no thought, the model isn't taught to have none."""
        if not self.thinks:
            return Completion.to_imitate(self._write(move) + self._ending)
        parts, form = _THOUGHT_AND_MOVE.fullmatch(move), self.thoughts
        thought, move = (parts[1].strip(), parts[2]) if parts else ("", move)
        opening = "" if self._prompt_opens_thought else form.opening
        lead = self._fill(opening + NEXT + form.closing + form.header, thought)
        ids = lead + self._write(move) + self._ending
        return Completion.to_imitate(ids, forced=0 if thought else len(lead))

    def encode_reply(self, move: str) -> list[int]:
        return self.demonstrate(move).ids

    def decode_reply(self, reply: list[int]) -> str:
        """With any thought in `<think>` tags, which is how a game knows that it is no move."""
        if self._thinks_in_plain_tags:
            return self._opened + str(self._tokenizer.decode(reply, skip_special_tokens=True))
        text = self.thoughts.translate(self._with_markup(reply), self._tokenizer)
        return self._special.sub(lambda tag: tag[0] * (tag[0] in (THINK, UNTHINK)), text)

    def move_in(self, text: str) -> str | None:
        """What a decoded reply sends to the game, or None if it is malformed."""
        return text

    def is_thinking(self, reply: list[int]) -> bool:
        """Whether a reply that has got this far is inside a thought."""
        return self.thoughts.is_open(self._with_markup(reply))

    def has_answer(self, reply: list[int]) -> bool:
        return bool(without_thinking(self.decode_reply(reply)).strip())

    def end_thought(self) -> list[int]:
        return self._encode(self.thoughts.closing + self.thoughts.header)

    def _read_thought_format(self) -> None:
        prompt, plain, reasoned = (
            self._render(ASKED, *reply, prompting=not reply).partition(FIRST)[2].partition(REPLY)[0]
            for reply in ([], [ANSWERED], [REASONED])
        )
        before, shown, after = reasoned.partition(THOUGHT)
        found = (
            ThoughtFormat.in_template(prompt, plain, before, after)
            if shown
            else ThoughtFormat.in_tokenizer(self._tokenizer)
        )
        self.thoughts = form = found or ThoughtFormat()
        self._prompt_opens_thought = form.is_open(prompt)
        self._opened: str = form.marks[0] * self._prompt_opens_thought
        self._thinks_in_plain_tags = form.marks == (THINK, UNTHINK) and not self._special.match(
            THINK
        )
        asked = any(self._variables.get(name, False) not in (False, "none") for name in SWITCHES)
        on_by_default = self._render(ASKED) != self._render(ASKED, enable_thinking=False)
        switched_on = (asked or on_by_default) and form.marks[1] not in prompt
        self.thinks = bool(self._opened or form.header or (found and switched_on))

    def _with_markup(self, reply: list[int]) -> str:
        return self._opened + str(self._tokenizer.decode(reply))

    def _write(self, move: str) -> list[int]:
        return self._said(move)

    def _said(self, text: str) -> list[int]:
        """The reverse of decoding."""
        return self._encode(text, as_text=True)

    def _fill(self, markup: str, words: str) -> list[int]:
        head, before, after, tail = self._frames(markup)
        return head + self._as_text(before + words + after) + tail

    def _as_text(self, text: str) -> list[int]:
        is_short = len(text) <= LONGEST_REMEMBERED
        return list(self._remembered(text)) if is_short else self._tokenise(text)

    def _tokenise(self, text: str) -> list[int]:
        """Games echo moves, so the name of a markup token in their words must stay text."""
        # A tokenizer can be told to overlook only its special tokens. A cut hides any.
        cuts = [match.start() + 1 for match in self._markup.finditer(text)]
        pieces = (text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True))
        return [token for piece in pieces for token in self._encode(piece, as_text=True)]

    def _layout(self, roles: tuple[str, ...]) -> list[list[int] | str]:
        """A chat with these roles, as fixed ids and as plain text with numbered stand-ins."""
        chat = [{"role": role, "content": f"MESSAGEx{n}x"} for n, role in enumerate(roles)]
        refusal = f"the model's chat template can't show a chat of {', '.join(roles[:8])}"
        try:
            rendered = self._apply_template(chat)
        except ScrimmageError as error:
            raise GameError(f"{refusal}: {error.__cause__}") from error
        if len(set(_NUMBERED.findall(rendered))) < len(roles):
            raise GameError(f"{refusal}: it leaves a message out")
        parts: list[list[int] | str] = []
        fixed = ""
        for piece in re.split(f"({self._markup.pattern})", rendered):
            if _NUMBERED.search(piece):
                parts += [self._encode(fixed), piece]
                fixed = ""
            else:
                fixed += piece
        return [*parts, self._encode(fixed)]

    def _frame(self, markup: str) -> tuple[list[int], str, str, list[int]]:
        """The fixed ids at each end, and the plain text that is tokenised with the words."""
        before, _, after = markup.partition(NEXT)
        start = max((match.end() for match in self._markup.finditer(before)), default=0)
        end = match.start() if (match := self._markup.search(after)) else len(after)
        fixed, system = before[:start], self._system_prompt or ""
        head = (
            self._fill(fixed.replace(SYSTEM, NEXT), system)
            if SYSTEM in fixed
            else self._encode(fixed)
        )
        # Some templates put the system prompt inside the user's message.
        return head, before[start:].replace(SYSTEM, system), after[:end], self._encode(after[end:])

    def _encode(self, text: str, as_text: bool = False) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=as_text)
        return list(ids)

    def _render(self, *messages: Mapping[str, object], prompting: bool = True, **more: bool) -> str:
        system = [{"role": "system", "content": SYSTEM}] if self._system_prompt else []
        return self._apply_template([*system, *messages], prompting, **more)

    def _apply_template(
        self, chat: Iterable[Mapping[str, object]], prompting: bool = True, **more: bool
    ) -> str:
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    list(chat),
                    tokenize=False,
                    add_generation_prompt=prompting,
                    **{**self._variables, **more},
                )
            )
        except (ValueError, TypeError, TemplateError) as error:
            raise ScrimmageError(
                "The model has no chat template that works with sampling.chat_template_kwargs, "
                "sampling.system_prompt and sampling.moves. Use an instruction-tuned model. "
                f"The cause: {error}"
            ) from error


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)")
