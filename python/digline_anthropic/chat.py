"""Requests to the Messages API, and its replies."""

import os
from pathlib import Path
from typing import Any

from digline.core.inputs import Finish
from digline.core.usage import Usage
from digline.errors import RefusedError
from digline.targets.completion import (
    Completion,
    ToolCall,
    UnusableReply,
    finish_of,
    member,
    raise_reported_error,
    requested_call,
)
from digline.targets.pricing import ModelPrice, PriceList
from digline.targets.sdk import Chat, Question, create_with

FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_use",
    "refusal": "filtered",
}

_VERSION_WITH_TEMPERATURE = {"anthropic-version": "2023-06-01"}
"""The SDK's own version of the API, 2026-10-21, answers 400 to any `temperature`."""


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
    prices = PriceList(Path(__file__).with_name("prices.json"))
    json_option_words = ("prefill",)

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

    def _request(self, question: Question) -> dict[str, Any]:
        prefill = self._prefill if self.wants_json else ""
        messages = [{"role": "user", "content": question.prompt}]
        if prefill:
            messages.append({"role": "assistant", "content": prefill})
        request: dict[str, Any] = {"max_tokens": question.max_tokens, "messages": messages}
        if question.system is not None:
            request["system"] = question.system
        if question.temperature is not None:
            request["temperature"] = question.temperature
        return {"model": question.model, **request}

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        import inspect

        create = client.messages.create
        if "temperature" in request and "extra_headers" in inspect.signature(create).parameters:
            request = request | {"extra_headers": _VERSION_WITH_TEMPERATURE}
        return create_with(create, request)

    def _usage(self, reply: Any, price: ModelPrice | None) -> Usage | None:
        usage = member(reply, "usage")
        return Usage(
            int(member(usage, "input_tokens")),
            int(member(usage, "output_tokens")),
            member(usage, "cache_read_input_tokens") or 0,
            member(usage, "cache_creation_input_tokens") or 0,
            member(usage, "output_tokens_details", "thinking_tokens"),
        )

    def _completion(self, reply: Any, usage: Usage | None, request: Any) -> Completion:
        raise_reported_error(reply)
        if not hasattr(reply, "content"):
            raise UnusableReply(f"the reply is no message: {reply!r}")
        blocks = reply.content or ()
        results = {b.tool_use_id: b for b in blocks if b.type.endswith("_tool_result")}
        calls = tuple(_tool_call(b, results) for b in blocks if b.type.endswith("tool_use"))
        prefill = "".join(message["content"] for message in request["messages"][1:])
        text = "".join(block.text for block in blocks if block.type == "text")
        # llama.cpp repeats the prefill. Only an opening bracket may well be followed by itself.
        repeated = text.startswith(prefill) and prefill.strip("[(")
        return Completion(
            text if repeated else prefill + text,
            usage,
            *finish_of(member(reply, "stop_reason"), FINISHES),
            tools=tuple(call.tool for call in calls),
            model=member(reply, "model") or None,
            tool_calls=calls,
        )
