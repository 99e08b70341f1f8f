"""Any Python value as JSON data, in the one form that documents and ids use."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

from digline._native import MAX_DEPTH
from digline.core.numbers import at_precision

# The deepest place for a user's value, a verdict's metadata, is itself six levels down.
_LEVELS = MAX_DEPTH - 8
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


def is_missing(value: object) -> bool:
    """Whether `value` is None, or the NaN that data tools put in an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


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
    if kind is dict and levels:  # The commonest container, whose values are mostly plain.
        return {
            str(key): item if type(item) in _AS_THEY_ARE else _canonical(item, levels - 1, opaque)
            for key, item in sorted(value.items(), key=_spelling)
        }
    if isinstance(value, (int, str)):
        return value
    if isinstance(value, float):
        return at_precision(float(value)) if math.isfinite(value) else repr(float(value))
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
        fields = {name: getattr(value, name) for name in _field_names(kind)}
        return _canonical(fields, levels + 1, opaque)
    return opaque(value)


def _spelling(entry: tuple[object, object]) -> str:
    """The order of keys is in an id wherever a set holds a dataclass, which goes through `str`."""
    return str(entry[0])


@lru_cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]
