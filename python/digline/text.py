"""Users' text, made safe for where it is going."""

import re
from collections.abc import Iterable

_UNSAFE_ON_A_TERMINAL = (
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufff9-\ufffb\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    """`text` as one line that cannot move a terminal's cursor or reorder what it shows."""
    return text if text.isprintable() else re.sub(_UNSAFE_ON_A_TERMINAL, _spell_out, text)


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


def counted(number: int, noun: str) -> str:
    """`1 case` or `2 cases`, for the messages that are always in English."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _spell_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code <= 0xFF:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
