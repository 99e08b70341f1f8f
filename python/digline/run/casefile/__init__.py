"""`read_cases`: the cases in a JSON, JSON Lines, CSV or TSV file."""

import os
import sys
from pathlib import Path

from digline._startup import collector_paused
from digline.errors import Private, RefusedError
from digline.run.case import Case
from digline.run.casefile.json import Entries, JsonArray, JsonLines
from digline.textfile import on_disk, read_text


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
    return cases


def _entries(file: Path, text: str) -> Entries:
    suffix = file.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return JsonLines(text)
    if suffix == ".json" or (suffix not in (".csv", ".tsv") and text.lstrip().startswith("[")):
        return JsonArray(text)
    from digline.run.casefile.csv import Spreadsheet

    return Spreadsheet(text)
