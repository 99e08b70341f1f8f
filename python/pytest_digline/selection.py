"""Which suites and rows a session selects, by flag, ini file or node id."""

import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import pytest

from digline.errors import UsageError
from digline.host.loader.python import Spec
from digline.text import from_system, visible
from pytest_digline.results import Rows


class Named(NamedTuple):
    """A suite that is not loaded yet.

    `source` is an absolute path or a module's name, and `suffix` is `:attribute` if that was
    written. `label` begins the node id of each row.
    """

    source: Path | str
    suffix: str
    label: str

    @property
    def spec(self) -> str:
        """As `--suite` would take it in the working directory."""
        source, here = self.source, Path.cwd()
        if isinstance(source, Path) and source.suffix and source.is_relative_to(here):
            source = source.relative_to(here)
        return f"{source}{self.suffix}"


def named_suites(config: pytest.Config, specs: list[str]) -> list[Named]:
    """Refuses two specs of one suite. Loads nothing."""
    suites = []
    seen: dict[tuple[Path | str, str], str] = {}
    for text in specs:
        spec = Spec(text)
        suffix = text.removeprefix(spec.source)
        if spec.path:
            path = Path(os.path.abspath(config.invocation_params.dir / spec.path))
            label = from_system(relative(path, config.rootpath)) + suffix
            suites.append(Named(path, suffix, visible(label)))
        else:
            suites.append(Named(spec.source, suffix, visible(text)))
        identity = path.resolve() if spec.path else spec.source, spec.attribute
        if identity in seen:
            raise UsageError(f"{seen[identity]} and {text} are the same suite: name it once")
        seen[identity] = text
    return suites


def relative(path: Path, root: Path) -> str:
    """With `/` on every system. A path on another drive stays absolute."""
    same_drive = path.drive.lower() == root.drive.lower()
    return Path(os.path.relpath(path, root) if same_drive else path).as_posix()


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
