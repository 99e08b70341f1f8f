"""Cases in a CSV, TSV or Excel file: finding the header and the delimiter, and reading cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from digline._tables import quoted
from digline.core.inputs import QUESTION_NAMES
from digline.errors import RefusedError, missing_extra
from digline.run.casefile.columns import FIELDS, ColumnMap, Columns, is_pandas_index
from digline.run.casefile.records import Entries

# What pandas, SQL clients and spreadsheets write for a missing value. `NA` is also Namibia.
_MISSING = frozenset({"NaN", "nan", "NaT", "<NA>", "None", "null", "NULL", "\\N", "#N/A"})
_COMMON_NAMES = (*QUESTION_NAMES, "text", "answer", "target", "__expected")
_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_THE_HEADER = 50
_LONGEST_TITLE = 3
_LONGEST_CELL = 2**31 - 1
_UNPACKED_MIB = 256
_LAST_ROW = 1_048_576


class Table(Entries):
    """A header, then one case a row. Blank rows are skipped, and so is a title above the header."""

    column = "column"

    def _start(self, header: list[str]) -> None:
        names = ["" if is_pandas_index(cell.strip()) else cell.strip().lower() for cell in header]
        named = [index for index, name in enumerate(names) if name]
        if not named:
            raise RefusedError("no column has a name: start with a header such as `id,question`")
        if len({names[index] for index in named}) < len(named):
            repeated = next(name for name in names if name and names.count(name) > 1)
            raise RefusedError(f"two columns are named `{repeated}`: rename or remove one")
        self._first, self._width = named[0], named[-1] + 1
        self._unnamed = [index for index in range(self._width) if not names[index]]
        self._columns = Columns(header, self.mapping, cells=True)
        if "vars" not in names:
            self.mapping.refuse_unseen()
        indexes = self._columns.indexes
        self._text = {indexes[name] for name in ("id", "expected", "group") if name in indexes}

    def _fields(self, row: list[str], lines: Collection[str] = ()) -> dict[str, Any]:
        """A word for a missing value is emptied, unless it is in quotes in the `lines`."""
        nones, cells = [], row
        if not _MISSING.isdisjoint(map(str.strip, row)):
            written = "".join(lines)
            row = [
                ""
                if cell.strip() in _MISSING and n not in self._text and f'"{cell}"' not in written
                else cell
                for n, cell in enumerate(row)
            ]
            nones = [n for n, cell in enumerate(cells) if cell.strip() == "None" and not row[n]]
        fields = self._columns.read(row)
        if nones:
            fields["vars"].written_as_none = self._columns.variables_at(nones)
        return self.with_assertions(fields) if self._columns.has_assertions else fields

    def _check_shape(self, row: list[str]) -> bool:
        """Whether the row holds a case, and not just pandas' index."""
        if len(row) < self._width:
            raise RefusedError(
                f"the row has {len(row)} of the header's {self._width} cells: add the missing "
                "ones, even if empty, and put a cell that has a line break in double quotes"
            )
        for index in (*self._unnamed, *range(self._width, len(row))):
            if (cell := row[index].strip()) and not (index < self._first and cell.isdecimal()):
                raise RefusedError(
                    f"cell {index + 1} is under no column name: name that column or remove it, "
                    "and put a cell that holds the delimiter in double quotes"
                )
        return any(map(str.strip, row[self._first :]))

    def _known_names(self) -> set[str]:
        return {*FIELDS, *_COMMON_NAMES, *self.mapping.targets, *self.mapping.id_from}

    def _header_in(self, rows: list[list[str]]) -> tuple[int, bool]:
        """The header's index, and whether it has a name that shows it to be one.

        It is the first row that is not blank, unless that is a title: it has no such name, and
        below it is a row of names that is wider than any above.
        """
        known = self._known_names()
        filled = [
            [cell.strip(' "').strip().lower() for cell in row if cell.strip()] for row in rows
        ]
        header, widest, is_known = 0, 0, False
        for index, names in enumerate(filled):
            set_apart = not filled[index - 1] or filled[index - 1][0].startswith("#")
            if widest and not is_known and set_apart and names and known.issuperset(names):
                header, widest, is_known = index, len(names), True
            if len(names) <= widest or names[0].startswith("sep="):
                continue
            if widest and _has_index(rows[header], rows[index]):
                break
            has_known_name = not known.isdisjoint(names)
            is_short = sum(map(bool, filled[:index])) <= _LONGEST_TITLE
            under_a_title = not is_known and is_short and (set_apart or widest == 1)
            if (
                not widest
                or "id" in names
                or (has_known_name and not is_known)
                or (under_a_title and _are_names(names, rows[index], rows[index + 1 :]))
            ):
                header, is_known = index, has_known_name
            if "id" in names:
                break
            widest = len(names)
        return header, is_known


def _are_names(names: Collection[str], row: list[str], below: list[list[str]]) -> bool:
    """Whether `row` could head the rows `below`: short words, and as many cells as they have."""
    below = [cells for cells in below if any(cells)]
    return (
        bool(below)
        and all(len(cells) == len(row) for cells in below)
        and all(re.fullmatch(r"(?=.*[^\W\d]).{0,63}[^.?!]", name) for name in names)
    )


def _refuse_headless(header: list[str], below: list[list[str]]) -> None:
    """Refuse a first row that reads like a case: a number, a sentence or a cell from below."""
    cells = {pair for row in below if row != header for pair in enumerate(row) if pair[1].strip()}
    if cells.intersection(enumerate(header)) or any(
        re.fullmatch(r"-?[\d.,]+|.* .*[.?!]|```.*", cell.strip(), re.DOTALL) for cell in header
    ):
        raise RefusedError(
            "this row looks like a case: start the file with a header such as `id,question`. If it "
            "is the header, name one of its columns in `columns` or `id_from`"
        )


def _has_index(header: list[str], row: list[str]) -> bool:
    """Whether `row` is wider than `header` for being numbered by pandas."""
    return not header[0].strip() and row[0].isdecimal()


class Csv(Table):
    """Cells between commas, semicolons, tabs or pipes."""

    def __init__(self, path: Path, mapping: ColumnMap, text: str) -> None:
        super().__init__(path, mapping)
        self._lines = io.StringIO(text, newline=None).readlines()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # The csv module's limit is global and low. Raising it for good is safe among threads.
        csv.field_size_limit(_LONGEST_CELL)
        lines = self._lines
        if not any(map(str.strip, lines)):
            return
        order = "\t" + _DELIMITERS if self.path.suffix.lower() == ".tsv" else _DELIMITERS
        found = {delimiter: self._header_with(delimiter) for delimiter in order}
        self._delimiter = delimiter = max(found, key=lambda each: found[each][0])
        _, top, rows_above, is_known = found[delimiter]
        header = top[rows_above] if top else []
        # A file typed as `id, question` has a space after each comma, which is not the cell's.
        self._spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=self._spaced, strict=True)
        self.position = 1
        try:
            for _ in islice(rows, rows_above):
                self.position = rows.line_num + 1
            header = next(rows)
            if not is_known:
                _refuse_headless(header, top[rows_above + 1 :])
            self._start(header)
            self.position = rows.line_num + 1
            width = 0 if self._unnamed else self._width
            for row in rows:
                if any(map(str.strip, row)) and row != header:
                    written = lines[self.position - 1 : rows.line_num]
                    if len(row) == width or self._check_shape(row):
                        if len(written) > 1:
                            self._check_quotes(row, written)
                        yield self._fields(row, written)
                self.position = rows.line_num + 1
        except csv.Error as error:
            raise RefusedError(
                f"a quoted cell in this row does not end properly ({error}): close it with a "
                'double quote, and write a quote inside it as ""'
            ) from error

    def _header_with(self, delimiter: str) -> tuple[tuple[int, ...], list[list[str]], int, bool]:
        """How well `delimiter` suits the file, its first rows, and their `_header_in`."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows += islice(
                csv.reader(self._lines, delimiter=delimiter), _ROWS_SEARCHED_FOR_THE_HEADER
            )
        index, is_known = self._header_in(rows)
        header = rows[index] if rows else []
        if "id" in (cell.strip(' "').lower() for cell in header) and len(header) > 1:
            return (2, -index, len(header)), rows, index, True
        # A file of one column shows its delimiter only in being the one that is always quoted.
        misfits = 0 if "id" in header else sum(len(r) != len(header) for r in rows[index:] if r)
        return (len(header) > 1, is_known, -misfits, len(header)), rows, index, is_known

    def _check_quotes(self, row: list[str], lines: list[str]) -> None:
        """Refuse a row whose lines are each a whole row: two stray quotes have joined them.

        Prose has a space after a comma, and whatever quotes an id also escapes its quotes.
        """
        whole = (n for n, cell in enumerate(row) if "\n" not in cell)
        if (key := self._columns.indexes.get("id", next(whole, None))) is None:
            return
        plain = [line.rstrip("\n").split(self._delimiter) for line in lines if line.strip()]
        if f'"{row[key]}"' in "".join(lines) or any(len(cells) != len(row) for cells in plain):
            return
        spaces_mean_prose = self._delimiter != "\t" and not self._spaced
        prose = spaces_mean_prose and any(f"{self._delimiter} " in cell for cell in row)
        if not prose and all(cells[key].strip('" ') for cells in plain):
            raise RefusedError(
                f"a quote joins {len(plain)} rows into one: put a cell that starts with a quote in "
                'double quotes, and write its own as "". If it is one row, quote all its cells'
            )


class Workbook(Table):
    """One sheet of an .xlsx file, whose cells are read as the sheet shows them."""

    unit = "row"

    def __init__(self, path: Path, mapping: ColumnMap, content: bytes, sheet: str | None) -> None:
        super().__init__(path, mapping)
        self._content, self._sheet = content, sheet

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows = self._rows()
        self.position = 0
        if not any(rows):
            return
        top = rows[:_ROWS_SEARCHED_FOR_THE_HEADER]
        widest = max(map(len, top))
        above, is_known = self._header_in([row + [""] * (widest - len(row)) for row in top])
        self.position = above + 1
        if not is_known:
            _refuse_headless(rows[above], top[above + 1 :])
        self._start(header := rows[above])
        for self.position, row in enumerate(rows[above + 1 :], above + 2):
            if row != header and self._check_shape(row := row + [""] * (self._width - len(row))):
                yield self._fields(row)

    def _rows(self) -> list[list[str]]:
        import warnings
        import zipfile

        try:
            import openpyxl
        except ImportError:
            raise missing_extra(f"reading {self.path}", "xlsx") from None

        def cells(data_only: bool) -> Iterator[Any]:
            book = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
            rows: Iterator[Any] = self._sheet_of(book).iter_rows()
            return islice(rows, _LAST_ROW)

        try:
            with warnings.catch_warnings(action="ignore"):  # of styles and such that are not read
                archive = zipfile.ZipFile(file := io.BytesIO(self._content))
                if sum(one.file_size for one in archive.filelist) >> 20 > _UNPACKED_MIB:
                    raise RefusedError(
                        f"unpacked, it is over the limit of {_UNPACKED_MIB} MiB: save it as CSV"
                    )
                # XlsxWriter, which pandas uses, asks for this and saves 0 as every result.
                is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
                rows, formulas = [], {}
                for self.position, row in enumerate(cells(data_only=False), 1):
                    rows.append([_shown(cell) for cell in row])
                    if columns := [n for n, cell in enumerate(row) if cell.data_type == "f"]:
                        formulas[self.position] = columns
                for self.position, row in enumerate(cells(data_only=True) if formulas else (), 1):
                    for n in formulas.get(self.position, ()):
                        rows[self.position - 1][n] = _result(row[n], is_stale)
        except RefusedError:
            raise
        except Exception as error:  # A damaged workbook can raise anything.
            self.position = 0
            raise RefusedError(
                f"not an .xlsx workbook ({error}): save it as one, without a password"
            ) from error
        for row in rows:
            while row and not row[-1].strip():
                row.pop()
        return rows

    def _sheet_of(self, book: Any) -> Any:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some programs state too few rows.
        if self._sheet is not None:
            if self._sheet not in sheets:
                raise RefusedError(f"no sheet is named `{self._sheet}`: it has {quoted(sheets)}")
            return sheets[self._sheet]
        tops = {name: _top(one) for name, one in sheets.items() if one.sheet_state == "visible"}
        # One column without a known name is a sheet of notes.
        known = self._known_names()
        used = [
            name for name, top in tops.items() if any(len(r) > 1 or r[0] in known for r in top)
        ] or [name for name, top in tops.items() if top]
        if len(used) > 1:
            raise RefusedError(
                f'it has the sheets {quoted(used)}: name one, as in sheet="{used[0]}"'
            )
        return sheets[used[0]] if used else book.worksheets[0]


def _top(sheet: Any) -> list[list[str]]:
    """The filled cells of a sheet's first rows that have any, in lower case."""
    rows = (
        [str(value).strip().lower() for value in row if value is not None]
        for row in islice(sheet.values, _LAST_ROW)
    )
    return list(islice(filter(None, rows), _ROWS_SEARCHED_FOR_THE_HEADER))


def _result(cell: Any, is_stale: bool) -> str:
    if cell.data_type == "n" and (cell.value is None or (is_stale and cell.value == 0)):
        raise RefusedError(
            f"the formula in {cell.coordinate} was never calculated: open the file in a "
            "spreadsheet program and save it"
        )
    return _shown(cell)


def _shown(cell: Any) -> str:
    """A cell's text. Dates are in ISO 8601, and numbers have no currency or thousands separator."""
    value = cell.value
    if value is None or cell.data_type == "f":
        return ""
    if cell.data_type == "e" and value != "#N/A":
        raise RefusedError(f"{cell.coordinate} holds the error {value}: correct the cell")
    if isinstance(value, str):
        text = re.sub("_x(00[01][0-9A-F])_", lambda escape: chr(int(escape[1], 16)), value)
        return text.replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value).removesuffix(" 00:00:00")
    if not (shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or "")):
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    from decimal import ROUND_HALF_UP, Decimal, localcontext

    whole, decimals, percent = shape.groups("")
    width = (value < 0) + len(whole) + (len(decimals) + 1 if decimals else 0)
    with localcontext(rounding=ROUND_HALF_UP):
        number = Decimal(f"{value:.15g}") * (100 if percent else 1)
        return f"{number:0{width}.{len(decimals)}f}{percent}"
