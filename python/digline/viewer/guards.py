"""The viewer's access control: the token, the session cookie, and the checks of Host and Origin.

`Host` must be the bound host, `localhost`, `127.0.0.1` or `[::1]`, with the port, or on a wildcard
bind any IP address. A request needs the token or the cookie, and a promotion's `Origin`, if it
sends one, must be the viewer's. Anything else is a 403. A form has at most 4,096 bytes and 30 s.
Pages load nothing from elsewhere, may not be framed or cached, and are not logged.
"""

import asyncio
import secrets
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # under no-referrer, our own form's Origin would be null
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
TOKEN = "token"
MAX_FORM_BYTES = 4096
FORM_SECONDS = 30.0

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_WILDCARDS = ("", "0.0.0.0", "::")
_HTTP_PORT = 80


class Address(NamedTuple):
    """Where the viewer listens."""

    host: str
    port: int

    @property
    def name(self) -> str:
        """The host as a URL spells it."""
        return f"[{self.host}]" if ":" in self.host else self.host or "0.0.0.0"

    @property
    def url(self) -> str:
        return f"http://{self.name}:{self.port}/"

    def is_named_by(self, authority: str) -> bool:
        """A name that someone else's DNS resolves to this machine must not pass."""
        name = authority.lower().removesuffix(f":{self.port}")
        if name == authority.lower() and self.port != _HTTP_PORT:
            return False
        if name in (self.name.lower(), *_LOOPBACK):
            return True
        return self.host in _WILDCARDS and _is_ip_literal(name)


def _is_ip_literal(name: str) -> bool:
    bracketed = name.startswith("[") and name.endswith("]")
    try:
        return ip_address(name[1:-1] if bracketed else name).version == (6 if bracketed else 4)
    except ValueError:
        return False


def check_request(request: Request, address: Address) -> None:
    if not address.is_named_by(request.headers.get("host", "")):
        raise HTTPException(403, f"This viewer answers only at {address.url}")
    if request.method not in ("GET", "POST"):
        raise HTTPException(501, "This viewer takes only GET and POST.")


class Session:
    """The right to use the viewer, which a browser gets by opening the printed address.

    A `token` only lets one read, and works any number of times. A `launch` key lets one promote
    too, and works once.
    """

    def __init__(self, address: Address, *, may_promote: bool) -> None:
        self.may_promote = may_promote
        self._address = address
        self._cookie = f"digline-view-{address.port}"
        self._key, self._secret = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._spent = False

    @property
    def url(self) -> str:
        return f"{self._address.url}?{'launch' if self.may_promote else TOKEN}={self._key}"

    async def admit(self, request: Request, proceed: RequestResponseEndpoint) -> Response:
        """It runs on the event loop, where two requests cannot both find a launch key unspent."""
        query = request.query_params
        if self.may_promote and "launch" in query:
            if not _same(query["launch"], self._key) or self._spent:
                raise HTTPException(
                    403,
                    "This launch key is wrong or spent. Start `digline view` again for a new one.",
                )
            self._spent = True
            return self._with_cookie(RedirectResponse("/", 303, HEADERS))
        if not self.may_promote and _same(query.get(TOKEN, ""), self._key):
            return self._with_cookie(await proceed(request))
        if not _same(request.cookies.get(self._cookie, ""), self._secret):
            raise HTTPException(403, "Open the whole address that `digline view` printed.")
        return await proceed(request)

    def _with_cookie(self, response: Response) -> Response:
        cookie = f"{self._cookie}={self._secret}; Path=/; HttpOnly; SameSite=Strict"
        response.headers["Set-Cookie"] = cookie
        return response

    def check_origin(self, request: Request) -> None:
        if (origin := request.headers.get("origin")) is not None:
            scheme, _, authority = origin.partition("://")
            if scheme != "http" or not self._address.is_named_by(authority):
                raise HTTPException(403, "A page of another site may not promote.")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


async def read_form(request: Request) -> dict[str, str]:
    length = request.headers.get("content-length")  # the server has checked that it is a number
    if length is None or "transfer-encoding" in request.headers:
        raise HTTPException(400, "The form must state its length.")
    if int(length) > MAX_FORM_BYTES:
        raise HTTPException(413, f"The form is over {MAX_FORM_BYTES} bytes.")
    try:
        body = await asyncio.wait_for(request.body(), FORM_SECONDS)
        return dict(parse_qsl(body.decode(), errors="strict"))
    except TimeoutError:
        raise HTTPException(408, "The form did not arrive in time.") from None
    except (ClientDisconnect, UnicodeDecodeError):
        raise HTTPException(400, "The form is cut short, or is not UTF-8.") from None
