"""Converting a case's value, often the text of a cell, to the type of a check's argument."""

import json
import math
import re
import typing
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal

from digline.core.records import ToolName, as_boolean, canonical


def converted(value: Any, kind: Any) -> object:
    """`value` as the annotation `kind` wants it. A `ValueError` says what that is."""
    origin = typing.get_origin(kind) or kind
    if origin in (typing.Union, UnionType):
        return _as_any_of(value, [each for each in typing.get_args(kind) if each is not NoneType])
    if origin is Literal:
        return _as_choice(value, typing.get_args(kind))
    if origin in (Any, object) or not isinstance(origin, type):
        return Untyped(value) if isinstance(value, str) and _spelt(value) != value else value
    return _as_instance(value, origin, item_type(kind))


def _as_instance(value: Any, origin: Any, item: object) -> object:
    if origin in _SCALARS:
        return _SCALARS[origin](value)
    if issubclass(origin, Mapping):
        return _as_mapping(value, item)
    if issubclass(list, origin) or origin in (tuple, set, frozenset):
        items = _as_list(value, item)
        return items if isinstance(items, origin) else origin(items)
    build = re.compile if origin is re.Pattern else getattr(origin, "fromisoformat", origin)
    try:
        return value if isinstance(value, origin) else build(_as_text(value).strip())
    except Exception:
        raise ValueError(f"a valid {origin.__name__}") from None


class Untyped(str):
    """Text for a place without a type, as among a tool's arguments. It also equals what it spells
    in JSON, since a cell cannot say whether 4821 is a number or the id of an order.
    """

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and str(self) == str(other):
            return True
        spelt = _spelt(str(self))
        return bool(spelt == other or canonical(spelt) == other)  # A call's floats are rounded.

    def __ne__(self, other: object) -> bool:
        return not self == other


def item_type(kind: object) -> object:
    """The type of a list's items, or of a mapping's values."""
    given = [each for each in typing.get_args(kind) if each not in (Ellipsis, NoneType)]
    if typing.get_origin(kind) in (typing.Union, UnionType):
        return next((item for item in map(item_type, given) if item is not object), object)
    is_one_type = typing.get_origin(kind) is not tuple or len(set(given)) == 1
    return given[-1] if given and is_one_type else object


def decoded(value: object) -> object:
    """What a text spells in JSON, or as pandas writes lists and dicts. Else the value itself."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    with suppress(ValueError, RecursionError):  # A spreadsheet writes TRUE.
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    if not text.startswith(("[", "{")):
        return value
    from ast import literal_eval

    # Spreadsheets curl the quotes that are typed into a cell.
    for spelling in dict.fromkeys([text, text.translate(_STRAIGHT), text.translate(_ALL_STRAIGHT)]):
        with suppress(ValueError, RecursionError):
            return json.loads(spelling)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            spelling = re.sub(_STRING_AND_GAP, _with_comma, spelling)
            found = literal_eval(spelling)
            return literal_eval(f"[{spelling[1:-1]}]") if isinstance(found, set) else found
    return value


_STRAIGHT = str.maketrans("“”„", '"""')
_ALL_STRAIGHT = _STRAIGHT | str.maketrans("\u2018\u2019", "''")
_STRING_AND_GAP = r"""((['"])(?:\\.|(?!\2)[^\\])*+\2?)(\s*(?=['"]))?"""


def _with_comma(string: re.Match[str]) -> str:
    """NumPy writes ['a' 'b'], which Python would read as ['ab']."""
    return string[1] if string[3] is None else f"{string[1]}, "


def _with_decimal_point(text: str) -> str:
    """Where a spreadsheet writes 0,5 the comma is a decimal point. 1,000 could be either."""
    is_decimal = re.fullmatch(r"\s*-?(0,\d+|\d+,(\d\d?|\d{4,}))\s*", text)
    return text.replace(",", ".") if is_decimal else text


def _spelt(text: str) -> object:
    return decoded(_with_decimal_point(text))


def _as_any_of(value: object, kinds: list[Any]) -> object:
    """A value keeps its type where that will do, unless it spells a list and a list will do too."""
    is_list = isinstance(decoded(value), list)
    if type(value) in kinds and not is_list:
        return value
    wanted = []
    for kind in sorted(kinds, key=lambda kind: (kind in _SCALARS) == is_list):
        try:
            return converted(value, kind)
        except ValueError as error:
            wanted.append(str(error))
    raise ValueError(" or ".join(wanted))


def _as_choice(value: object, choices: Collection[object]) -> object:
    for choice in choices:
        if str(choice).lower() == str(value).strip().lower():
            return choice
    raise ValueError(" or ".join(map(repr, choices)))


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Collection) and not isinstance(value, str):
        raise ValueError("one text")
    return str(value)


def _as_number(value: Any) -> float:
    if isinstance(value, str):
        value = _with_decimal_point(value)
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    raise ValueError("a number, such as 1500 or 0.5")


def _as_integer(value: Any) -> int:
    with suppress(ValueError):
        return int(str(value))
    with suppress(ValueError):
        is_ambiguous = re.fullmatch(r"\s*-?[1-9]\d{0,2}\.000\s*", str(value))  # 1, or 1000
        if not is_ambiguous and (number := _as_number(value)).is_integer():
            return int(number)
    raise ValueError("a whole number, such as 1500")


def _as_flag(value: object) -> bool:
    if (flag := as_boolean(value)) is None:
        raise ValueError("true or false")
    return flag


_BETWEEN_TOOLS = r"[\n,;|\uff0c、→]|[-=]?>"


def _as_tool_name(value: object) -> str:
    if not (name := _as_text(value).strip()) or re.search(rf"{_BETWEEN_TOOLS}|[][\"“]", name):
        raise ValueError("the name of one tool")
    return name


_SCALARS: dict[type, Callable[[Any], object]] = {
    str: _as_text,
    float: _as_number,
    int: _as_integer,
    bool: _as_flag,
    ToolName: _as_tool_name,
}


def _as_mapping(value: object, item: object) -> dict[object, object]:
    if not isinstance(table := decoded(value), Mapping):
        raise ValueError('a JSON object, as in {"key": "value"}')
    return {key: _as_item(each, item) for key, each in table.items()}


def _as_list(value: Any, item: object) -> list[object]:
    items = decoded(value.tolist() if hasattr(value, "tolist") else value)
    if isinstance(items, set | frozenset):
        items = sorted(items, key=str)
    if isinstance(items, list | tuple):
        return [_as_item(each, item) for each in items]
    if isinstance(items, Mapping):
        raise ValueError(_A_LIST)
    text = _as_text(value).strip()
    inner = text[1:-1].strip() if re.fullmatch(r"\[[^][]*\]|\([^()]*\)", text) else text
    if inner.startswith(tuple(_QUOTES)) and isinstance(items := decoded(f"[{inner}]"), list):
        return [_as_item(each, item) for each in items]
    if inner.startswith(("[", "{")) or (text.startswith("[") and set(inner) & set(_QUOTES)):
        raise ValueError(_A_LIST)
    return [converted(part, item) for part in _typed_items(inner, item)]


_A_LIST = 'a list, as in ["a", "b"] or a, b'
_QUOTES = "\"'“„\u2018"
_BULLET = r"(?m)^[ \t]*(?:[-*•]|\d+[.)])[ \t]+"


def _typed_items(text: str, item: object) -> list[str]:
    """The items of a list that a person typed."""
    if len(re.findall(_BULLET, text)) == len([line for line in text.split("\n") if line.strip()]):
        text = re.sub(_BULLET, "", text)
    if item is ToolName:
        parts = re.split(_BETWEEN_TOOLS, text)
    else:
        parts = text.split(next((mark for mark in "\n;|" if mark in text), ","))
    parts = list(filter(None, map(str.strip, parts)))
    # No agent would call a tool "none" or "search and refund", so that `Never` could not fail.
    if item is ToolName and (
        as_boolean(text) is False or not all(re.fullmatch(r"[\w.:/@-]+", part) for part in parts)
    ):
        raise ValueError('names of tools, as in search, refund or ["Web Search"], or [] for none')
    return parts


def _as_item(value: object, kind: object) -> object:
    """Inside JSON, a value has the type that it was written with."""
    # Data sets list tools as {"name": "search"}.
    if kind in (str, ToolName) and isinstance(value, Mapping):
        value = value.get("name") or value.get("tool") or value
    try:
        return value if kind in (Any, object) else converted(value, kind)
    except ValueError as error:
        raise ValueError(f"{error} for each item") from None
