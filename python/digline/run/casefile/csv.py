"""Cases in a CSV or TSV file: finding the header and separator, and what each column means."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from digline._tables import is_string
from digline.errors import RefusedError
from digline.run.case import as_boolean
from digline.run.casefile.json import DECODER, Entries, read_calibration

# What pandas, SQL clients and spreadsheets write for a missing value. `NA` is also Namibia.
_MISSING = frozenset({"NaN", "nan", "NaT", "<NA>", "None", "null", "NULL", "\\N", "#N/A"})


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

    def __init__(self, header: list[str], delimiter: str, spaced: bool) -> None:
        self._delimiter = delimiter
        self._spaced = spaced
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

        self._text = {index for name, index in named if name in ("id", "expected", "group")}

    def read(self, row: list[str], lines: list[str]) -> dict[str, Any]:
        """The fields of the case in `row`, which was read from `lines`.

        An empty cell leaves its field unset.
        """
        if len(row) != self._width or self._unnamed:
            self._check_shape(row)
        if len(lines) > 1:
            self._check_quotes(row, lines)
        if not _MISSING.isdisjoint(map(str.strip, row)):
            row = self._without_missing(row, "".join(lines))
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

    def _without_missing(self, row: list[str], written: str) -> list[str]:
        """`row` with each word for a missing value emptied, unless it is written in quotes."""
        return [
            ""
            if cell.strip() in _MISSING and n not in self._text and f'"{cell}"' not in written
            else cell
            for n, cell in enumerate(row)
        ]

    def _check_quotes(self, row: list[str], lines: list[str]) -> None:
        """Refuse a row whose lines are each a whole row: two stray quotes have joined them.

        Prose has a space after a comma, and whatever quotes an id also escapes its quotes.
        """
        plain = [line.rstrip("\n").split(self._delimiter) for line in lines if line.strip()]
        if f'"{row[self._id]}"' in "".join(lines) or any(len(cells) != len(row) for cells in plain):
            return
        spaces_mean_prose = self._delimiter != "\t" and not self._spaced
        prose = spaces_mean_prose and any(f"{self._delimiter} " in cell for cell in row)
        if not prose and all(cells[self._id].strip('" ') for cells in plain):
            raise RefusedError(
                f"a quote joins {len(plain)} rows into one: put a cell that starts with a quote in "
                'double quotes, and write its own as "". If it is one row, put its id in quotes'
            )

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
    if (value := as_boolean(cell)) is None:
        raise RefusedError(f"write true or false, not {cell!r}")
    return value


def _object(cell: str) -> dict[str, Any]:
    value = _json(cell)
    if not isinstance(value, dict):
        raise RefusedError('the cell must be a JSON object, as in {"key": "value"}')
    return value


def _passages(cell: str) -> tuple[str, ...]:
    value = _json(cell) if cell.lstrip().startswith("[") else None
    if not isinstance(value, list) or not all(is_string(item) or item is None for item in value):
        return (cell,)
    return tuple(item for item in value if item is not None)


def _json(cell: str) -> object:
    try:
        return DECODER.decode(cell)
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


_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_THE_HEADER = 50
_LONGEST_CELL = 2**31 - 1


class Spreadsheet(Entries):
    """A header, which is the row with the cell `id`, then one case a row.

    Blank rows are skipped, and so is what stands above the header: a title, or Excel's `sep=;`.
    """

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # The csv module's limit is global and low. Raising it for good is safe among threads.
        csv.field_size_limit(_LONGEST_CELL)
        lines = io.StringIO(self.text, newline=None).readlines()
        delimiter, rows_above, header = _find_header(lines)
        # A file typed as `id, question` has a space after each comma, which is not the cell's.
        spaced = all(cell.startswith(" ") for cell in header[1:])
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        self.position = 1
        try:
            for _ in islice(rows, rows_above):
                self.position = rows.line_num + 1
            header = next(rows)
            columns = Columns(header, delimiter, spaced)
            self.position = rows.line_num + 1
            for row in rows:
                if any(map(str.strip, row)) and row != header:
                    yield columns.read(row, lines[self.position - 1 : rows.line_num])
                self.position = rows.line_num + 1
        except csv.Error as error:
            raise RefusedError(
                f"a quoted cell in this row does not end properly ({error}): close it with a "
                'double quote, and write a quote inside it as ""'
            ) from error


def _find_header(lines: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter that gives the highest and then the widest header, its index, and its cells."""
    found = [
        (delimiter, *header) for delimiter in _DELIMITERS if (header := _header(lines, delimiter))
    ]
    if not found:
        raise RefusedError(
            "no column is named `id`: start the file with a header such as `id,question`, "
            "its cells separated by commas, semicolons or tabs"
        )
    return min(found, key=lambda each: (each[1], -len(each[2])))


def _header(lines: list[str], delimiter: str) -> tuple[int, list[str]] | None:
    widest_above = 0
    rows = csv.reader(lines, delimiter=delimiter)
    with suppress(csv.Error):
        for index, row in enumerate(islice(rows, _ROWS_SEARCHED_FOR_THE_HEADER)):
            names = [cell.strip(' "').strip().lower() for cell in row if cell.strip()]
            if "id" in names:
                # Under a row as wide as this one, `id` is a value in a table with no such column.
                return (index, row) if widest_above < len(names) else None
            widest_above = max(widest_above, len(names))
    return None
