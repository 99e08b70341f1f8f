"""What a check is given: an output of one of three kinds, and what is known about it."""

from collections.abc import Mapping, Sequence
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
    """One answer to one case. In a run, `metadata` has the keys `case` and `response`."""

    output: Output
    input: str | None = None
    expected: Output | None = None
    context: Sequence[str] = ()
    cost_usd: float | None = None
    latency_ms: float | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    unpriced: str | None = None


def output_kind(output: object) -> OutputKind | None:
    """The kind of `output`, or None if it is not an `Output`."""
    if isinstance(output, str):
        return "text"
    if isinstance(output, dict | Mapping):
        return "structured"
    if isinstance(output, bytes | bytearray) or not isinstance(output, Sequence):
        return None
    return "conversation" if all(isinstance(turn, Message) for turn in output) else None
