"""Requests to an application's URL, without showing its credentials."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from digline.errors import Private, Refusal, RefusedError
from digline.secrets import header_secrets, url_secrets
from digline.targets.model import endpoint_host
from digline.targets.retries import updating
from digline.text import masked

if TYPE_CHECKING:
    import httpx2


_HEADER_NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_HEADER_VALUE = r"[\t -~\xa0-\xff]*"
_QUOTED_CHARACTERS = 200


class CallFailed(RuntimeError):
    """A call ended without a reply that could be used."""


class Endpoint:
    """Where requests go. Messages name its `host` and nothing else of it."""

    def __init__(
        self, url: str, headers: Mapping[str, str], headers_from_env: Mapping[str, str]
    ) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise RefusedError("url must begin with http:// or https://")
        host = endpoint_host(url)
        if host is None:
            raise RefusedError("url must have a host, and a port that is a number if it has one")
        for name, value in (*headers.items(), *headers_from_env.items()):
            if not re.fullmatch(_HEADER_NAME, name):
                raise RefusedError("a header's name must be one word, without a colon")
            if not isinstance(value, str) or not re.fullmatch(_HEADER_VALUE, value.strip()):
                raise RefusedError(f"the header {name} must be one line of Latin-1 text")
        self.host = host
        self.address = Private(host, "<address>")
        self._url = url
        self._literal = {name: value.strip() for name, value in headers.items()}
        self._from_env = dict(headers_from_env)

    def secrets(self) -> tuple[str, ...]:
        return (*url_secrets(self._url), *header_secrets(self._headers()))

    def problems(self, timeout: float | None) -> list[str | Refusal]:
        """What would make every call fail. Sends one `HEAD`, without the headers."""
        import httpx2

        problems: list[str | Refusal] = [*self._unusable_variables()]
        try:
            self._connect().head(self._url, timeout=timeout)
        except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError):
            pass  # Something took the connection; it need not understand HEAD.
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = Private(self._describe(error), type(error).__name__)
            problems.append(Refusal("nothing answers at ", self.address, " (", cause, ")"))
        return problems

    def post(self, body: str, timeout: float | None) -> "httpx2.Response":
        """A successful reply, read whole. Raises `CallFailed`, whose context is httpx's error."""
        import httpx2

        if problems := self._unusable_variables():
            raise CallFailed("; ".join(problems))
        headers = httpx2.Headers({"Content-Type": "application/json"}, encoding="latin-1")
        headers.update(httpx2.Headers(self._headers(), encoding="latin-1"))
        try:
            response = self._connect().post(
                self._url, content=body, headers=headers, timeout=timeout
            )
            return response.raise_for_status()
        except httpx2.HTTPStatusError as error:
            raise CallFailed(self._describe_status(error.response)) from None
        except httpx2.HTTPError as error:
            raise self.no_reply(error) from None

    def no_reply(self, error: Exception) -> CallFailed:
        return CallFailed(f"no reply from {self.host} ({self._describe(error)})")

    def texts(self) -> list[str]:
        """The URL and the literal headers, which are sent as they are written."""
        return [self._url, *self._literal.values()]

    @cached_property
    def _client(self) -> "httpx2.Client":
        from digline.targets.transport import http_client

        return http_client(self)

    def _connect(self) -> "httpx2.Client":
        with updating:
            return self._client

    def _headers(self) -> dict[str, str]:
        variables = self._from_env.items()
        return self._literal | {name: os.environ.get(var, "").strip() for name, var in variables}

    def _unusable_variables(self) -> list[str]:
        headers = self._headers()
        return [
            f"set the environment variable {variable} to one line, the value of the header {name}"
            for name, variable in self._from_env.items()
            if not headers[name] or not re.fullmatch(_HEADER_VALUE, headers[name])
        ]

    def _describe(self, error: Exception) -> str:
        return masked(f"{type(error).__name__}: {error}", self.secrets())

    def _describe_status(self, response: "httpx2.Response") -> str:
        said = f"{self.host} answered with status {response.status_code}"
        if response.is_redirect:
            return f"{said}; only a 307 or 308 to the same origin is followed: give the final URL"
        quoted = " ".join(masked(response.text, self.secrets()).split())[:_QUOTED_CHARACTERS]
        return f"{said}: {quoted}" if quoted else said
