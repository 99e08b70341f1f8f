"""What a check is given: an output of one of three kinds, and what is known about it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

from digline._startup import frozen

OutputKind: TypeAlias = Literal["text", "structured", "conversation"]
"""The kinds of output: a `str`, a mapping, or a list of `Message`."""
Finish: TypeAlias = Literal["stop", "length", "tool_use", "filtered", "other"]
"""Why a model stopped, as a response's metadata gives it under `finish`."""

QUESTION_NAMES = ("question", "input", "query", "prompt", "message")
"""The usual names of the variable that holds what a case asks."""

TEXT_ONLY: frozenset[OutputKind] = frozenset({"text"})
"""For a check's `accepts`: it reads a `str`."""
STRUCTURED_ONLY: frozenset[OutputKind] = frozenset({"structured"})
"""For a check's `accepts`: it reads a mapping."""
CONVERSATION_ONLY: frozenset[OutputKind] = frozenset({"conversation"})
"""For a check's `accepts`: it reads a list of `Message`."""
TEXT_OR_STRUCTURED = TEXT_ONLY | STRUCTURED_ONLY
"""For a check's `accepts`: it reads a `str` or a mapping."""
TEXT_OR_CONVERSATION = TEXT_ONLY | CONVERSATION_ONLY
"""For a check's `accepts`: it reads a `str` or a list of `Message`."""
ALL_KINDS = TEXT_OR_STRUCTURED | CONVERSATION_ONLY
"""For a check's `accepts`: it reads any output."""


@frozen
class Message:
    """One turn of a conversation."""

    role: str
    content: str

    def __getitem__(self, key: str) -> str:
        # A check may be written for the mappings that the target gave.
        return {"role": self.role, "content": self.content}[key]


Output: TypeAlias = str | Mapping[str, object] | Sequence[Message]
"""An answer, as checks read it: text, a mapping or a conversation.

Checks convert nothing, so a list of plain values or of dicts is an error. Wrap it, as
`{"items": [...]}` or `[Message(**turn) for turn in turns]`.
"""


@frozen
class EvaluatorInputs:
    """What a check is called with: one answer, and what is known about it and its case.

    In a run, `metadata["case"]` and `metadata["response"]` hold the metadata of each. `vars` are
    the case's variables. One that a check has read is an expectation, as `expected` is.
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
