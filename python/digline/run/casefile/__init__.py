"""`read_cases`: the cases in a JSON, JSON Lines, CSV or TSV file."""

import os
import re
import sys
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from digline._startup import collector_paused
from digline.errors import Private, RefusedError
from digline.run.case import Case
from digline.run.casefile.json import Entries, JsonArray, JsonLines
from digline.textfile import on_disk, read_text


class CaseFile(NamedTuple):
    """A file that was read. Places are kept here, since all that a case holds is in its digest."""

    path: Path
    cases: tuple[Case, ...]
    positions: dict[str, int]
    unit: str


_FILES_KEPT = 32
_files: dict[Path, CaseFile] = {}
_QUESTION_NAME = r"question|input|query|prompt|message"


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a JSON, JSON Lines (`.jsonl`), CSV or TSV file, in the file's order.

    A relative `path` starts from the working directory, so in a suite write
    `read_cases(Path(__file__).with_name("cases.csv"))`. Whatever is wrong with the file raises
    `RefusedError`, naming the line or the entry.
    """
    file = Path(path)
    entries = _entries(file, read_text(file, RefusedError))
    cases: list[Case] = []
    first_at: dict[str, int] = {}
    try:
        with collector_paused():
            for fields in entries:
                case = Case(**fields)
                if case.id in first_at:
                    raise RefusedError(
                        f"the id {case.id!r} is repeated from {entries.unit} {first_at[case.id]}: "
                        "give each case an id of its own"
                    )
                first_at[case.id] = entries.position
                cases.append(case)
    except (RecursionError, ValueError) as error:
        place = f"{file}, {entries.unit} {entries.position}" if entries.position else file
        fault = "a value is nested too deeply" if isinstance(error, RecursionError) else error
        raise RefusedError(f"{place}: ", Private(str(fault))) from error
    if not cases:
        raise RefusedError(f"{file} holds no cases: add at least one")
    sys.audit(
        "digline.read_cases", on_disk(file), list(first_at)
    )  # so that it is no source of a run
    _files.pop(file, None)
    _files[file] = CaseFile(file, tuple(cases), first_at, entries.unit)
    for oldest in list(_files)[:-_FILES_KEPT]:
        _files.pop(oldest, None)
    return cases


def file_of(case: Case) -> Path | None:
    """The file that `case` was read from, if any."""
    found = _found(case)
    return found[0].path if found else None


def place_of(case: Case, name: str | None = None) -> str:
    """For a refusal: the file and row of `case`, and the column of its variable or field `name`."""
    if not (found := _found(case)):
        return f"case {case.id!r}" + (f", `{name}`" if name else "")
    file, position = found
    return f"{file.path}, {file.unit} {position}" + (f", column `{name}`" if name else "")


def _found(case: Case) -> tuple[CaseFile, int] | None:
    for file in reversed(list(_files.values())):
        for read in file.cases:
            if read.vars is case.vars:  # which also holds after `dataclasses.replace`
                return file, file.positions[read.id]
    return None


def row_text(case: Case, limit: int = 80) -> str | None:
    """A line of the case's variables, to show beside a generated id. None for any other id.

    It is the user's data: never store it, and keep it from redacted reports and from agents.
    """
    if not (case.id.startswith("row-") and re.fullmatch("row-[0-9a-f]{16}", case.id)):
        return None
    texts = {str(name): " ".join(_text(value).split()) for name, value in case.vars.items()}

    def rank(name: str) -> tuple[bool, ...]:
        return (
            bool(texts[name]),
            bool(re.fullmatch(f"({_QUESTION_NAME})s?", name, re.I)),
            not re.search("answer|expected|target|output|solution|^assert|^__", name, re.I),
            bool(re.search(_QUESTION_NAME, name, re.I)),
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


def _entries(file: Path, text: str) -> Entries:
    suffix = file.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return JsonLines(text)
    if suffix == ".json" or (suffix not in (".csv", ".tsv") and text.lstrip().startswith("[")):
        return JsonArray(text)
    from digline.run.casefile.csv import Spreadsheet

    return Spreadsheet(text)
