"""`digline init`: a starter suite that runs offline, its cases, and the setting that names it."""

import json
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from digline.errors import UsageError
from digline.host.settings import PYPROJECT, find_settings, folders_upwards, pytest_file
from digline.store.atomic import replacing


class Scaffold(NamedTuple):
    """The names of the files `written`, and the file with pytest's settings if there was one.

    `declared_in` names the new suite, unless the project has declared another.
    """

    written: list[str]
    pytest_settings: Path | None
    declared_in: Path | None


def write_scaffold(folder: Path) -> Scaffold:
    """Write the starter files into `folder`, or none of them if one is there already or fails.

    pytest reads one file of settings only, so where it has one no `pytest.ini` is put before it,
    and the suite is declared in pyproject.toml.
    """
    settings, declared = pytest_file(folder), find_settings(folder)
    names = ["suite.py", "cases.csv"] if settings else ["suite.py", "cases.csv", "pytest.ini"]
    for name in names:
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UsageError(
                f"{name} exists already, so nothing was written: move it, or run `digline init` "
                "in another folder"
            )
    try:
        for name in names:
            with replacing(folder / name) as file:
                file.write((files("digline.host") / "starter" / name).read_bytes())
        if settings and not declared:
            _declare(folder, settings)
    except BaseException:
        if declared or not (settings and find_settings(folder)):  # or pyproject.toml names them
            for name in names:
                (folder / name).unlink(missing_ok=True)
        raise
    declared = find_settings(folder)
    suites = [declared.file.parent / suite for suite in declared.suites] if declared else []
    is_ours = suites == [folder / "suite.py"]
    return Scaffold(names, settings, declared.file if declared and is_ours else None)


def _declare(folder: Path, pytest_settings: Path) -> None:
    """Add `[tool.digline]` to the project's pyproject.toml, or to a new one in `folder`."""
    project = (up for up in folders_upwards(folder) if up.is_relative_to(pytest_settings.parent))
    path = next((up for up in project if (up / PYPROJECT).is_file()), folder) / PYPROJECT
    suite = (folder / "suite.py").relative_to(path.parent).as_posix()
    before = path.read_bytes() if path.exists() else b""
    lines = ["", "[tool.digline]", f"suite = {json.dumps(suite, ensure_ascii=False)}", ""]
    table = (b"\r\n" if b"\r\n" in before else b"\n").join(map(str.encode, lines))
    after = (before + table) if before else table.lstrip()
    try:
        tomllib.loads(after.decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(
            f"{path} would not be valid with [tool.digline] at its end, so nothing was written: "
            f'{error}. Add `digline = {{ suite = "{suite}" }}` to its `tool`, and try again'
        ) from None
    with replacing(path.resolve()) as file:
        file.write(after)
