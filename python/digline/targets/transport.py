"""The HTTP transport under `HttpTarget` and under the SDKs that accept a client."""

import weakref
from contextlib import closing, suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from importlib.util import find_spec
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2

from digline.errors import RefusedError
from digline.targets import retries

_MAX_REDIRECTS = 20
_KEEP_ALIVE_SECONDS = 5.0
LONGEST_REPLY = 64 * 2**20


class Transport(httpx2.BaseTransport):
    """Times each attempt, limits the whole reply's time, and sends nothing to another origin."""

    def __init__(self) -> None:
        self._tls = httpx2.create_ssl_context()
        # httpx reads the proxy settings only for a client without a transport.
        self._proxies = getproxies()
        # Each request in flight has a pool to itself, because a pool goes through all its
        # connections under one lock.
        self._idle: dict[object, list[httpcore2.ConnectionPool]] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        idle = self._idle.setdefault(_origin(request.url), [])
        try:
            pool = idle.pop()
        except IndexError:
            pool = httpcore2.ConnectionPool(
                self._tls,
                self._proxy_for(request.url),
                keepalive_expiry=_KEEP_ALIVE_SECONDS,
                network_backend=_BufferingBackend(),
            )
        retries.start_attempt()
        try:
            for _ in range(_MAX_REDIRECTS):
                response = _read_in_time(pool, request)
                if (following := _redirected(request, response)) is None:
                    break
                request = following
            return response
        except _HTTPCORE_ERRORS as error:  # The SDKs know only httpx's, which have the same names.
            raise getattr(httpx2, type(error).__name__)(str(error)) from error
        finally:
            idle.append(pool)

    def close(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                idle.pop().close()

    def _proxy_for(self, url: httpx2.URL) -> httpcore2.Proxy | None:
        address = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not address or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
            return None
        proxy = httpx2.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme.startswith("socks") and not find_spec("socksio"):
            raise RefusedError("the proxy speaks SOCKS, which needs `pip install socksio`")
        return httpcore2.Proxy(str(proxy.url), proxy.raw_auth)


_HTTPCORE_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpcore2.UnsupportedProtocol,
)


class _BufferedStream(httpcore2.NetworkStream):
    """Sends a request in one piece, once its reply is asked for.

    httpcore writes the head and the body apart, and each system call hands the GIL to another core.
    """

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream, self._unsent = stream, b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        unsent, self._unsent = self._unsent, b""
        with suppress(httpcore2.WriteError):  # A server may refuse a request before its end.
            self._stream.write(unsent, timeout)
        return self._stream.read(max_bytes, timeout)

    def start_tls(self, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        return _BufferedStream(self._stream.start_tls(*args, **options))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()


class _BufferingBackend(httpcore2.SyncBackend):
    def connect_tcp(self, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        return _BufferedStream(super().connect_tcp(*args, **options))


def _read_in_time(pool: httpcore2.ConnectionPool, request: httpx2.Request) -> httpx2.Response:
    """The whole reply. httpx limits only the wait for each piece of it."""
    seconds, pieces, size, url = request.extensions["timeout"]["read"], [], 0, request.url
    sent = httpcore2.Request(
        request.method,
        httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path),
        headers=request.headers.raw,
        content=request.read(),
        extensions=request.extensions,
    )
    with closing(pool.handle_request(sent)) as response:
        for piece in response.iter_stream():
            if seconds and retries.latency_ms() > seconds * 1000:
                raise httpx2.ReadTimeout("the reply was still arriving")
            if (size := size + len(piece)) > LONGEST_REPLY:  # A stream may never end.
                raise ValueError(f"the reply is over {LONGEST_REPLY // 2**20} MiB")
            pieces.append(piece)
    return httpx2.Response(
        response.status,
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
    client = http_client(owner)
    for header in ("Accept", "Connection", "User-Agent"):  # The SDK sets those that it needs.
        del client.headers[header]
    return {
        "http_client": client,
        "max_retries": 0,
        "timeout": httpx2.Timeout(timeout, connect=min(timeout, retries.CONNECT_TIMEOUT)),
    }
