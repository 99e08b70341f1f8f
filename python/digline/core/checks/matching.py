"""Matching text: Unicode normalization, typographic variants, and time-limited regular expressions.

Python's `re` cannot be interrupted on a worker thread, so users' patterns run on the `regex`
library, which has a timeout. The two read some patterns differently (`\\w`, `[[:alpha:]]`, `a{e}`),
so `re` parses each pattern and it is written out again in terms that leave no doubt.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

TIME_LIMIT_SECONDS = 2.0

_VARIANTS = {
    "'": "\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u2032\uff07",
    '"': "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\uff02",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63\uff0d",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
}
_TO_ASCII = {ord(variant): plain for plain, each in _VARIANTS.items() for variant in each}


def nfc(text: str) -> str:
    """`text` in Unicode NFC, where an accented letter has one spelling."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def normalized(text: str, case_sensitive: bool) -> str:
    """`text` as `contains` and `equals` take it. Folding case can decompose a letter again."""
    return nfc(text) if case_sensitive else nfc(nfc(text).casefold())


def ascii_punctuation(text: str) -> str:
    """`text` with plain quotes, hyphens and spaces in place of their typographic variants."""
    return text if text.isascii() else text.translate(_TO_ASCII)


def contains(text: str, needle: str) -> bool:
    """Whether `needle` is in `text`. Its ASCII punctuation also matches typographic variants."""
    return needle in text or (not text.isascii() and bool(_with_variants(needle).search(text)))


def equals(text: str, needle: str) -> bool:
    """Whether `needle` is the whole of `text`, by the rule of `contains`."""
    return len(text) == len(needle) and contains(text, needle)


@lru_cache(maxsize=1024)
def _with_variants(needle: str) -> re.Pattern[str]:
    return re.compile(
        "".join(f"[{c}{_VARIANTS[c]}]" if c in _VARIANTS else re.escape(c) for c in needle)
    )


class PatternTimeoutError(TimeoutError):
    """A regular expression was stopped at the time limit."""

    def __init__(self, pattern: object) -> None:
        super().__init__(
            f"the pattern {pattern!r} was stopped after {TIME_LIMIT_SECONDS:g} s: "
            "rewrite it without nested or overlapping repeats, such as (a+)+"
        )


def search(pattern: str | re.Pattern[str], text: str) -> bool:
    """Whether `re.search` would find a match. Raises `PatternTimeoutError`."""
    try:
        return _compile(pattern).search(text, timeout=TIME_LIMIT_SECONDS) is not None
    except TimeoutError:
        raise PatternTimeoutError(pattern) from None


def findall(pattern: str | re.Pattern[str], text: str) -> list[Any]:
    """What `re.findall` would return. Raises `PatternTimeoutError`."""
    try:
        matches = _compile(pattern).finditer(text, timeout=TIME_LIMIT_SECONDS)
        found = [match.groups("") or (match[0],) for match in matches]
    except TimeoutError:
        raise PatternTimeoutError(pattern) from None
    return [groups if len(groups) > 1 else groups[0] for groups in found]


@lru_cache(maxsize=1024)
def nfc_pattern(pattern: str | re.Pattern[str]) -> str | re.Pattern[str]:
    """`pattern` for use on text in NFC: an accent typed after its letter is joined to it."""
    if not isinstance(pattern, str) or pattern == nfc(pattern):
        return pattern
    try:
        re.compile(nfc(pattern))
    except re.error:  # The accent was the end of a range.
        return pattern
    return nfc(pattern)


@lru_cache(maxsize=1024)
def _compile(pattern: str | re.Pattern[str]) -> Any:
    import regex

    given = re.compile(pattern)
    tree = re._parser.parse(given.pattern, given.flags)  # type: ignore[attr-defined]
    flags = regex.VERSION1 | (regex.ASCII if given.flags & re.ASCII else regex.UNICODE)
    return regex.compile(f"(?-f){_with_flags(tree, given.flags)}", flags)


def _with_flags(tree: Iterable[Any], flags: int) -> str:
    case = "i" if flags & re.IGNORECASE else "-i"
    return f"(?{'a' if flags & re.ASCII else 'u'}{case}:{_source(tree, flags)})"


def _source(tree: Iterable[Any], flags: int) -> str:
    """A pattern that `re` has parsed, in the syntax of `regex`."""
    return "".join(_node(str(operator), value, flags) for operator, value in tree)


_REPEATS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}


def _node(operator: str, value: Any, flags: int) -> str:
    match operator, value:
        case "LITERAL", code:
            return _characters(code, code, flags)
        case "NOT_LITERAL", code:
            return f"[^{_characters(code, code, flags)}]"
        case "RANGE", (first, last):
            return _characters(first, last, flags)
        case "NEGATE", _:
            return "^"
        case "IN", [(member, _)] if str(member) == "CATEGORY":
            return f"(?-i:{_source(value, flags)})"
        case "IN", members:
            return f"[{_source(members, flags)}]"
        case "ANY", _:
            return "(?s:.)" if flags & re.DOTALL else "."
        case "CATEGORY", name:
            return _category(str(name), flags)
        case "AT", name:
            return _anchor(str(name), flags)
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(_source(branch, flags) for branch in branches)})"
        case "SUBPATTERN", (group, added, removed, inner):
            kept = flags & ~re.ASCII if added & re.UNICODE else flags
            body = _with_flags(inner, (kept | added) & ~removed)
            return f"({body})" if group else body
        case "ATOMIC_GROUP", inner:
            return f"(?>{_source(inner, flags)})"
        case "ASSERT" | "ASSERT_NOT", (direction, inner):
            kind = ("<" if direction < 0 else "") + ("=" if operator == "ASSERT" else "!")
            return f"(?{kind}{_source(inner, flags)})"
        case "GROUPREF", group:
            return f"\\g<{group}>"
        case "GROUPREF_EXISTS", (group, yes, no):
            return f"(?({group}){_source(yes, flags)}|{_source(no or (), flags)})"
        case "FAILURE", _:
            return "(?!)"
    least, most, inner = value
    limit = "" if str(most) == "MAXREPEAT" else most
    return f"(?:{_source(inner, flags)}){{{least},{limit}}}{_REPEATS[operator]}"


_EVERY_I = "iI\u0130\u0131"  # Ignoring case, `re` takes the Turkish letters for any `i`.


def _characters(first: int, last: int, flags: int) -> str:
    written = f"\\U{first:08x}" + f"-\\U{last:08x}" * (last > first)
    if flags & (re.I | re.A) == re.I and any(first <= ord(i) <= last for i in _EVERY_I):
        return f"[{written}{_EVERY_I}]"
    return written


_UNICODE_CLASSES = {"DIGIT": r"\p{Nd}", "SPACE": r"\s\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ASCII_CLASSES = {"DIGIT": "0-9", "SPACE": r"\t-\r ", "WORD": "a-zA-Z0-9_"}


def _category(name: str, flags: int) -> str:
    classes = _ASCII_CLASSES if flags & re.ASCII else _UNICODE_CLASSES
    return f"[{'^' if '_NOT_' in name else ''}{classes[name.rpartition('_')[2]]}]"


def _anchor(name: str, flags: int) -> str:
    word, lines = _category("WORD", flags), flags & re.MULTILINE
    boundary = f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    # Before Python 3.14, `\B` does not match the empty string.
    inside = f"(?!{boundary})" if re.match(r"\B", "") else rf"(?!{boundary}|\A\Z)"
    return {
        "AT_BEGINNING": "(?m:^)" if lines else r"\A",
        "AT_END": "(?m:$)" if lines else "$",
        "AT_BEGINNING_STRING": r"\A",
        "AT_END_STRING": r"\Z",
        "AT_BOUNDARY": boundary,
        "AT_NON_BOUNDARY": inside,
    }[name]
