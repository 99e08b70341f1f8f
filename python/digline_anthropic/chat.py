"""Requests to the Messages API."""

import os
from typing import TYPE_CHECKING, Any

from digline.errors import RefusedError
from digline.targets.sdk import Chat, Question, create_with

if TYPE_CHECKING:
    from digline.targets.completion import Completion


class AnthropicChat(Chat):
    """Anthropic, with the credentials and the address that its SDK finds in the environment."""

    package = "anthropic"
    aid_words = ("prefill",)

    def __init__(self, *, client: Any = None, prefill: str | None = None) -> None:
        super().__init__(client)
        self._prefill = prefill or ""

    def secrets(self) -> tuple[str, ...]:
        from digline.targets.credentials import key_secrets, url_secrets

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
        from digline_anthropic.reply import completion_of

        prefill = self._prefill if self.aids_json else ""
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
