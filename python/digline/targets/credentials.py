"""Which parts of a URL and of headers are secrets."""

from collections.abc import Mapping

_PUBLIC_HEADERS = ("accept", "content-", "user-agent")

# Shorter values are flags and versions, and masking a "1" would wreck every message.
_SHORTEST = 6
_TELLING_WORDS = ("auth", "code", "cookie", "key", "pass", "secret", "sig", "token")


def url_secrets(url: str | None) -> list[str]:
    """The user, the password and the keys in the query, in each form that a server may echo."""
    from base64 import b64encode
    from urllib.parse import unquote, urlsplit

    parts = urlsplit(url or "")
    user, password = parts.username or "", parts.password or ""
    query = (pair.partition("=") for pair in parts.query.split("&"))
    found = [value for name, _, value in query if value and _is_telling(name)]
    if user or password:
        basic = b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
        found += [basic, password or user, *([user] if len(user) >= _SHORTEST else [])]
    return [*found, *map(unquote, found)]


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """The headers' values, whole and without a scheme such as `Bearer`."""
    return [
        form
        for name, value in headers.items()
        if not name.lower().startswith(_PUBLIC_HEADERS) and _is_secret(name, value)
        for form in (value, value.split(maxsplit=1)[-1])
        if _is_secret(name, form)
    ]


def key_secrets(*keys: object) -> list[str]:
    """The API keys that are set. A local server's placeholder, such as "x", is no secret."""
    return [key.strip() for key in keys if isinstance(key, str) and _is_secret("", key)]


def _is_secret(name: str, value: str) -> bool:
    return len(value.strip()) >= (1 if _is_telling(name) else _SHORTEST)


def _is_telling(name: str) -> bool:
    return any(word in name.lower() for word in _TELLING_WORDS)
