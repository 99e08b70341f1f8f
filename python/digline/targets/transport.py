"""The HTTP transport under `HttpTarget` and under the SDKs that accept a client."""

import weakref
from contextlib import closing
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from digline.targets import retries

_MAX_REDIRECTS = 20
LONGEST_REPLY = 64 * 2**20


class Transport(httpx2.BaseTransport):
    """Times each attempt, limits the whole reply's time, and sends nothing to another origin."""

    def __init__(self) -> None:
        self._tls = httpx2.create_ssl_context()
        # httpx reads the proxy settings only for a client without a transport.
        self._proxies = getproxies()
        # Each request in flight has a pool to itself, because a pool goes through all its
        # connections under one lock.
        self._idle: dict[object, list[httpx2.HTTPTransport]] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        idle = self._idle.setdefault(_origin(request.url), [])
        try:
            pool = idle.pop()
        except IndexError:
            pool = httpx2.HTTPTransport(verify=self._tls, proxy=self._proxy_for(request.url))
        retries.start_attempt()
        try:
            for _ in range(_MAX_REDIRECTS):
                response = _read_in_time(pool, request)
                if (following := _redirected(request, response)) is None:
                    break
                request = following
            return response
        finally:
            idle.append(pool)

    def close(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                idle.pop().close()

    def _proxy_for(self, url: httpx2.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _read_in_time(pool: httpx2.HTTPTransport, request: httpx2.Request) -> httpx2.Response:
    """The whole reply. httpx limits only the wait for each piece of it."""
    seconds, pieces, size = request.extensions["timeout"]["read"], [], 0
    with closing(pool.handle_request(request)) as response:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        for piece in response.stream:
            if seconds and retries.latency_ms() > seconds * 1000:
                raise httpx2.ReadTimeout("the reply was still arriving")
            if (size := size + len(piece)) > LONGEST_REPLY:  # A stream may never end.
                raise ValueError(f"the reply is over {LONGEST_REPLY // 2**20} MiB")
            pieces.append(piece)
    return httpx2.Response(
        response.status_code,
        headers=response.headers,
        stream=httpx2.ByteStream(b"".join(pieces)),
        extensions=response.extensions,
    )


def _redirected(request: httpx2.Request, response: httpx2.Response) -> httpx2.Request | None:
    # Other redirects turn the POST into a GET, whose reply answers another question.
    if response.status_code not in (307, 308) or "location" not in response.headers:
        return None
    url = request.url.join(response.headers["location"])
    if _origin(url) != _origin(request.url):
        return None
    kept: dict[str, Any] = {"headers": request.headers, "extensions": request.extensions}
    return httpx2.Request(request.method, url, stream=request.stream, **kept)


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def http_client(owner: object) -> httpx2.Client:
    """A client on our transport, which is closed when its `owner` goes."""
    # A cookie would carry one case's session into the next.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
    client = httpx2.Client(transport=Transport(), cookies=no_cookies)
    weakref.finalize(owner, client.close)
    return client


def client_options(owner: object, timeout: float) -> dict[str, Any]:
    """The arguments that put an OpenAI or an Anthropic client on our timeouts, without retries."""
    return {
        "http_client": http_client(owner),
        "max_retries": 0,
        "timeout": httpx2.Timeout(timeout, connect=min(timeout, retries.CONNECT_TIMEOUT)),
    }
