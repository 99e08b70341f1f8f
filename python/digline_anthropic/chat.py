"""Requests to the Messages API, and its replies."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from digline.core.replies import Completion, UnusableReply, message_completion, raise_reported_error
from digline.core.usage import Usage
from digline.errors import RefusedError
from digline.targets.pricing import PriceList
from digline.targets.sdk import Chat, Question, create_with, parameters_of

_VERSION_WITH_TEMPERATURE = {"anthropic-version": "2023-06-01"}
"""The SDK's own version of the API, 2026-10-21, answers 400 to any `temperature`."""


class AnthropicChat(Chat):
    """The connection to Anthropic of a target or a judge. The SDK finds the key and the address."""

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
        system, dialogue = question.dialogue()
        messages = [{"role": role, "content": text} for role, text in dialogue]
        if prefill:
            messages.append({"role": "assistant", "content": prefill})
        request: dict[str, Any] = {"max_tokens": question.max_tokens, "messages": messages}
        if system is not None:
            request["system"] = system
        if question.temperature is not None:
            request["temperature"] = question.temperature
        return {"model": question.model, **request}

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        create = client.messages.create
        if "temperature" in request and "extra_headers" in parameters_of(create):
            request = request | {"extra_headers": _VERSION_WITH_TEMPERATURE}
        return create_with(create, request)

    def _completion(self, reply: Any, usage: Usage | None, request: Any) -> Completion:
        raise_reported_error(reply)
        if not hasattr(reply, "content"):
            raise UnusableReply(f"the reply is no message: {reply!r}")
        completion = message_completion(reply, usage)
        last = request["messages"][-1]
        prefill = last["content"] if last["role"] == "assistant" else ""
        # llama.cpp repeats the prefill. Only an opening bracket may well be followed by itself.
        repeated = completion.text.startswith(prefill) and prefill.strip("[(")
        return completion if repeated else replace(completion, text=prefill + completion.text)
