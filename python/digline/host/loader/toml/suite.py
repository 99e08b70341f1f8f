"""A TOML file as a whole, and its tables `[suite]`, `[capture]` and `[suggest]`."""

from __future__ import annotations

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digline._tables import BOOLEAN, INTEGER, STRING, STRINGS, TABLE, Kind, check_keys
from digline.errors import RefusedError, UsageError
from digline.host.loader.toml.checks import build_assertion, build_gate, is_aggregate
from digline.host.loader.toml.tables import RATIO, Folder, Table, at, refuse_keys
from digline.host.loader.toml.target import build_target
from digline.run.case import CaptureSource
from digline.run.casefile import read_mapped
from digline.run.casefile.columns import ColumnMap
from digline.run.suite import Suite
from digline.textfile import read_text

if TYPE_CHECKING:
    from digline.run import Case, Target


_ENTRIES = Kind(
    "an array of tables, each under a heading in double brackets",
    list,
    items=lambda entry: isinstance(entry, dict),
)
_FILE_KEYS = {
    **dict.fromkeys(("suite", "target", "capture", "suggest"), TABLE),
    **dict.fromkeys(("assertions", "gates"), _ENTRIES),
}
_CAPTURE_KEYS = {"cases_file": STRING, "repository": STRING, "check": STRING}
_READING_KEYS = {
    "columns": TABLE,
    "id_from": STRINGS,
    "sheet": STRING,
    "drop_duplicates": BOOLEAN,
}
_SUITE_KEYS = {
    "tenant": STRING,
    "environment": STRING,
    "name": STRING,
    "cases": Kind(
        "the path of a data file, or an array of paths and of tables with a `path`",
        str,
        list,
        items=lambda entry: isinstance(entry, str | dict),
    ),
    **_READING_KEYS,
    "samples": INTEGER,
    "min_agreement": RATIO,
    "artifacts": STRINGS,
    "pinned": STRINGS,
    "sources": STRINGS,
    "strict": STRINGS,
    "env": STRINGS,
    "record_responses": BOOLEAN,
    "deterministic_output": BOOLEAN,
}


def read_suite(path: Path, root: Path | None) -> tuple[Suite, Target | None]:
    """The suite and the target of the TOML file at `path`, which names no file outside `root`."""
    text = read_text(path, UsageError)
    folder = Folder(path, root)
    with at(str(path)):
        document = tomllib.loads(text)
        check_keys(document, _FILE_KEYS, ("suite", "assertions"))
        checks, aggregates = _assertions(document)
        gates = _entries(document, "gates", build_gate)
        with at("[target]"):
            target = build_target(document["target"], folder) if "target" in document else None
        with at("[capture]"):
            capture = _capture(document["capture"]) if "capture" in document else None
        if "suggest" in document:
            with at("[suggest]"):
                _check_suggest(document["suggest"])
        with at("[suite]"):
            keys = _suite_keys(document["suite"], folder, capture)
        suite = Suite(assertions=checks, run_assertions=aggregates, gates=gates, **keys)
        if target is None and suite.needs_target:
            raise RefusedError("missing `target`")
        return suite, target


def _capture(table: Table) -> CaptureSource:
    check_keys(table, _CAPTURE_KEYS, ("cases_file", "repository"))
    return CaptureSource(**table)


def _check_suggest(table: Table) -> None:
    """Only digline 1.x reads this table, which a suite may share with it."""
    check_keys(table, {"model": STRING}, ("model",))
    if not all(table["model"].partition("/")):
        raise RefusedError('`model` must be "provider/model"')


def _suite_keys(table: Table, folder: Folder, capture: CaptureSource | None) -> Table:
    refuse_keys(table, {"disclosure": "only a suite.py may widen what is disclosed"})
    check_keys(table, _SUITE_KEYS, ("tenant", "environment", "name", "cases"))
    for key in ("artifacts", "pinned"):
        for written in table.get(key, ()):
            folder.path(key, written)
    keys = {key: value for key, value in table.items() if key not in _READING_KEYS}
    return keys | {"cases": _cases(table, folder, capture), "capture": capture}


def _cases(table: Table, folder: Folder, capture: CaptureSource | None) -> list[Case]:
    """The cases of each file in turn. A file's own table overrides the keys of `[suite]`."""
    entries = [table["cases"]] if isinstance(table["cases"], str) else table["cases"]
    if not entries:
        raise RefusedError("`cases` is empty: name at least one file")
    captured = capture and folder.path("cases_file", str(capture.cases_file))
    cases, paths = [], []
    for entry in entries:
        own: Table = {"path": entry} if isinstance(entry, str) else entry
        check_keys(own, {"path": STRING, **_READING_KEYS}, ("path",))
        keys = table | own
        paths.append(path := folder.path("cases", keys["path"]))
        cases += read_mapped(
            path,
            ColumnMap(keys.get("columns"), keys.get("id_from"), toml=True),
            keys.get("sheet"),
            keys.get("drop_duplicates", False),
            optional=path == captured,
        )
    if capture and captured not in paths:
        raise RefusedError(f"`cases` leaves out {capture.cases_file}, the capture file: list it")
    return cases


def _assertions(document: Table) -> tuple[list[Any], list[Any]]:
    checks: list[Any] = []
    aggregates: list[Any] = []
    built = _entries(document, "assertions", build_assertion)
    for table, assertion in zip(document["assertions"], built, strict=True):
        (aggregates if is_aggregate(table) else checks).append(assertion)
    if not checks:
        raise RefusedError("[[assertions]] needs at least one check that is not an aggregate")
    return checks, aggregates


def _entries(document: Table, key: str, build: Callable[[Table], Any]) -> list[Any]:
    built = []
    for number, table in enumerate(document.get(key, ()), 1):
        with at(f"[[{key}]] #{number}"):
            built.append(build(table))
    return built
