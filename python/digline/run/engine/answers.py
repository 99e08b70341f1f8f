"""Where answers come from, and how they are recorded."""

import json
from collections.abc import Mapping
from typing import Any

from digline.core.inputs import Message, output_kind
from digline.core.result import RecordedResponse, RecordedToolCall
from digline.core.values import canonical
from digline.run.response import Response

LONGEST = 65_536
"""The most characters that are kept of an output, of an input, and of the tool calls together."""


def recorded(response: Response) -> RecordedResponse:
    """Raises `ValueError` or `TypeError` for an answer that no document could hold."""
    kind = output_kind(response.output)
    if kind is None:
        raise ValueError(f"its output is of type {type(response.output).__name__}")
    output = _as_text(response.output)
    prompt = None if response.input is None else _as_text(response.input)
    calls = _tool_calls(response.metadata.get("tool_calls"))
    in_calls = sum(len(text or "") for c in calls or () for text in (c.tool, c.arguments, c.result))
    cost, latency, usage = response.cost_usd, response.latency_ms, response.usage
    if max(len(output), len(prompt or ""), in_calls) > LONGEST:
        return RecordedResponse(cost_usd=cost, latency_ms=latency, usage=usage, oversize=True)
    return RecordedResponse(output, kind, prompt, cost, latency, calls, usage)


def replayed(answer: RecordedResponse) -> Response:
    """The response that a complete record stands for. Of its metadata only the calls are left."""
    output: Any = answer.output
    if answer.kind == "structured":
        output = json.loads(output)
    elif answer.kind == "conversation":
        output = tuple(Message(turn["role"], turn["content"]) for turn in json.loads(output))
    metadata: dict[str, object] = {}
    if answer.tool_calls is not None:
        metadata["tools"] = [call.tool for call in answer.tool_calls]
        metadata["tool_calls"] = [dict(vars(call)) for call in answer.tool_calls]
    return Response(output, answer.input, answer.cost_usd, answer.latency_ms, None, metadata)


def _tool_calls(calls: object) -> tuple[RecordedToolCall, ...] | None:
    if calls is None:
        return None
    if not isinstance(calls, list | tuple):
        raise ValueError(f"its tool_calls are of type {type(calls).__name__}, not a list")
    return tuple(map(_tool_call, calls))


def _tool_call(call: object) -> RecordedToolCall:
    if not isinstance(call, Mapping) or "tool" not in call:
        raise ValueError("each of its tool_calls must be a mapping with the key `tool`")
    arguments, result = call.get("arguments"), call.get("result")
    return RecordedToolCall(
        call["tool"],
        None if arguments is None else _as_text(arguments),
        None if result is None else str(result),
        call.get("status") or "success",
        call.get("result_absence"),
    )


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
