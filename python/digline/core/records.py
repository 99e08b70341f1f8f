"""Python values as JSON data, the form in which ids, documents and the Rust core take them.

A *record* is a value type's fields in the shape that a document gives them. Each value type has
`to_record` and `from_record`; records cross the boundary as JSON.
"""

import codecs
import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar, overload

from digline import _native
from digline._native import MAX_DEPTH
from digline._native import ParsedCase as ParsedCase

Record: TypeAlias = dict[str, Any]
Sink: TypeAlias = Callable[[bytes], object]
T = TypeVar("T")

SCHEMA = _native.SCHEMA
"""The schema of a new store's documents, which is the oldest that this release writes."""

NEWEST_SCHEMA = _native.NEWEST_SCHEMA

REDACTED = "<redacted>"
"""Stands in memory for a reason that redaction removed."""


def _spell_out_surrogates(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    halves = error.object[error.start : error.end]
    return "".join(f"\\\\u{ord(half):04x}" for half in halves), error.end


codecs.register_error("digline.json", _spell_out_surrogates)
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def utf8_json(text: str) -> bytes:
    """A JSON text as UTF-8, in which a lone surrogate becomes six ordinary characters."""
    return text.encode("utf-8", "digline.json")


def ascii_json(value: object) -> str:
    """Compact JSON with sorted keys. A run makes it for each case, so Rust writes what it can."""
    return _native.ascii_json(value) or json.dumps(value, sort_keys=True, separators=(",", ":"))


def visible_json(text: str) -> str:
    """A JSON text as it is printed: characters that hide or reorder text are spelt out."""
    return _native.visible_json(utf8_json(text).decode())


def release_memory() -> None:
    """Give the system what dropped documents took up, which Python's objects could not reuse."""
    _native.release_memory()


def encode(record: Record) -> bytes:
    return utf8_json(_ENCODER.encode(record))


def check(kind: str, record: Record) -> None:
    """Raise `ValueError` if the reader would refuse this part of a document."""
    text = _native.ascii_json(record)
    _native.check_record(kind, text.encode() if text else encode(record))


def given(**fields: object) -> Record:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


class Lazy(Sequence[T]):
    """A tuple whose items stay in Rust until they are asked for."""

    _BATCH = 512

    def __init__(self, length: int, fetch: Callable[[Sequence[int]], Sequence[T]]) -> None:
        self._positions = range(length)
        self._fetch = fetch

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[T, ...]: ...
    def __getitem__(self, index: int | slice) -> T | tuple[T, ...]:
        if isinstance(index, slice):
            return tuple(self._fetch(self._positions[index]))
        return self._fetch([self._positions[index]])[0]

    def __iter__(self) -> Iterator[T]:
        for start in self._positions[:: self._BATCH]:
            yield from self[start : start + self._BATCH]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lazy | tuple):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __add__(self, other: Sequence[T]) -> tuple[T, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[T]) -> tuple[T, ...]:
        return (*other, *self)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


# The deepest place for a user's value, a verdict's metadata, is itself six levels down.
_LEVELS = MAX_DEPTH - 8
_ADDED = "digline.added"
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


class ToolName(str):
    """Among a check's `CELL_TYPES`: a cell that names a tool, whose stray spaces do not count."""


def is_missing(value: object) -> bool:
    """Whether `value` is None, or the NaN that data tools put in an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_empty(value: object) -> bool:
    """Whether `value` is an empty cell. `0`, `False` and `[]` are values."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


# A spreadsheet saves TRUE and FALSE in the language that it is set to.
_YES = "true t yes y on 1 1.0 vero sì si wahr ja vrai oui verdadero verdadeiro waar"
_NO = "false f no n off 0 0.0 falso falsch nein faux non onwaar"
_BLANK = r"- \n #n/a <na> n/a na nan nat nil none null undefined"
_BOOLEANS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(f"{_NO} {_BLANK}".split(), False)


def as_boolean(value: object) -> bool | None:
    """Whether `value` says yes, or else no or nothing. None for any other text."""
    return _BOOLEANS.get(str(value).strip().lower())


def added_field(default: T) -> T:
    """A keyword-only field of a check that is part of its id only when it is not at `default`."""
    return dataclasses.field(default=default, kw_only=True, metadata={_ADDED: True})


def fields_in_id(value: Any) -> list[str]:
    """The names of a dataclass's fields, less each `added_field` that is not used."""
    kind: type = type(value)
    return [
        field.name
        for field in _fields(kind)
        if _ADDED not in field.metadata or getattr(value, field.name) != field.default
    ]


def _type_name(value: object) -> str:
    return f"<{type(value).__name__}>"


def canonical(value: object, opaque: Callable[[object], object] = _type_name) -> Any:
    """`value` as JSON data: floats rounded, keys and sets sorted, the rest as `<TypeName>`.

    `opaque` gives the rest another form. Raises `ValueError` for a value that is nested too deeply,
    or contains itself.
    """
    return _canonical(value, _LEVELS, opaque)


def _canonical(value: Any, levels: int, opaque: Callable[[object], object]) -> Any:
    kind: type = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is float:
        return _native.round6(value) if math.isfinite(value) else repr(value)
    if isinstance(value, dict) and levels:  # The commonest container, and mostly a flat one.
        is_plain = kind.__getitem__ is dict.__getitem__  # type: ignore[index]
        return (is_plain and _native.flat_canonical(value)) or {
            str(key): _canonical(value[key], levels - 1, opaque)
            # The order is in an id wherever a set holds a dataclass, which goes through `str`.
            for key in sorted(value, key=str)
        }
    if isinstance(value, float):
        return _canonical(float(value), levels, opaque)
    if isinstance(value, (int, str)):
        return value
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if levels == 0:
        raise ValueError(f"a value is nested more than {_LEVELS} levels deep, or contains itself")
    levels -= 1
    if isinstance(value, Mapping):
        return _canonical(dict(value), levels + 1, opaque)
    if isinstance(value, Set):
        return sorted(str(_canonical(item, levels, opaque)) for item in value)
    if isinstance(value, Sequence):
        return [_canonical(item, levels, opaque) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {name: getattr(value, name) for name in fields_in_id(value)}
        return _canonical(fields, levels + 1, opaque)
    return opaque(value)


@lru_cache
def _fields(kind: type) -> "tuple[dataclasses.Field[Any], ...]":
    return dataclasses.fields(kind)
