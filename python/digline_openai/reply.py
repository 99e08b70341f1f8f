"""Replies of the Chat Completions API. Compatible servers and fakes leave out many fields."""

import json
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
    "stop": "stop",
    "length": "length",
    "tool_calls": "tool_use",
    "function_call": "tool_use",
    "content_filter": "filtered",
    "refusal": "filtered",
}


def completion_of(reply: Any, price: ModelPrice | None) -> Completion:
    if not getattr(reply, "choices", None):
        # Some gateways report a failure with status 200.
        raise ValueError(f"the reply has no choices: {getattr(reply, 'error', None) or reply!r}")
    choice = reply.choices[0]
    message = choice.message
    refused = getattr(message, "refusal", None)
    word = "refusal" if refused else getattr(choice, "finish_reason", None)
    listed = getattr(message, "tool_calls", None)
    calls = None if listed is None else tuple(map(_tool_call, listed))
    return Completion(
        _text(message.content),
        _usage(getattr(reply, "usage", None), price),
        *finish_of(word, FINISHES),
        tools=None if calls is None else tuple(call.tool for call in calls),
        model=getattr(reply, "model", None) or None,
        fingerprint=getattr(reply, "system_fingerprint", None) or None,
        tool_calls=calls,
    )


def _text(content: object) -> str:
    if not isinstance(content, str | None):
        raise ValueError(f"the reply's content is a {type(content).__name__}, not text")
    return content or ""


def _usage(usage: Any, price: ModelPrice | None) -> Usage:
    if usage is None:
        return unreported_usage(price)
    prompt = getattr(usage, "prompt_tokens_details", None)
    read = getattr(prompt, "cached_tokens", None) or 0
    # Without a rate of their own, writes to the cache are billed as the input that they are.
    has_write_rate = price is not None and price.cache_write_per_mtok is not None
    written = (getattr(prompt, "cache_write_tokens", None) or 0) if has_write_rate else 0
    output = getattr(usage, "completion_tokens_details", None)
    thinking = getattr(output, "reasoning_tokens", None)
    # Some servers count reasoning beside the completion, and bill it, where OpenAI counts it in.
    apart = thinking if thinking and thinking > usage.completion_tokens else 0
    fresh = max(0, usage.prompt_tokens - read - written)
    return Usage(fresh, usage.completion_tokens + apart, read, written, thinking)


def _tool_call(call: Any) -> ToolCall:
    if getattr(call, "type", None) == "custom":
        return requested_call(call.custom.name, call.custom.input)
    function = getattr(call, "function", None)
    written: Any = getattr(function, "arguments", None)
    try:
        parsed = json.loads(written)
    except (TypeError, ValueError):
        parsed = None
    name = getattr(function, "name", None)
    return requested_call(name, parsed if isinstance(parsed, dict) else written)
