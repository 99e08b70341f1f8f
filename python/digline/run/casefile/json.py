"""Cases in a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType
from typing import Any

from digline._tables import NUMBER, STRING, Kind, check_keys, is_string, type_words
from digline.errors import RefusedError

_OBJECT = Kind("an object", dict, NoneType)
_TEXT = Kind("a string", str, NoneType)
_CASE_KEYS = {
    "id": Kind("a string", str, int, float),
    "vars": _OBJECT,
    "expected": Kind(
        "a string or an object (keep anything else in `metadata`)", str, dict, NoneType
    ),
    "context": Kind("an array of strings", list, NoneType, items=is_string),
    "metadata": _OBJECT,
    "suspended": Kind("the reason, as a string", str, NoneType),
    "label": _TEXT,
    "group": _TEXT,
    "canary": Kind("true or false", bool, NoneType),
    "calibration": Kind("an object with `output`, `check`, `low` and `high`", dict),
}
_CALIBRATION_KEYS = {
    "output": Kind("a string or an object", str, dict),
    "check": STRING,
    "low": NUMBER,
    "high": NUMBER,
    "input": _TEXT,
}


class RepeatedKeyError(RefusedError):
    """An object has one key twice, and JSON does not say which value counts."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(key for key in keys if keys.count(key) > 1)
        raise RepeatedKeyError(f"the key `{repeated}` is repeated in one object: keep one")
    return table


DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_keys,
    # Python's `json` writes NaN for an empty cell of a data frame.
    parse_constant=lambda name: None if name == "NaN" else float(name),
)


class Entries:
    """The fields of each case in `text`. `position` counts, in `unit`s, where the reader is."""

    unit = "line"

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        raise NotImplementedError


class JsonArray(Entries):
    """One array of objects."""

    unit = "entry"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        try:
            entries = DECODER.decode(self.text) if self.text.strip() else []
        except RepeatedKeyError:
            self._go_to_repeated_key()
            raise
        except json.JSONDecodeError as error:
            lines = ". Name a JSON Lines file .jsonl" if error.msg == "Extra data" else ""
            raise RefusedError(
                f"not JSON at line {error.lineno}, column {error.colno}: {error.msg}{lines}"
            ) from error
        if not isinstance(entries, list):
            raise RefusedError('the file must be one array of cases: [{"id": "a"}, {"id": "b"}]')
        for self.position, entry in enumerate(entries, 1):
            yield _fields(entry)

    def _go_to_repeated_key(self) -> None:
        """Read again entry by entry, to find the line on which the faulty one starts."""
        self.unit = "line"
        start, gap = self.text.find("[") + 1, re.compile(r"[\s,]*")
        with suppress(ValueError):
            while between := gap.match(self.text, start):
                start = between.end()
                start = DECODER.raw_decode(self.text, start)[1]
        self.position = self.text.count("\n", 0, start) + 1


class JsonLines(Entries):
    """One object a line, between any blank lines."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        decode = DECODER.decode
        # Not `splitlines`, which also breaks at characters that a JSON string may hold.
        lines = self.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        try:
            for self.position, line in enumerate(lines, 1):
                if line and not line.isspace():
                    yield _fields(decode(line))
        except json.JSONDecodeError as error:
            raise RefusedError(
                f"not JSON at column {error.colno}: {error.msg}. Each line must be one whole case"
            ) from error


def read_calibration(table: dict[str, Any]) -> object:
    """The `Calibration` that `table` declares."""
    from digline.run.case import Calibration

    try:
        check_keys(table, _CALIBRATION_KEYS, ("output", "check", "low", "high"))
    except RefusedError as error:
        raise RefusedError(f"in `calibration`: {error}") from error
    return Calibration(**table)


def _fields(entry: object) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise RefusedError(
            f'a case must be an object, as in {{"id": "a"}}, not {type_words(entry)}'
        )
    if "suspended" in entry and entry["suspended"] in (False, ""):
        del entry["suspended"]
    check_keys(entry, _CASE_KEYS, ("id",))
    if "context" in entry:
        entry["context"] = tuple(entry["context"] or ())
    if "calibration" in entry:
        entry["calibration"] = read_calibration(entry["calibration"])
    return entry
