"""Node ids of rows on the command line, where pytest would look for them in a test module."""

import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import pytest

from digline.errors import UsageError
from digline.text import from_system
from pytest_digline.naming import Named, relative
from pytest_digline.sheet import Rows


class RowArguments:
    """Takes the arguments that name a suite or its rows out of `config.args`."""

    def __init__(self, config: pytest.Config, suites: list[Named]) -> None:
        self._config = config
        self._suites = suites
        self._wanted: dict[str, list[str]] = {}
        self._whole: set[str] = set()
        config.args[:] = [argument for argument in config.args if not self._take(argument)]

    def _take(self, argument: str) -> bool:
        head, _, name = argument.partition("::")
        path = Path(os.path.abspath(self._config.invocation_params.dir / head))
        if self._is_a_test(path, name):
            return False
        spellings = from_system(head), from_system(relative(path, self._config.rootpath))
        labels = [suite.label for suite in self._suites if suite.label in spellings]
        if name and labels:
            self._wanted.setdefault(labels[0], []).append(from_system(name))
        elif not name:
            labels += [suite.label for suite in self._suites if suite.source == path]
            self._whole.update(labels)
        return bool(labels)

    def _is_a_test(self, path: Path, name: str) -> bool:
        """A suite may be declared in a test module, beside tests."""
        ini = self._config.getini
        patterns = [f"{prefix}*" for prefix in ini("python_functions") + ini("python_classes")]
        return _matches(path.name, ini("python_files")) and (not name or _matches(name, patterns))

    def chosen(self, rows: Rows) -> Rows:
        """The rows that were named, or whose case or suite was. If no row or case was, all."""
        if not self._wanted:
            return rows
        known = set(rows.names)
        chosen = set(known) if rows.label in self._whole else set()
        for wanted in self._wanted.get(rows.label, ()):
            # pytest 9 prints one `]` too many after an id that has a `[` in its middle.
            exact = known & {wanted} or known & {wanted.removesuffix("]")}
            found = exact or _of_case(wanted, rows.names)
            if not found:
                raise UsageError(
                    f"not found: {rows.label}::{wanted}. `pytest --collect-only -q` lists the rows"
                )
            chosen |= found
        return rows._replace(names=[name for name in rows.names if name in chosen])


def _of_case(case: str, names: list[str]) -> set[str]:
    prefix = f"{case}::"
    return {name for name in names if name.startswith(prefix)}


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def warn_of_idle_deselections(config: pytest.Config, suites: list[Named]) -> None:
    """`--deselect file.py::…` matches no row of the suite `file.py:name`."""
    labels = {suite.label for suite in suites}
    for prefix in config.getoption("deselect") or ():
        file, separator, name = prefix.partition("::")
        meant = [f"{file}{s.suffix}::{name}" for s in suites if s.label == file + s.suffix]
        if separator and meant and file not in labels:
            message = f"--deselect {prefix} deselects no row: write {' or '.join(meant)}"
            try:
                config.issue_config_time_warning(pytest.PytestWarning(message), stacklevel=2)
            except pytest.PytestWarning:
                raise UsageError(message) from None
