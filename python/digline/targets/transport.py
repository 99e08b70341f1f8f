"""The HTTP client under `HttpTarget` and under the SDKs that accept one."""

import weakref
from collections.abc import Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from digline.targets import attempts


class Client(httpx2.Client):
    """Times each attempt, keeps no cookies, and sends nothing to an origin that was not named.

    It is closed when its `owner` goes. A call's second timeout raises `give_up`, which must be an
    error that the caller does not retry.
    """

    def __init__(self, owner: object, give_up: type[Exception] = TimeoutError) -> None:
        super().__init__(
            # The run's --jobs is the limit.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # A cookie would carry one case's session into the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        )
        self._give_up = give_up
        weakref.finalize(owner, self.close)

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        attempts.start_attempt()
        try:
            response = self._receive(request, options)
            for _ in range(self.max_redirects):
                # Other redirects turn the POST into a GET, whose reply answers another question.
                following = response.next_request if response.status_code in (307, 308) else None
                if following is None or _origin(following.url) != _origin(request.url):
                    break
                response = self._receive(following, options)
        except httpx2.TimeoutException:
            attempts.note_timeout(self._give_up)
            raise
        return response

    def _receive(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        response = super().send(request, **options | {"stream": True, "follow_redirects": False})
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Timely(response.stream, request.extensions["timeout"]["read"])
        try:
            response.read()
        finally:
            response.close()
        return response


class _Timely(httpx2.SyncByteStream):
    """A body that must be complete in time. httpx limits only the wait for each piece."""

    def __init__(self, stream: httpx2.SyncByteStream, seconds: float) -> None:
        self._stream = stream
        self._seconds = seconds

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._stream:
            if attempts.latency_ms() > self._seconds * 1000:
                raise httpx2.ReadTimeout("the reply was still arriving")
            yield piece

    def close(self) -> None:
        self._stream.close()


def client_options(owner: object, timeout: float, give_up: type[Exception]) -> dict[str, Any]:
    """The arguments that put an OpenAI or an Anthropic client on our timeouts and retries."""
    return {
        "http_client": Client(owner, give_up),
        "max_retries": attempts.ATTEMPTS - 1,
        "timeout": httpx2.Timeout(timeout, connect=min(timeout, attempts.CONNECT_TIMEOUT)),
    }


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
