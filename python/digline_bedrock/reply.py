"""Replies of the Converse API, which does not say what model answered."""

from collections.abc import Mapping
from typing import Any

from digline.core.inputs import Finish
from digline.core.usage import Usage
from digline.targets.completion import Completion, finish_of, requested_call, unreported_usage
from digline.targets.pricing import ModelPrice

FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_use",
    "content_filtered": "filtered",
    "guardrail_intervened": "filtered",
}


def completion_of(reply: Mapping[str, Any], price: ModelPrice | None) -> Completion:
    if "message" not in reply.get("output", {}):
        raise ValueError("the reply has no message")
    blocks = reply["output"]["message"].get("content", ())
    uses = [block["toolUse"] for block in blocks if "toolUse" in block]
    calls = tuple(requested_call(use.get("name"), use.get("input")) for use in uses)
    return Completion(
        "".join(block.get("text", "") for block in blocks),
        _usage(reply.get("usage"), price),
        *finish_of(reply.get("stopReason"), FINISHES),
        tools=tuple(call.tool for call in calls),
        tool_calls=calls,
    )


def _usage(usage: Mapping[str, int] | None, price: ModelPrice | None) -> Usage:
    if not usage:
        return unreported_usage(price)
    return Usage(
        usage["inputTokens"],
        usage["outputTokens"],
        usage.get("cacheReadInputTokens", 0),
        usage.get("cacheWriteInputTokens", 0),
    )
