"""Which suites and rows a session selects, by flag, ini file, node id or last failure.

Beside a row's node id, another suite's rows run only if its file is an argument too. Whatever would
select a row of a stale suite selects its `<stale>` row.
"""

import os
import re
from collections.abc import Container, Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import pytest

from digline.errors import UsageError
from digline.host.loader.python import Spec
from digline.text import from_system, visible
from pytest_digline import MARKER
from pytest_digline.results import NO_RUN, STALE, Rows

_LAST_FAILED = "cache/lastfailed"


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

    def names_rows_of(self, label: str) -> bool:
        return label in self._wanted

    def chosen(self, rows: Rows) -> Rows:
        """The rows that were named, or whose case or suite was. If no row or case was, all."""
        if not self._wanted:
            return rows
        if rows.replaced is not None:  # Any id of the suite stands for its one row.
            is_named = rows.label in self._wanted or rows.label in self._whole
            return rows if is_named else rows._replace(names=[])
        known, is_trial = set(rows.names), self._config.option.digline_try
        chosen = set(known) if rows.label in self._whole else set()
        for wanted in self._wanted.get(rows.label, ()):
            if wanted in (STALE, NO_RUN) and not is_trial:
                found = known
            else:
                found = _exactly(wanted, known) or _of_case(wanted, rows.names)
            if not found:
                hint = "`pytest --collect-only -q` lists the rows"
                if is_trial:
                    hint = "A trial has only the rows of the suite's cases"
                raise UsageError(f"not found: {rows.label}::{wanted}. {hint}")
            chosen |= found
        return rows._replace(names=[name for name in rows.names if name in chosen])


def _exactly(name: str, known: Container[str]) -> set[str]:
    """pytest 9 prints and caches one `]` too many after an id that has a `[` in its middle."""
    return next(({one} for one in (name, name.removesuffix("]")) if one in known), set())


def _of_case(case: str, names: list[str]) -> set[str]:
    prefix = f"{case}::"
    return {name for name in names if name.startswith(prefix)}


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def leaves_out_marker(config: pytest.Config) -> bool:
    """Whether `-m` has `not digline`, or `not (… digline …)`."""
    return bool(re.search(rf"\bnot\b\s*(\([^)]*)?\b{MARKER}\b", config.getoption("markexpr", "")))


def last_failed(config: pytest.Config, label: str) -> list[str]:
    """The names of the suite's rows that are in pytest's cache for `--lf`."""
    cache, prefix = getattr(config, "cache", None), f"{label}::"
    ids = cache.get(_LAST_FAILED, {}) if cache else {}
    return [nodeid.removeprefix(prefix) for nodeid in ids if nodeid.startswith(prefix)]


def only_last_failed(config: pytest.Config, rows: Rows) -> Rows:
    """Where none of them failed, `--lf` itself would select them all."""
    known = set(rows.names)
    failed = {one for name in last_failed(config, rows.label) for one in _exactly(name, known)}
    return rows._replace(names=[name for name in rows.names if name in failed])


def forget_vanished_rows(config: pytest.Config, rows: Rows) -> None:
    """pytest keeps a failure until it passes, which a row such as `<stale>` never does."""
    if failed := last_failed(config, rows.label):
        known = set(rows.names)
        if gone := {f"{rows.label}::{name}" for name in failed if not _exactly(name, known)}:
            ids = config.cache.get(_LAST_FAILED, {})
            config.cache.set(_LAST_FAILED, {key: True for key in ids if key not in gone})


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
