"""Secrets: finding credentials in URLs, headers and the environment, and masking them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from digline.text import masked

_PUBLIC_HEADERS = ("accept", "content-", "user-agent")

# Shorter values are flags and versions, and masking a "1" would wreck every message.
_SHORTEST = 6
_SECRET_WORDS = ("auth", "code", "cookie", "key", "pass", "secret", "sig", "token")


def url_secrets(url: str | None) -> list[str]:
    """The user, the password and the keys in the query, in each form that a server may echo."""
    from base64 import b64encode
    from urllib.parse import unquote, urlsplit

    parts = urlsplit(url or "")
    user, password = parts.username or "", parts.password or ""
    query = (pair.partition("=") for pair in parts.query.split("&"))
    found = [value for name, _, value in query if value and _names_a_secret(name)]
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
    return len(value.strip()) >= (1 if _names_a_secret(name) else _SHORTEST)


def _names_a_secret(name: str) -> bool:
    return any(word in name.lower() for word in _SECRET_WORDS)


_NAMED_LIKE_A_SECRET = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(://[^/\s:]*:)[^/\s]+@")

# A short value is likely to be an ordinary word as well, such as a dummy key `test` or the password
# `postgres`. The less sure we are that it is a secret, and the more that masking costs, the longer
# it must be.
_DECLARED_AT_LEAST, _GUESSED_AT_LEAST, _IN_DATA_AT_LEAST = 4, 8, 16


class Secrets:
    """What the `secrets()` of targets and judges give, and what the environment seems to hold.

    A value under 16 characters may be there by chance. It is masked in reasons; in `--meta`,
    artifacts and reasons for suspending unless it is all letters; and not in recorded answers,
    verdicts' metadata or settings. An artifact keeps the digest of its file, so a changed secret is
    a changed artifact.
    """

    def __init__(self, systems: Iterable[Any]) -> None:
        values = {
            value
            for name, value in os.environ.items()
            if len(value) >= _GUESSED_AT_LEAST and _NAMED_LIKE_A_SECRET.search(name)
        }
        for system in systems:
            if callable(declared := getattr(system, "secrets", None)):
                values.update(value for value in declared() if len(value) >= _DECLARED_AT_LEAST)
        # An exception may quote a value, which spells out the line break that made it invalid.
        values |= {bare for value in values if len(bare := value.strip()) >= _DECLARED_AT_LEAST}
        long = {value for value in values if len(value) >= _IN_DATA_AT_LEAST}
        self._all, self._long = _spellings(values), _spellings(long)
        self._not_words = _spellings(long | {value for value in values if not value.isalpha()})
        self._long_as_json = [json.dumps(value)[1:-1] for value in self._long]

    def mask(self, message: str) -> str:
        """A reason or a message without credentials, or passwords in URLs."""
        return _without(message, self._all) if self._all or "://" in message else message

    def mask_shown(self, data: Any) -> Any:
        """As `mask`, for JSON data that a person wrote and no check reads. Ordinary words stay."""
        return _each_string(data, lambda text: _without(text, self._not_words))

    def mask_data(self, data: Any) -> Any:
        """JSON data without those credentials that are too long to be there by chance."""
        return _each_string(data, lambda text: masked(text, self._long))

    def occur_in(self, text: str) -> bool:
        """Whether `mask_data` has anything to do to the data of which this is the ASCII JSON."""
        return any(map(text.__contains__, self._long_as_json))


def _spellings(values: Iterable[str]) -> set[str]:
    """Each value as it is, inside a JSON string, and inside a URL."""
    from urllib.parse import quote

    return {
        spelling
        for value in values
        for spelling in (
            value,
            json.dumps(value)[1:-1],
            json.dumps(value, ensure_ascii=False)[1:-1],
            quote(value, safe="", errors="replace"),
        )
    }


def _without(text: str, values: set[str]) -> str:
    for value in values:
        if value in text:
            text = masked(text, values)
            break
    return _URL_PASSWORD.sub(r"\1***@", text) if "://" in text else text


def _each_string(data: Any, edit: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {edit(key): _each_string(item, edit) for key, item in data.items()}
    if isinstance(data, list):
        return [_each_string(item, edit) for item in data]
    return edit(data) if isinstance(data, str) else data
