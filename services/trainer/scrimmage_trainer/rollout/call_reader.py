"""Find the tool calls in a reply, with transformers' response parser."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scrimmage.schema.env import ToolCall

CALL, UNCALL = "<tool_call>", "</tool_call>"
JSON_CALLS = {
    "open": CALL,
    "close": UNCALL,
    "repeats": True,
    "content": "json",
    "transform": {"type": "function", "function": "{content}"},
}
"""The commonest syntax, Qwen's and Hermes', as a field of a response template."""
CALL_ID = "call00001"  # Mistral's templates insist on nine letters or digits
_PYTHON_CALLS = {  # LFM2. TRL's template for it cuts a string short at a quote.
    "open": "<|tool_call_start|>",
    "close": "<|tool_call_end|>",
    "repeats": True,
    "content": "python-call-list",
    "transform_each": True,
    "transform": {"function": {"name": "{name}", "arguments": "{arguments}"}},
}
_NAMED = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
_JSON_OR_TEXT = {"name": "json", "args": {"allow_non_json": True}}
_NOT_IN_TRL: list[dict[str, Any]] = [
    {  # Mistral
        "open_pattern": r"\[TOOL_CALLS\](?P<name>[^\[\s]+)(?:\[CALL_ID\]\w+)?\[ARGS\]",
        "close_pattern": r"</s>|(?=\[TOOL_CALLS\])",
        "content": "json",
    },
    {  # OLMo 3
        "open_pattern": r"(?:<function_calls>|(?<=\))\n)(?P<name>[\w.-]+)\(",
        "close_pattern": r"\)\s*</function_calls>|(?<=\))(?=\n)",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r"(?P<key>\w+)=(?P<value>\"(?:[^\"\\]|\\.)*\"|.*?)(?=, \w+=|\)?$)",
            "value_parser": _JSON_OR_TEXT,
        },
    },
    {  # DeepSeek V4 and Muse
        "open_pattern": r'<[^<>]{0,20}invoke name="(?P<name>[^"]+)">',
        "close_pattern": r"</[^<>]{0,20}invoke>",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r'parameter name="(?P<key>[^"]+)"[^>]*>(?P<value>.*?)</[^<>]*parameter>'
        },
    },
]
TRL_SYNTAXES: list[Mapping[str, Any]] = []
"""Filled when first needed. Rollout workers get the trainer's, as TRL's module imports torch."""
_END = "\0"
_REST = {"content": "text", "repeats": True, "join": ""}


@dataclass(frozen=True)
class CallReader:
    tokenizer: Any
    tools: Sequence[Mapping[str, Any]]
    syntax: Mapping[str, Any]
    """The `tool_calls` field of a response template."""
    end_of_turn: str = ""
    """In some syntaxes it is what closes a call."""

    def calls(self, said: str) -> list[ToolCall] | None:
        """None if any call is malformed."""
        template = {"start_anchor": _END, "fields": {"tool_calls": self.syntax, "content": _REST}}
        text = said + self.end_of_turn + _END
        try:
            parsed = self.tokenizer.parse_response(text, template, prefix="", tools=self.tools)
            calls = [
                # Through JSON, which refuses what can't be sent: NaN, or half a surrogate pair.
                ToolCall.model_validate_json(_call(found["function"]).move)
                for region in parsed.get("tool_calls", ())
                for found in (region if isinstance(region, list) else [region])
            ]
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        # The parser closes a call that was cut off, which has then swallowed the mark.
        return calls if parsed.get("content", "").endswith(_END) else None


def known_syntaxes(tokenizer: Any) -> Iterator[Mapping[str, Any]]:
    """The tokenizer's own first. Most tokenizers name none, so TRL's are tried too."""
    yield from _syntax_in(getattr(tokenizer, "response_template", None))
    yield from (JSON_CALLS, _PYTHON_CALLS)
    if not TRL_SYNTAXES:
        from trl import chat_template_utils  # slow to import, and seldom needed

        templates = (t for n, t in vars(chat_template_utils).items() if n.endswith("_template"))
        TRL_SYNTAXES[:] = [syntax for template in templates for syntax in _syntax_in(template)]
    yield from TRL_SYNTAXES
    yield from (syntax | {"repeats": True, "transform": _NAMED} for syntax in _NOT_IN_TRL)


def syntax_around(before: str, after: str, escaped: bool, call: ToolCall) -> Mapping[str, Any]:
    """For calls that differ from `call` only in its one string, which is between these texts."""
    opening, closing = _loosely(before), _loosely(after)
    if escaped:  # as JSON, whose quotes belong to the value
        opening, closing = _loosely(before[:-1]) + r'(?=\s*")', '(?<=")' + _loosely(after[1:])
    function = {"name": call.name, "arguments": dict.fromkeys(call.arguments, "{content}")}
    return {
        "open_pattern": opening,
        "close_pattern": closing,
        "repeats": True,
        "content": "json" if escaped else "text",
        "transform": {"function": function},
    }


def _loosely(markup: str) -> str:
    pieces = re.findall(r"\w+|\S", markup)
    return r"\s*".join(r"\w+" if piece == CALL_ID else re.escape(piece) for piece in pieces)


def _syntax_in(template: object) -> Iterator[Mapping[str, Any]]:
    if isinstance(template, dict) and "tool_calls" in template["fields"]:
        yield template["fields"]["tool_calls"]


def _call(function: Mapping[str, Any]) -> ToolCall:
    return ToolCall(name=function["name"], arguments=function.get("arguments", {}))
