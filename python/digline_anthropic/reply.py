"""Replies of the Messages API. Gateways and fakes leave out many fields."""

from typing import Any

from digline.core.inputs import Finish
from digline.core.usage import Usage
from digline.targets.completion import (
    Completion,
    ToolCall,
    finish_of,
    requested_call,
    unreported_usage,
)
from digline.targets.pricing import ModelPrice

FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_use",
    "refusal": "filtered",
}


def completion_of(reply: Any, prefill: str, price: ModelPrice | None) -> Completion:
    """The reply, whose text is what the model added to `prefill`, with `prefill` before it."""
    blocks = reply.content or ()
    results = {block.tool_use_id: block for block in blocks if block.type.endswith("_tool_result")}
    calls = tuple(_tool_call(b, results) for b in blocks if b.type.endswith("tool_use"))
    return Completion(
        prefill + "".join(block.text for block in blocks if block.type == "text"),
        _usage(getattr(reply, "usage", None), price),
        *finish_of(getattr(reply, "stop_reason", None), FINISHES),
        tools=tuple(call.tool for call in calls),
        model=getattr(reply, "model", None) or None,
        tool_calls=calls,
    )


def _usage(usage: Any, price: ModelPrice | None) -> Usage:
    if usage is None:
        return unreported_usage(price)
    return Usage(
        usage.input_tokens,
        usage.output_tokens,
        getattr(usage, "cache_read_input_tokens", None) or 0,
        getattr(usage, "cache_creation_input_tokens", None) or 0,
        getattr(getattr(usage, "output_tokens_details", None), "thinking_tokens", None),
    )


def _tool_call(use: Any, results: dict[str, Any]) -> ToolCall:
    name, arguments = use.name or None, getattr(use, "input", None)
    result = results.get(getattr(use, "id", ""))
    if result is None:
        return requested_call(name, arguments)
    # Anthropic ran this tool itself. What it fetched can be whole pages, and is not kept.
    if code := getattr(result.content, "error_code", None):
        return ToolCall(name, arguments, "error", code)
    return ToolCall(name, arguments, "success", result_absence="not_recorded")
