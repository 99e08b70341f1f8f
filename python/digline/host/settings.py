"""The suite that a project declares, in pyproject.toml or in pytest's settings."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from digline._tables import STRING, check_keys
from digline.errors import RefusedError, UsageError
from digline.textfile import read_text

PYPROJECT = "pyproject.toml"
# The files that pytest takes its settings from, in its order, each with their section.
_PYTEST_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    PYPROJECT: "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


class Settings(NamedTuple):
    """The suites that `file` declares, and the folder of their store. Both are relative to it."""

    file: Path
    suites: list[str]
    root: str = "."

    def only_suite(self) -> str:
        if len(self.suites) > 1:
            raise UsageError(
                f"{self.file} declares {len(self.suites)} suites: name one with --suite. "
                f"They are {', '.join(self.suites)}, with the store in {self.file.parent}"
            )
        return self.suites[0]


def find_settings(start: Path) -> Settings | None:
    """The nearest settings that declare a suite, from `start` upwards."""
    for folder in folders_upwards(start):
        file = folder / PYPROJECT
        if file.is_file() and (table := _section(file, "tool.digline")) is not None:
            try:
                check_keys(table, {"suite": STRING, "root": STRING}, ("suite",))
            except RefusedError as error:
                raise UsageError(f"{file}: [tool.digline]: {error}") from None
            return Settings(file, [table["suite"]], table.get("root", "."))
        if (found := _pytest_settings(folder)) and (suites := _suites(*found)):
            return Settings(found[0], suites)
    return None


def pytest_file(start: Path) -> Path | None:
    """The file that pytest takes its settings from when it is started in `start`."""
    found = filter(None, map(_pytest_settings, (start, *start.parents)))
    return next((file for file, _ in found), None)


def folders_upwards(start: Path) -> Iterator[Path]:
    """`start` and the folders above it, as far as the top of its git repository."""
    for folder in (start, *start.parents):
        yield folder
        if os.path.lexists(folder / ".git"):
            return


def _pytest_settings(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    for name, section in _PYTEST_FILES.items():
        if (file := folder / name).is_file():
            table = _section(file, section)
            if table is not None or "pytest" in name:  # pytest's own files count even when empty
                table = table or {}
                return file, table.get("ini_options", table)
    return None


def _suites(file: Path, table: dict[str, Any]) -> list[str]:
    from shlex import split

    value = table.get("digline_suites", [])
    try:
        return split(value) if isinstance(value, str) else [os.fspath(path) for path in value]
    except (ValueError, TypeError):
        raise UsageError(f"{file}: digline_suites must be a list of paths") from None


def _section(file: Path, name: str) -> dict[str, Any] | None:
    text = read_text(file, UsageError)
    section = (_toml_table if file.suffix == ".toml" else _ini_section)(file, text, name)
    if not isinstance(section, dict | None):
        raise UsageError(f"{file}: {name} must be a table, written [{name}]")
    return section


def _toml_table(file: Path, text: str, name: str) -> object:
    import tomllib

    try:
        table: Any = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    for key in name.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _ini_section(file: Path, text: str, name: str) -> object:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(text, str(file))
    except configparser.Error as error:
        raise UsageError(f"{file} is not a valid INI file: {error}") from None
    return dict(parser[name]) if name in parser else None
