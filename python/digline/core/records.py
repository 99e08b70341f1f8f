"""The boundary with the Rust core, which reads, validates and writes every document.

A *record* is a value type's fields in the shape that a document gives them. Each value type has
`to_record` and `from_record`; records cross the boundary as JSON.
"""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar, overload

from digline import _native

Record: TypeAlias = dict[str, Any]
Sink: TypeAlias = Callable[[bytes], object]
T = TypeVar("T")

SCHEMA = _native.SCHEMA
"""The schema number of the documents that this release writes."""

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
    check_json(kind, encode(record))


def check_json(kind: str, record: bytes) -> None:
    """As `check`, for a record that is JSON already."""
    _native.check_record(kind, record)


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
