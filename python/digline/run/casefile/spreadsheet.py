"""The rows of a CSV or TSV file, as spreadsheets save it and as people type it."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from digline.errors import RefusedError
from digline.run.casefile.columns import Columns
from digline.run.casefile.entries import Entries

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
        lines = io.StringIO(self.text, newline=None)
        delimiter, rows_above, header = _find_header(lines)
        lines.seek(0)
        # A file typed as `id, question` has a space after each comma, which is not the cell's.
        spaced = all(cell.startswith(" ") for cell in header[1:])
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        self.position = 1
        try:
            for _ in islice(rows, rows_above):
                self.position = rows.line_num + 1
            header = next(rows)
            columns = Columns(header)
            self.position = rows.line_num + 1
            for row in rows:
                if any(map(str.strip, row)) and row != header:
                    yield columns.read(row)
                self.position = rows.line_num + 1
        except csv.Error as error:
            raise RefusedError(
                f"a quoted cell in this row does not end properly ({error}): close it with a "
                'double quote, and write a quote inside it as ""'
            ) from error


def _find_header(lines: io.StringIO) -> tuple[str, int, list[str]]:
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


def _header(lines: io.StringIO, delimiter: str) -> tuple[int, list[str]] | None:
    lines.seek(0)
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
