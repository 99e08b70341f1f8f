"""`FromCase`: an argument of a check that each case fills in.

A check that holds one is a template. A run makes a copy of it for each case, under the same id.
"""

import dataclasses
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NoReturn, Protocol, TypeVar

from digline._startup import frozen
from digline.core.conversion import converted, item_type
from digline.core.records import is_empty
from digline.core.verdict import Verdict, verdict_of
from digline.errors import Private, RefusedError
from digline.text import truncated

C = TypeVar("C")

if typing.TYPE_CHECKING:
    _FitsAnyArgument = Any
else:
    _FitsAnyArgument = object


@frozen
class FromCase(_FitsAnyArgument):  # type: ignore[misc]
    """Stands for an argument of a check, and reads it from each case: a variable, or `expected`.

        Contains(FromCase("keyword"))
        ToolCalledWith("lookup", {"order": FromCase("order_id")})

    It also works under `Repeated` and in your own checks, but not for `name`, `threshold`,
    `tolerance`, `accepts` or `judge`. The check has one id for all cases.

    A cell's text is converted to the type that the argument is annotated with:

    - Text is used as written, spaces included.
    - A number is `1500`, `0.5` or `0,5`. `1,500` is refused, as it could be either.
    - A list is `["a", "b"]`, `['a', 'b']`, or items separated by line breaks, or else by `;`, `|`
      or `,`. `[]` is the empty list.
    - A mapping is a JSON object, or a dict as Python prints it.
    - A `bool`, a `Literal`, a date, a `Decimal` or an enum has its usual spelling.
    - With no type, as inside `arguments`, text also equals its reading as JSON: `4821` matches both
      the number and the string.

    A case that leaves the cell empty gets no verdict from the check, whose aggregates and gates are
    over the other cases. Where a check reads several cells, an empty one is left out: an optional
    argument takes its default, and a list or a mapping loses that entry. There is no verdict if all
    are empty, or all that a required argument reads.

    Before any call, a run refuses a variable that no case has, a case that no check applies to, and
    a cell that its check cannot take.
    """

    from_case: str

    def __post_init__(self) -> None:
        if not isinstance(self.from_case, str) or not self.from_case.strip():
            raise RefusedError(f"FromCase takes the name of a variable, not {self.from_case!r}")

    def __repr__(self) -> str:
        return f"FromCase({self.from_case!r})"

    def __format__(self, spec: str) -> NoReturn:
        raise RefusedError(
            f"{self!r} stands for a whole argument of one of the suite's checks, and cannot be "
            "part of a text: put the whole text in the cases"
        )

    def __str__(self) -> NoReturn:
        self.__format__("")

    def __add__(self, text: object) -> NoReturn:
        self.__format__("")

    __radd__ = __add__


class HasVariables(Protocol):
    """What is read of a `Case`."""

    @property
    def vars(self) -> Mapping[str, object]: ...
    @property
    def expected(self) -> object: ...


class CellError(RefusedError):
    """A check cannot take a case's values of the variables `names`."""

    names: tuple[str, ...] = ()


def cell(case: HasVariables, name: str) -> object:
    """The case's value under `name`, or None if that is empty."""
    if name == "expected" and case.expected is not None:
        return case.expected
    try:
        value = case.vars[name]
    except KeyError:
        return None
    return None if is_empty(value) else value


def holds_from_case(check: object) -> bool:
    """Whether one of the check's own arguments has a `FromCase`, those of an inner check aside."""
    parts = (part for _, value in _arguments(check) for part in _leaves(value))
    return any(isinstance(part, FromCase) for part in parts)


def references(check: object) -> Mapping[str, tuple[str, ...]]:
    """For each argument that cases fill in, also through an inner check, the names it reads."""
    state = getattr(check, "__dict__", {})
    if (found := state.get("_references")) is None:
        names = {key: tuple(_names_in(value)) for key, value in _arguments(check)}
        found = state["_references"] = {key: read for key, read in names.items() if read}
    return typing.cast("Mapping[str, tuple[str, ...]]", found)


def names_read(check: object) -> tuple[str, ...]:
    """The distinct names that the check reads from a case."""
    return tuple(dict.fromkeys(name for names in references(check).values() for name in names))


def is_filled(check: Any, case: HasVariables) -> bool:
    """Whether the case fills in some of the check's arguments, and all that have no default."""
    any_filled = False
    for key, names in references(check).items():
        if _is_check(inner := getattr(check, key)):
            filled = is_filled(inner, case)
        else:
            filled = any(cell(case, name) is not None for name in names)
        if not filled and key in _required(check.__class__):
            return False
        any_filled = any_filled or filled
    return any_filled


def for_case(check: C, case: HasVariables) -> C:
    """The check with the values of a case that `is_filled`. Raises `CellError`."""
    if not references(check):
        return check
    template: Any = check
    arguments = dict(_arguments(check))
    for key in references(check):
        value = _Filling(template, key, case).value(
            arguments[key], _annotation(template.__class__, key)
        )
        if value is _EMPTY:
            del arguments[key]
        else:
            arguments[key] = value
    filled: Any = template.__new__(type(check), **arguments)
    state = getattr(filled, "__dict__", {})
    state["_is_template"] = False  # which saves searching it for a FromCase
    state["_is_for_a_case"] = True
    try:
        filled.__init__(**arguments)
    except Exception as error:
        raise cell_error(check, case, error) from None
    # Neither may follow from a case's values. An `identity` that is a property is left as it is.
    state["identity"] = getattr(check, "identity", None)
    if filled.name != template.name:
        object.__setattr__(filled, "name", template.name)
    return typing.cast("C", filled)


def called_with(check: Any, inputs: HasVariables) -> Verdict:
    """The verdict of a check that is called with its `FromCase` arguments still in it."""
    if not is_filled(check, inputs):
        names = ", ".join(names_read(check))
        return verdict_of(check, None, f"the inputs' vars have no value for {names}", {})
    filled: Callable[[object], Verdict] = for_case(check, inputs)
    return filled(inputs)


def cell_error(check: object, case: HasVariables, error: Exception) -> CellError:
    """The refusal of a case's values, for which the check raised `error`."""
    refusal = CellError(Private(str(error), f"{type(check).__name__} refuses the value"))
    refusal.names = tuple(name for name in names_read(check) if cell(case, name) is not None)
    return refusal


def _is_check(value: object) -> bool:
    return callable(value) and dataclasses.is_dataclass(value) and hasattr(value, "threshold")


@lru_cache
def _fields(kind: type) -> list["dataclasses.Field[Any]"]:
    declared = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [field for field in declared if field.init]


@lru_cache
def _required(kind: type) -> set[str]:
    return {f.name for f in _fields(kind) if f.default is f.default_factory is dataclasses.MISSING}


def _arguments(check: object) -> list[tuple[str, object]]:
    kind: type = type(check)
    return [(field.name, getattr(check, field.name, None)) for field in _fields(kind)]


def _leaves(value: object) -> Iterator[object]:
    """What `value` holds in lists and dicts, at any depth and though it may contain itself."""
    waiting, seen = [value], set()
    while waiting:
        part = waiting.pop()
        if not isinstance(part, _CONTAINERS):
            yield part
        elif id(part) not in seen:
            seen.add(id(part))
            waiting += reversed([*part, *part.values()] if isinstance(part, Mapping) else [*part])


_CONTAINERS = (dict, list, tuple, set, frozenset, Mapping)


def _names_in(value: object) -> Iterator[str]:
    for part in _leaves(value):
        if isinstance(part, FromCase):
            yield part.from_case
        elif _is_check(part):
            yield from names_read(part)


@lru_cache
def _annotation(kind: type, key: str) -> object:
    """The type of a field. `object` if it names something that only a type checker imports."""
    if key in (stated := getattr(kind, "CELL_TYPES", {})):
        return stated[key]
    owner = next(each for each in kind.__mro__ if key in getattr(each, "__annotations__", {}))
    holder = type("Field", (), {"__annotations__": {key: owner.__annotations__[key]}})
    names = {**vars(typing), **getattr(sys.modules.get(owner.__module__), "__dict__", {})}
    try:
        return typing.get_type_hints(holder, names, names)[key]
    except Exception:
        return object


_EMPTY: Any = object()


class _Filling(typing.NamedTuple):
    """One argument of a check, being filled in from a case."""

    check: Any
    key: str
    case: HasVariables

    def value(self, value: Any, kind: object) -> Any:
        """`value` without its `FromCase`s. An entry whose cell is empty is left out."""
        if isinstance(value, FromCase):
            return self._cell(value.from_case, kind)
        if not any(_names_in(value)):
            return value
        if _is_check(value):
            return for_case(value, self.case) if is_filled(value, self.case) else _EMPTY
        item = item_type(kind)
        if isinstance(value, Mapping):
            types = getattr(self.check, "ENTRY_TYPES", {})
            pairs = [
                (self.value(k, str), self.value(v, types.get(k, item))) for k, v in value.items()
            ]
            return {k: v for k, v in pairs if k is not _EMPTY and v is not _EMPTY} or _EMPTY
        items = [each for part in value if (each := self.value(part, item)) is not _EMPTY]
        return type(value)(items) if items else _EMPTY

    def _cell(self, name: str, kind: object) -> object:
        if (value := cell(self.case, name)) is None:
            return _EMPTY
        try:
            return converted(value, kind)
        except ValueError as error:
            refusal = CellError(
                f"`{self.key}` of the check {self.check.name!r} takes {error}, not ",
                Private(truncated(repr(value), 80), "this value"),
            )
            refusal.names = (name,)
            raise refusal from None
