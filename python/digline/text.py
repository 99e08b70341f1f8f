"""Users' text, made safe for where it is going."""

import re
from collections.abc import Iterable

UNSAFE = (
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufff9-\ufffb\ufffe\uffff"
    "\U000e0000-\U000e007f]"
    r"|(?<=#)#(?=(vso)?\[)|(?<!\S):(?=:[a-zA-Z])"
)
"""A character that moves a cursor, hides or reorders text, or starts a CI runner's log command.

GitHub Actions obeys `::name::` at the start of a line, and `##[name]` anywhere in one; Azure
Pipelines obeys `##vso[name]`. Any word may come to start a line, where pytest wraps one.
"""


def is_plain(text: str) -> bool:
    """A quick test that `UNSAFE` matches nowhere. It may say no to a text that is safe."""
    has_hashes = "#" in text and "##" in text  # One character is found twenty times faster.
    return text.isprintable() and not has_hashes and " ::" not in text and text[:2] != "::"


def visible(text: str) -> str:
    """`text` as one line that a terminal or a CI log only shows: `UNSAFE` is spelt out."""
    return text if is_plain(text) else re.sub(UNSAFE, spelt_out, text)


def stored(text: str) -> str:
    """`text` as a document holds it: UTF-8 has no lone surrogates, so they are spelt out."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def from_system(text: str) -> str:
    """A file's name or an argument as it reads in UTF-8. The C locale hands them over as bytes."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def masked(text: str, secrets: Iterable[str]) -> str:
    """`text` with `***` in place of each secret."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def truncated(text: str, length: int) -> str:
    """The first `length` characters, and an ellipsis if there are more."""
    return text if len(text) <= length else f"{text[:length]}…"


def counted(number: int, noun: str) -> str:
    """`1 case` or `2 cases`, for the messages that are always in English."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def spelt_out(match: re.Match[str]) -> str:
    """The matched character as a backslash escape."""
    code = ord(match[0])
    if code <= 0xFF:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
