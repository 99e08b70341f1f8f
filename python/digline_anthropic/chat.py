"""Requests to the Messages API, and its replies."""

import os
from typing import TYPE_CHECKING, Any

from digline.core.inputs import Finish
from digline.core.usage import Usage
from digline.errors import RefusedError
from digline.targets.completion import (
    Completion,
    ToolCall,
    finish_of,
    requested_call,
    unreported_usage,
)
from digline.targets.pricing import ModelPrice
from digline.targets.sdk import Chat, Question, create_with

if TYPE_CHECKING:
    from digline.targets.completion import Completion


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


class AnthropicChat(Chat):
    """Anthropic, with the credentials and the address that its SDK finds in the environment."""

    package = "anthropic"
    aid_words = ("prefill",)

    def __init__(self, *, client: Any = None, prefill: str | None = None) -> None:
        super().__init__(client)
        self._prefill = prefill or ""

    def secrets(self) -> tuple[str, ...]:
        from digline.secrets import key_secrets, url_secrets

        keys = key_secrets(
            *map(os.environ.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
            *(getattr(self.given_client, name, None) for name in ("api_key", "auth_token")),
        )
        return (*keys, *url_secrets(os.environ.get("ANTHROPIC_BASE_URL")))

    def _connect(self, sdk: Any, timeout: float) -> Any:
        from digline.targets.transport import client_options

        client = sdk.Anthropic(**client_options(self, timeout))
        if not (client.api_key or client.auth_token or client.credentials):
            raise RefusedError("no API key: set the environment variable ANTHROPIC_API_KEY")
        return client

    def _ask(self, client: Any, question: Question) -> "Completion":
        prefill = self._prefill if self.wants_json else ""
        messages = [{"role": "user", "content": question.prompt}]
        if prefill:
            messages.append({"role": "assistant", "content": prefill})
        request: dict[str, Any] = {"max_tokens": question.max_tokens, "messages": messages}
        if question.system is not None:
            request["system"] = question.system
        if question.temperature is not None:
            request["temperature"] = question.temperature
        reply = create_with(client.messages.create, {"model": question.model, **request})
        return completion_of(reply, prefill, question.price)
