"""`read_cases`, which reads a data file, and where in its file each case was read."""

import os
import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from digline._startup import collector_paused
from digline._tables import did_you_mean, quoted
from digline.core.inputs import QUESTION_NAMES
from digline.errors import Private, RefusedError
from digline.run.case import GENERATED_PREFIX, Case
from digline.run.casefile.columns import GENERATED_ID, ColumnMap
from digline.run.casefile.records import Entries, Json, JsonLines, Yaml
from digline.textfile import on_disk, read_bytes, read_text

_QUESTION = "|".join(QUESTION_NAMES)
_NOT_READ = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".arrow")


class CaseFile(NamedTuple):
    """A file that was read. Places are kept here, since all that a case holds is in its digest."""

    path: Path
    cases: dict[str, Case]
    positions: list[int]
    unit: str
    column: str
    written: dict[str, str]
    assertions: list[str]


_FILES_KEPT = 32
_files: dict[tuple[Path, str | None], CaseFile] = {}


def read_cases(
    path: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    id_from: Sequence[str] | None = None,
    sheet: str | None = None,
    drop_duplicates: bool = False,
) -> list[Case]:
    """Reads the cases in a CSV, TSV, JSON, JSON Lines, YAML or .xlsx file, in the file's order.

    A column or key that is named like a field of `Case` is that field, and any other is a variable.
    `columns` gives fields other columns, as in `{"expected": "Best Answer"}`. Its keys may also be
    `vars.NAME` and `metadata.NAME`, and a mapped column is no variable unless it is mapped to one
    too. Without an `id` column, a case's id is a digest of its non-empty variables, or of the
    columns in `id_from`, which makes an `id` column a variable. `sheet` names a sheet of a
    workbook. A row that repeats an earlier one is refused, or with `drop_duplicates` left out.

    A relative `path` starts from the working directory. A file with another suffix is read as JSON
    if it starts with `[` or `{`, and else as CSV. Text is UTF-8, with or without a byte order mark.
    A bad file raises `RefusedError`, naming the row and the column.

    **Fields**

    - An empty cell, `null` and `NaN` leave a field unset.
    - A number as `id`, `group` or `expected`, and a boolean as `expected`, become text as written.
    - `canary` is `true`, `yes` or `1`, or `false`, `no` or `0`. It and `label` take any letter
      case.
    - A name that is one letter away from a field's, such as `expcted`, is refused.

    **JSON and YAML**

    - The array may be under `cases`, `tests`, `goldens`, `examples` or `data`. What pandas'
      `to_json` writes is read too, and so is YAML with one case in each document.
    - Variables keep their types, and one that is `null` or `NaN` is None. In YAML, `no`, `007`,
      `1.10` and dates stay text, and anchors and `<<` work.

    **Spreadsheets**

    - The delimiter is the comma, semicolon, tab or pipe that splits the header and fits the rows.
    - The header is among the first 50 rows, and has more filled cells than any row above it. A
      title or a `sep=;` line above it is skipped.
    - Names are trimmed and put in lower case, except one written like `userName`. `case.vars` finds
      a name in any letter case.
    - Blank rows, empty columns without a name, pandas' index column and a repeated header are
      skipped. A row of totals is a case like any other.
    - A cell that is `NaN`, `nan`, `NaT`, `<NA>`, `None`, `null`, `NULL`, `#N/A` or a backslash and
      `N` is empty, since data tools write these for a missing value. In a CSV's double quotes, or
      as an `id`, `expected` or `group`, it is text. An empty variable is `""`.
    - Line breaks in a cell are kept, as LF. So are spaces around it, except in `id`, `group`,
      `label`, `suspended` and `canary`, and after delimiters if the header has one after each.
    - A sheet that is empty, hidden or one column of notes does not count. Hidden rows are read.
    - A number in .xlsx is read as shown (`007`, `2.50`, `15%`), without a currency or a thousands
      separator, and a date as `2024-02-01`. A formula gives its saved result; one that has none, or
      an error such as `#REF!`, is refused.

    **Files of other tools**

    - DeepEval's `context` is split at `|`.
    - A promptfoo test's `vars` go over those of `defaultTest`. A list of strings gives a case for
      each, and `file://` reads a text file in or below the same folder.
    - Of promptfoo's assertions, under `assert` or `__expected`, the first `equals` becomes
      `expected`. Each other one becomes a variable such as `assert_icontains`, and a second of its
      type `assert_icontains_2`.
    """
    return read_mapped(Path(path), ColumnMap(columns, id_from), sheet, drop_duplicates)


def read_mapped(
    file: Path,
    mapping: ColumnMap,
    sheet: str | None = None,
    drop_duplicates: bool = False,
    *,
    optional: bool = False,
) -> list[Case]:
    """`read_cases`. An `optional` file may hold no cases, or not exist."""
    if optional and not os.path.lexists(on_disk(file)):
        return []
    _files.pop((file, sheet), None)
    entries = _entries(file, mapping, sheet)
    cases: dict[str, Case] = {}
    positions: list[int] = []
    try:
        with collector_paused():
            for fields in entries:
                case = Case(**fields)
                if (first := cases.setdefault(case.id, case)) is case:
                    positions.append(entries.position)
                elif not (drop_duplicates and first == case):
                    earlier = f"{entries.unit} {positions[list(cases).index(case.id)]}"
                    raise _repeated(case, first, earlier, mapping)
        entries.position = 0
        if cases:
            mapping.refuse_unseen()
    except (RecursionError, ValueError) as error:
        place = f"{file}, {entries.unit} {entries.position}" if entries.position else file
        fault = "a value is nested too deeply" if isinstance(error, RecursionError) else error
        raise RefusedError(f"{place}: ", Private(str(fault))) from error
    if not (cases or optional):
        raise RefusedError(f"{file} holds no cases: add at least one")
    sys.audit("digline.read_cases", on_disk(file), list(cases))  # so that it is no source of a run
    _files[file, sheet] = CaseFile(
        file, cases, positions, entries.unit, entries.column, mapping.written, [*entries.assertions]
    )
    for oldest in list(_files)[:-_FILES_KEPT]:
        _files.pop(oldest, None)
    return list(cases.values())


def _entries(file: Path, mapping: ColumnMap, sheet: str | None) -> Entries:
    suffix = file.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        from digline.run.casefile.spreadsheet import Workbook

        return Workbook(file, mapping, read_bytes(file, RefusedError), sheet)
    if sheet is not None:
        raise RefusedError(f"{file} has no sheets, as only an .xlsx file does: leave `sheet` out")
    if suffix in _NOT_READ:
        raise RefusedError(f"cannot read {file}: save it as .xlsx, CSV or JSON Lines")
    text = read_text(file, RefusedError)
    start = text.lstrip()[:1]
    if suffix in (".yaml", ".yml"):
        return Yaml(file, mapping, text)
    if suffix in (".jsonl", ".ndjson") and start != "[":
        return JsonLines(file, mapping, text)
    if suffix == ".json" or (suffix not in (".csv", ".tsv") and start in ("[", "{")):
        return Json(file, mapping, text)
    from digline.run.casefile.spreadsheet import Csv

    return Csv(file, mapping, text)


def _repeated(case: Case, first: Case, earlier: str, mapping: ColumnMap) -> RefusedError:
    if not re.fullmatch(GENERATED_ID, case.id):
        column = mapping.written.get("id", "id")
        return RefusedError(
            f"the id {case.id!r} is repeated from {earlier}: give each case an id of its own. To "
            f"have ids generated, make it a variable: {mapping.example(f'vars.{column}', column)}"
        )
    mapping.refuse_unseen()
    if case == first:
        return RefusedError(
            f"it is the same as {earlier}, and neither has an id: remove one, add an `id` column, "
            "or set `drop_duplicates`"
        )
    shared = "the columns in `id_from`" if mapping.id_from else "its variables"
    return RefusedError(
        f"{shared} are the same as in {earlier}, so both would get one id: remove one, add an `id` "
        "column, or list the columns that tell them apart in `id_from`"
    )


def unread_assertions(cases: Sequence[Case], read: Container[str]) -> Iterator[str]:
    """A note for each file of `cases` with promptfoo assertions that are not among the `read`."""
    for file in list(_files.values()):
        unread = [name for name in file.assertions if name not in read]
        if unread and any(c.id in file.cases and file.cases[c.id].vars is c.vars for c in cases):
            yield (
                f"{file.path.name} has promptfoo assertions that are not checked: no check reads "
                f"{quoted(unread)}. To read one, give a check FromCase({unread[-1]!r}), or in "
                f'TOML {{ from_case = "{unread[-1]}" }}'
            )


def unfilled_variable(check: str, name: str, cases: Sequence[Case]) -> RefusedError:
    """The refusal of a check that reads the variable `name`, which none of the cases fills in."""
    names = dict.fromkeys(str(each) for case in cases for each in case.vars)
    names |= {"expected": None} if any(case.expected for case in cases) else {}
    if any(name in case.vars for case in cases):
        hint = "Fill it in for some case, or remove the check"
    else:
        hint = did_you_mean(name, names) or f"They have {quoted([*names][:30]) or 'no variables'}"
    where = f" in {file}" if (file := file_of(cases[0])) else ""
    return RefusedError(f"the check {check!r} reads `{name}`, which no case{where} has. {hint}")


def file_of(case: Case) -> Path | None:
    """The file that `case` was read from, if any."""
    found = _found(case)
    return found[0].path if found else None


def place_of(case: Case, name: str | None = None) -> str:
    """For a refusal: the file and row of `case`, and the column of its variable or field `name`."""
    if not (found := _found(case)):
        return f"case {case.id!r}" + (f", `{name}`" if name else "")
    file, position = found
    column = f", {file.column} `{file.written.get(name.lower(), name)}`" if name else ""
    return f"{file.path}, {file.unit} {position}{column}"


def _found(case: Case) -> tuple[CaseFile, int] | None:
    for file in reversed(list(_files.values())):
        for read, position in zip(file.cases.values(), file.positions, strict=True):
            if read.vars is case.vars:  # which also holds after `dataclasses.replace`
                return file, position
    return None


def row_text(case: Case, limit: int = 80) -> str | None:
    """A line of the case's variables, to show beside a generated id. None for any other id.

    It is the user's data: never store it, and keep it from redacted reports and from agents.
    """
    if not (case.id.startswith(GENERATED_PREFIX) and re.fullmatch(GENERATED_ID, case.id)):
        return None
    texts = {str(name): " ".join(_text(value).split()) for name, value in case.vars.items()}

    def rank(name: str) -> tuple[bool, ...]:
        return (
            bool(texts[name]),
            bool(re.fullmatch(f"({_QUESTION})s?", name, re.I)),
            not re.search("answer|expected|target|output|solution|^assert|^__", name, re.I),
            bool(re.search(rf"{_QUESTION}|body|scenario|\btext", name, re.I)),
            texts[name][:1] not in "[{",
        )

    text = texts[max(texts, key=lambda name: (rank(name), len(texts[name])))] if texts else ""
    return text[: limit - 1].rstrip() + "…" if len(text) > limit else text or None


def row_texts(
    cases: Iterable[Case], ids: Container[str] | None = None, limit: int = 80
) -> dict[str, str]:
    """The `row_text` of each case that has one, by id. With `ids`, of those cases only."""
    shown = cases if ids is None else (case for case in cases if case.id in ids)
    return {case.id: text for case in shown if (text := row_text(case, limit))}


def _text(value: object) -> str:
    """Of a conversation, the user's last message."""
    if isinstance(value, Mapping):
        return _text(value.get("content", value.get("text", list(value.values()))))
    if isinstance(value, list | tuple):
        asked = [item for item in value if isinstance(item, Mapping) and item.get("role") == "user"]
        return " ".join(map(_text, asked[-1:] or value))
    return "" if value is None else str(value)
