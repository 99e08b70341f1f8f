"""What a check is given: an output of one of three kinds, and what is known about it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

from digline._startup import frozen

OutputKind: TypeAlias = Literal["text", "structured", "conversation"]
Finish: TypeAlias = Literal["stop", "length", "tool_use", "filtered", "other"]
"""Why a model stopped, as a response's metadata gives it under `finish`."""

TEXT_ONLY: frozenset[OutputKind] = frozenset({"text"})
STRUCTURED_ONLY: frozenset[OutputKind] = frozenset({"structured"})
CONVERSATION_ONLY: frozenset[OutputKind] = frozenset({"conversation"})
TEXT_OR_STRUCTURED = TEXT_ONLY | STRUCTURED_ONLY
TEXT_OR_CONVERSATION = TEXT_ONLY | CONVERSATION_ONLY
ALL_KINDS = TEXT_OR_STRUCTURED | CONVERSATION_ONLY


@frozen
class Message:
    """One turn of a conversation."""

    role: str
    content: str


Output: TypeAlias = str | Mapping[str, object] | Sequence[Message]


@frozen
class EvaluatorInputs:
    """One answer to one case. In a run, `metadata` has the keys `case` and `response`.

    `vars` are the case's variables. Editing one that a check has read is editing an expectation.
    """

    output: Output
    input: str | None = None
    expected: Output | None = None
    context: Sequence[str] = ()
    cost_usd: float | None = None
    latency_ms: float | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    unpriced: str | None = None
    vars: Mapping[str, object] = field(default_factory=dict)


def output_kind(output: object) -> OutputKind | None:
    """The kind of `output`, or None if it is not an `Output`."""
    if isinstance(output, str):
        return "text"
    if isinstance(output, dict | Mapping):
        return "structured"
    if isinstance(output, bytes | bytearray) or not isinstance(output, Sequence):
        return None
    return "conversation" if all(isinstance(turn, Message) for turn in output) else None


_TEXT_MEMBERS = ("page_content", "text", "content")


def passages(context: object) -> list[str]:
    """The texts of retrieved passages. A bare string is one passage, not one for each letter.

    A passage is text; a document of LangChain, LlamaIndex or Haystack, alone or beside its score;
    or a mapping, which is shown as JSON unless it has such a document's text. Raises `TypeError`.
    """
    is_one = isinstance(context, str | Mapping) or _text_of(context) is not None
    entries = context if isinstance(context, Iterable) and not is_one else [context]
    return list(map(_passage, entries))


def _passage(entry: object) -> str:
    if isinstance(entry, tuple) and len(entry) == 2 and hasattr(entry[1], "__float__"):
        entry = entry[0]
    if (text := entry if isinstance(entry, str) else _text_of(entry)) is not None:
        return text
    if isinstance(entry, Mapping):
        return json.dumps(dict(entry), ensure_ascii=False, default=str)
    raise TypeError(f"a passage of the context is of type {type(entry).__name__}: give its text")


def _text_of(document: object) -> str | None:
    for name in _TEXT_MEMBERS:
        text = (
            document.get(name) if isinstance(document, Mapping) else getattr(document, name, None)
        )
        if isinstance(text, str):
            return text
    return None
