"""Requests to the Chat Completions API, and its replies."""

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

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
from digline.targets.model import endpoint_host
from digline.targets.pricing import ModelPrice
from digline.targets.sdk import Chat, Question, create_with

if TYPE_CHECKING:
    from digline.core.run import ConfigValue
    from digline.targets.completion import Completion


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


TokenParam: TypeAlias = Literal["auto", "max_tokens", "max_completion_tokens"]

NO_KEY = "digline-no-key"
"""Sent to a server of your own when no key is set, since the SDK insists on one."""


class OpenAIChat(Chat):
    """OpenAI, or the compatible server at `base_url`."""

    package = "openai"
    aid_words = ("response_format", "response format", "json_object", "json mode")

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        response_format: Mapping[str, Any] | None = None,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        if token_param not in get_args(TokenParam):
            raise RefusedError(f"token_param is {token_param!r}: use one of {get_args(TokenParam)}")
        if base_url is not None and not ("://" in base_url and endpoint_host(base_url)):
            raise RefusedError("base_url must be a URL, such as http://localhost:11434/v1")
        super().__init__(client)
        if token_param == "auto":
            # OpenAI's newer models refuse the older name, and many other servers the newer one.
            token_param = "max_tokens" if base_url else "max_completion_tokens"
        self.base_url = base_url
        self.response_format = response_format
        self._api_key = api_key
        self._token_param = token_param
        self._extra_body = extra_body or {}

    def settings(self) -> "dict[str, ConfigValue]":
        return {"base_url": endpoint_host(self.base_url)}

    def secrets(self) -> tuple[str, ...]:
        from digline.secrets import key_secrets, url_secrets

        keys = key_secrets(self._key(), getattr(self.given_client, "api_key", None))
        return (*keys, *url_secrets(self._url()))

    def _key(self) -> str:
        return (self._api_key or os.environ.get("OPENAI_API_KEY", "")).strip()

    def _url(self) -> str | None:
        return self.base_url or os.environ.get("OPENAI_BASE_URL")

    def _connect(self, sdk: Any, timeout: float) -> Any:
        from digline.targets.transport import client_options

        if not self._key() and not self._url():
            raise RefusedError("no API key: set the environment variable OPENAI_API_KEY")
        address = {"base_url": self.base_url} if self.base_url else {}
        options = client_options(self, timeout)
        return sdk.OpenAI(api_key=self._key() or NO_KEY, **address, **options)

    def _ask(self, client: Any, question: Question) -> "Completion":
        messages = [{"role": "user", "content": question.prompt}]
        if question.system is not None:
            messages.insert(0, {"role": "system", "content": question.system})
        request: dict[str, Any] = {self._token_param: question.max_tokens}
        if question.temperature is not None:
            request["temperature"] = question.temperature
        if self.response_format is not None and self.wants_json:
            request["response_format"] = dict(self.response_format)
        fields = {"model": question.model, "messages": messages, **request, **self._extra_body}
        return completion_of(create_with(client.chat.completions.create, fields), question.price)
