"""The HTTP client under `HttpTarget` and under the SDKs that accept one."""

import weakref
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import httpx2

from digline.targets import attempts


class Client(httpx2.Client):
    """Times each attempt, keeps no cookies, and sends nothing to an origin that was not named.

    It is closed when its `owner` goes. A call's second timeout raises `give_up`, which must be an
    error that the caller does not retry.
    """

    def __init__(self, owner: object, give_up: type[Exception] = TimeoutError) -> None:
        self._tls = httpx2.create_ssl_context()
        super().__init__(verify=self._tls)
        self._give_up = give_up
        # Each request in flight has a client to itself, because httpx's pool goes through all its
        # connections under one lock.
        self._idle: list[httpx2.Client] = []
        weakref.finalize(owner, self.close)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        super().close()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            line = self._idle.pop()
        except IndexError:
            line = httpx2.Client(verify=self._tls)
        attempts.start_attempt()
        try:
            return _exchange(line, request, options.get("auth", httpx2.USE_CLIENT_DEFAULT))
        except httpx2.TimeoutException:
            attempts.note_timeout(self._give_up)
            raise
        finally:
            # A cookie would carry one case's session into the next.
            line.cookies.clear()
            self._idle.append(line)


def _exchange(line: httpx2.Client, request: httpx2.Request, auth: Any) -> httpx2.Response:
    for _ in range(line.max_redirects):
        with closing(line.send(request, stream=True, auth=auth)) as response:
            assert isinstance(response.stream, httpx2.SyncByteStream)
            response.stream = _Timely(response.stream, request.extensions["timeout"]["read"])
            response.read()
        # Other redirects turn the POST into a GET, whose reply answers another question.
        following = response.next_request if response.status_code in (307, 308) else None
        if following is None or _origin(following.url) != _origin(request.url):
            break
        request = following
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
