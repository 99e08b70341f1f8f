"""Validating a TOML table or a JSON object that a person wrote: its keys and their types."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from digline.errors import RefusedError

_TYPE_WORDS = {
    bool: "a boolean",
    dict: "a mapping",
    float: "a decimal number",
    int: "an integer",
    list: "an array",
    str: "a string",
    type(None): "null",
}


class Kind:
    """What a key may hold: a value of exactly one of `types`, whose `items` are all accepted."""

    def __init__(
        self, words: str, *types: type, items: Callable[[Any], bool] | None = None
    ) -> None:
        self.words = words
        self.types = types
        self.items = items


def is_string(value: object) -> bool:
    """Whether `value` is a string."""
    return isinstance(value, str)


BOOLEAN = Kind("true or false", bool)
INTEGER = Kind("an integer", int)
NUMBER = Kind("a number", int, float)
STRING = Kind("a string", str)
STRINGS = Kind("an array of strings", list, items=is_string)
TABLE = Kind("a table", dict)
ANYTHING = Kind("a string, number, boolean, array or table", str, int, float, bool, list, dict)


def check_keys(
    table: Mapping[str, Any], kinds: Mapping[str, Kind], required: Collection[str] = ()
) -> None:
    """Refuse an unknown key, a value of the wrong kind, or the lack of a `required` key.

    A message never quotes a value, which could be a secret.
    """
    for key, value in table.items():
        kind = kinds.get(key)
        if kind is None:
            hint = did_you_mean(key, kinds) or f"The keys are {quoted(kinds)}"
            raise RefusedError(f"unknown key `{key}`. {hint}")
        if type(value) not in kind.types:
            raise RefusedError(f"`{key}` must be {kind.words}, not {type_words(value)}")
        if kind.items and not all(map(kind.items, _items(value))):
            raise RefusedError(f"`{key}` must be {kind.words}")
    for key in required:
        if key not in table:
            raise RefusedError(f"missing {quoted(key for key in required if key not in table)}")


def did_you_mean(word: str, valid: Collection[str]) -> str:
    """A question that offers the `valid` word nearest to `word`. Empty if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower().replace("-", "_").replace(" ", "_"), valid, 1, 0.7)
    return f"Did you mean `{nearest[0]}`?" if nearest else ""


def quoted(words: Iterable[str]) -> str:
    """`words` as a list in a message."""
    return ", ".join(f"`{word}`" for word in words)


def type_words(value: object) -> str:
    """What sort of thing a parsed `value` is."""
    return _TYPE_WORDS.get(type(value), "a date or time")


def _items(value: Any) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value or ()


class RepeatedKeyError(RefusedError):
    """An object has one key twice, and JSON does not say which value counts."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise RepeatedKeyError(f"the key `{key}` is repeated in one object: keep one")
            seen.add(key)
    return table


def json_decoder(parse_float: Callable[[str], float] = float) -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=unique_keys,
        parse_float=parse_float,
        # Python's `json` writes NaN for an empty cell of a data frame.
        parse_constant=lambda name: None if name == "NaN" else float(name),
    )
