"""The HTTP client under `HttpTarget` and under the SDKs that accept one."""

import weakref
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from digline.targets import attempts


class Client(httpx2.Client):
    """Times each attempt, keeps no cookies, and sends nothing to an origin that was not named."""

    def __init__(self) -> None:
        super().__init__(
            # The run's --jobs is the limit.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # A cookie would carry one case's session into the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        )

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        attempts.start_attempt()
        options["follow_redirects"] = False
        try:
            response = super().send(request, **options)
            for _ in range(self.max_redirects):
                following = response.next_request
                # Other redirects turn the POST into a GET, whose reply answers another question.
                if not following or response.status_code not in (307, 308):
                    break
                if _origin(following.url) != _origin(request.url):
                    break
                response.close()
                response = super().send(following, **options)
        except httpx2.TimeoutException:
            attempts.note_timeout()
            raise
        return response


def client_for(owner: object) -> Client:
    """A client whose connections are closed when `owner` goes."""
    client = Client()
    weakref.finalize(owner, client.close)
    return client


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
