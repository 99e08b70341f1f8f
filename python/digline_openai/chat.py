"""Requests to the Chat Completions API, and its replies."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from digline.core.messages import Turn, as_text
from digline.core.replies import Completion, chat_completion
from digline.core.usage import Usage
from digline.errors import RefusedError
from digline.targets.model import endpoint_host
from digline.targets.pricing import PriceList
from digline.targets.sdk import Chat, Question, create_with

if TYPE_CHECKING:
    from digline.core.run import ConfigValue


TokenParam: TypeAlias = Literal["auto", "max_tokens", "max_completion_tokens"]

NO_KEY = "digline-no-key"
"""Sent to a server of your own when no key is set, since the SDK insists on one."""

_OPENAI_HOST = r"\.(?:openai\.com|azure\.(?:com|us|cn)|azure-api\.net)(?::\d+)?$"
_OPENAI_KEY = ("sk-proj-", "sk-svcacct-", "sk-admin-")
_MAY_HAVE_OPENAI_KEY = r"(?:.*\.openai\.com|localhost|127\.[\d.]+|::1)(?::\d+)?"
_UNKNOWN_PARAMETER = r"unsupported|not supported|unrecognized|unknown|not permitted|extra_forbidden"


_TELEMETRY = "lang package-version os arch runtime runtime-version async retry-count read-timeout"


@cache
def _without_telemetry() -> dict[str, object]:
    """These are half of the SDK's headers, each of which is copied and checked several times."""
    from openai import Omit

    return {f"x-stainless-{name}": Omit() for name in _TELEMETRY.split()}


@cache
def _completions_url(base_url: str) -> str:
    """The SDK would parse a relative URL three times, and join it after a query such as Azure's."""
    parts = urlsplit(base_url)
    return parts._replace(path=f"{parts.path.rstrip('/')}/chat/completions", fragment="").geturl()


def _message(turn: Turn) -> dict[str, Any]:
    if turn.role == "tool" and not turn.call_id:  # The API pairs a result with its call by id.
        return {"role": "user", "content": f"[tool result: {turn.text}]"}
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    if not turn.calls or not all(call.id for call in turn.calls):
        return {"role": turn.role, "content": turn.shown()}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.tool, "arguments": as_text(call.arguments or {})},
        }
        for call in turn.calls
    ]
    return {"role": turn.role, "content": turn.text or None, "tool_calls": calls}


class OpenAIChat(Chat):
    """The connection to OpenAI, or to the server at `base_url`, of a target or a judge."""

    package = "openai"
    prices = PriceList(Path(__file__).with_name("prices.json"))
    json_option_words = ("response_format", "response format", "json_object", "json mode")

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        client: Any = None,
        response_format: Mapping[str, Any] | None = None,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        if token_param not in get_args(TokenParam):
            raise RefusedError(f"token_param is {token_param!r}: use one of {get_args(TokenParam)}")
        if base_url is not None and not ("://" in base_url and endpoint_host(base_url)):
            raise RefusedError("base_url must be a URL, such as http://localhost:11434/v1")
        if api_key_env is not None and not (api_key_env.isidentifier() and api_key_env.isupper()):
            raise RefusedError("api_key_env must be the name of a variable, such as ROUTER_KEY")
        super().__init__(client)
        self._other_token_param = None
        if token_param == "auto":
            # OpenAI's newer models refuse the older name. Other servers refuse the newer one or,
            # which is worse, ignore it.
            names: list[TokenParam] = ["max_tokens", "max_completion_tokens"]
            if not base_url or re.search(_OPENAI_HOST, endpoint_host(base_url) or ""):
                names.reverse()
            token_param, self._other_token_param = names
        self.base_url = base_url
        self.response_format = response_format
        self._api_key = api_key
        self._api_key_env = api_key_env
        self._token_param = token_param
        self._extra_body = extra_body or {}

    def settings(self) -> "dict[str, ConfigValue]":
        return {"base_url": endpoint_host(self.base_url)}

    def secrets(self) -> tuple[str, ...]:
        from digline.secrets import key_secrets, url_secrets

        keys = key_secrets(self._key(), getattr(self.given_client, "api_key", None))
        return (*keys, *url_secrets(self._url()))

    def _key(self) -> str:
        if self._withholds_key():
            return ""
        return (self._api_key or os.environ.get(self._api_key_env or "OPENAI_API_KEY", "")).strip()

    def _withholds_key(self) -> bool:
        """Whether the only key is one that OpenAI issued, and `base_url` is somebody else's."""
        host = endpoint_host(self.base_url)
        if self._api_key or self._api_key_env or not host:
            return False
        issued = os.environ.get("OPENAI_API_KEY", "").strip().startswith(_OPENAI_KEY)
        named = host == endpoint_host(os.environ.get("OPENAI_BASE_URL"))
        return issued and not named and not re.fullmatch(_MAY_HAVE_OPENAI_KEY, host)

    def _hint(self, status: int | None, model: str) -> str | None:
        if status in (401, 403) and self.given_client is None and self._withholds_key():
            return "OpenAI's key is not sent to base_url: name the key's variable in api_key_env"
        return super()._hint(status, model)

    def _url(self) -> str | None:
        return self.base_url or os.environ.get("OPENAI_BASE_URL")

    def _connect(self, sdk: Any, timeout: float) -> Any:
        from digline.targets.transport import client_options

        if not self._key() and (self._api_key_env or not self._url()):
            variable = self._api_key_env or "OPENAI_API_KEY"
            raise RefusedError(f"no API key: set the environment variable {variable}")
        address = {"base_url": self.base_url} if self.base_url else {}
        options = client_options(self, timeout)
        return sdk.OpenAI(api_key=self._key() or NO_KEY, **address, **options)

    def _adapt(self, error: str) -> None:
        super()._adapt(error)
        if "max_completion_tokens" in error and re.search(_UNKNOWN_PARAMETER, error):
            self._token_param = self._other_token_param or self._token_param

    def _request(self, question: Question) -> dict[str, Any]:
        messages = list(map(_message, question.turns()))
        if question.system is not None:
            messages.insert(0, {"role": "system", "content": question.system})
        request: dict[str, Any] = {self._token_param: question.max_tokens}
        if question.temperature is not None:
            request["temperature"] = question.temperature
        if self.response_format is not None and self.wants_json:
            request["response_format"] = dict(self.response_format)
        return {"model": question.model, "messages": messages, **request, **self._extra_body}

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        if self.given_client is not None:
            return create_with(client.chat.completions.create, request)
        # `create` would convert the request and the reply, which is a quarter of a call's CPU time.
        body = dict(request)
        headers = {**_without_telemetry(), **body.pop("extra_headers", {})}
        options = {"headers": headers, "params": body.pop("extra_query", {})}
        options["security"] = {"bearer_auth": True}  # as `create` has it, so no admin key is sent
        options["idempotency_key"] = ""  # The SDK would draw a random one, and not send it.
        body |= body.pop("extra_body", {})
        url = _completions_url(str(client.base_url))
        return client.post(url, body=body, cast_to=object, options=options)

    def _completion(self, reply: Any, usage: Usage | None, request: Any) -> Completion:
        return chat_completion(reply, usage)
