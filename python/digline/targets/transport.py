"""The HTTP client under `HttpTarget` and under the SDKs that accept one."""

import weakref
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import httpx2

from digline.targets import retries
from digline.targets.retries import FINAL, CallFailure


class Client(httpx2.Client):
    """Times each attempt, keeps no cookies, and sends nothing to an origin that was not named.

    It is closed when its `owner` goes.
    """

    def __init__(self, owner: object) -> None:
        self._tls = httpx2.create_ssl_context()
        super().__init__(verify=self._tls)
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
        retries.start_attempt()
        try:
            return _exchange(line, request, options.get("auth", httpx2.USE_CLIENT_DEFAULT))
        finally:
            # A cookie would carry one case's session into the next.
            line.cookies.clear()
            self._idle.append(line)


def _exchange(line: httpx2.Client, request: httpx2.Request, auth: Any) -> httpx2.Response:
    for _ in range(line.max_redirects):
        with closing(line.send(request, stream=True, auth=auth)) as response:
            assert isinstance(response.stream, httpx2.SyncByteStream)
            if seconds := request.extensions["timeout"]["read"]:
                response.stream = _Timely(response.stream, seconds)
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
            if retries.latency_ms() > self._seconds * 1000:
                raise httpx2.ReadTimeout("the reply was still arriving")
            yield piece

    def close(self) -> None:
        self._stream.close()


def client_options(owner: object, timeout: float) -> dict[str, Any]:
    """The arguments that put an OpenAI or an Anthropic client on our timeouts, without retries."""
    return {
        "http_client": Client(owner),
        "max_retries": 0,
        "timeout": httpx2.Timeout(timeout, connect=min(timeout, retries.CONNECT_TIMEOUT)),
    }


def failure_of(error: BaseException) -> CallFailure:
    """What an error of httpx says about trying again, also one that an SDK has wrapped."""
    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        return CallFailure.of_response(response.status_code, response.headers)
    if isinstance(error, httpx2.TransportError):
        return CallFailure(may_pass=True, timed_out=isinstance(error, httpx2.TimeoutException))
    return failure_of(error.__cause__) if error.__cause__ else FINAL


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
