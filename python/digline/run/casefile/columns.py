"""What the columns of a spreadsheet mean: each is a field of `Case`, or else a variable."""

import json
import re
from collections.abc import Callable
from typing import Any

from digline.errors import RefusedError
from digline.keys import is_string
from digline.run.casefile.entries import read_calibration

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Variables(dict[str, object]):
    """A row's variables, which answer to their names in any letter case."""

    __slots__ = ()

    def __missing__(self, name: str) -> object:
        for key, value in self.items():
            if key.lower() == str(name).lower():
                return value
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in map(str.lower, self)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Columns:
    """The columns under `header`. Those without a name must stay empty."""

    def __init__(self, header: list[str]) -> None:
        named = [(_name(cell), index) for index, cell in enumerate(header) if cell.strip()]
        names = [name.lower() for name, _ in named]
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise RefusedError(f"two columns are named `{repeated}`: rename or remove one")
        self._width = named[-1][1] + 1
        self._unnamed = [index for index in range(self._width) if not header[index].strip()]
        self._id = named[names.index("id")][1]
        self._fields = [(name, index, _FIELDS[name]) for name, index in named if name in _FIELDS]
        self._variables = [
            (name, index) for name, index in named if name not in _FIELDS and name != "id"
        ]

    def read(self, row: list[str]) -> dict[str, Any]:
        """The fields of the case in `row`. An empty cell leaves its field unset."""
        if len(row) != self._width or self._unnamed:
            self._check_shape(row)
        variables = Variables()
        for name, index in self._variables:
            variables[name] = row[index]
        fields: dict[str, Any] = {"id": row[self._id].strip()}
        for name, index, convert in self._fields:
            cell = row[index]
            if cell and not cell.isspace():
                try:
                    fields[name] = convert(cell)
                except ValueError as error:
                    raise RefusedError(f"column `{name}`: {error}") from error
        fields["vars"] = _merged(fields["vars"], variables) if "vars" in fields else variables
        return fields

    def _check_shape(self, row: list[str]) -> None:
        if len(row) < self._width:
            raise RefusedError(
                f"the row has {len(row)} of the header's {self._width} cells: add the missing "
                "ones, even if empty, and put a cell that has a line break in double quotes"
            )
        for index in (*self._unnamed, *range(self._width, len(row))):
            if row[index].strip():
                raise RefusedError(
                    f"cell {index + 1} is under no column name: name that column or remove it, "
                    "and put a cell that holds the delimiter in double quotes"
                )


def _name(header: str) -> str:
    """A column's name: in lower case, unless it is a variable written like `userName`."""
    name = header.strip()
    keeps_case = re.search("[a-z][A-Z]", name) and name.lower() not in (*_FIELDS, "id")
    return name if keeps_case else name.lower()


def _merged(from_cell: dict[str, object], from_columns: Variables) -> dict[str, object]:
    for name in from_cell:
        if name in from_columns:
            raise RefusedError(f"the variable `{name}` is both a column and in `vars`: keep one")
    return Variables(from_columns | from_cell)


def _boolean(cell: str) -> bool:
    if (value := _BOOLEANS.get(cell.strip().lower())) is None:
        raise RefusedError(f"write true or false, not {cell!r}")
    return value


def _object(cell: str) -> dict[str, Any]:
    value = _json(cell)
    if not isinstance(value, dict):
        raise RefusedError('the cell must be a JSON object, as in {"key": "value"}')
    return value


def _passages(cell: str) -> tuple[str, ...]:
    value = _json(cell) if cell.lstrip().startswith("[") else None
    return tuple(value) if isinstance(value, list) and all(map(is_string, value)) else (cell,)


def _json(cell: str) -> object:
    try:
        return json.loads(cell)
    except json.JSONDecodeError:
        return None


_FIELDS: dict[str, Callable[[str], object]] = {
    "vars": _object,
    "expected": str,
    "context": _passages,
    "metadata": _object,
    "suspended": str.strip,
    "label": lambda cell: cell.strip().lower(),
    "group": str.strip,
    "canary": _boolean,
    "calibration": lambda cell: read_calibration(_object(cell)),
}
